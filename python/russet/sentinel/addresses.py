"""Where an instance is, and whether two spellings mean the same place."""

import ipaddress
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Self

from russet.sentinel.options import SentinelOptions

_HOST = re.compile(r"[\w.:%-]{1,255}", re.ASCII)


class Address(NamedTuple):
    host: str
    """An IP address or a name, as it was given."""
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, host: str, port: str) -> Self:
        if not (port.isascii() and port.isdigit() and len(port) < 6 and 0 < int(port) < 65536):
            raise ValueError("Invalid port number.")
        if not _HOST.fullmatch(host):
            raise ValueError("Invalid IP address or hostname specified")
        return cls(host, int(port))


@lru_cache(maxsize=4096)
def literal_ip(host: str) -> str | None:
    """The usual spelling of an IP address, or `None` for a name."""
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return None


class Directory:
    """The names that have been looked up. A look-up is asked for, and never waited for."""

    def __init__(self, options: SentinelOptions, look_up: Callable[[str], object]) -> None:
        self._options = options
        self._look_up = look_up
        self._ips: dict[str, str] = {}

    def learn(self, host: str, ip: str) -> None:
        self._ips[host.lower()] = ip

    def refresh(self, host: str) -> None:
        if self._options.resolve_hostnames and not literal_ip(host):
            self._look_up(host)

    def ip(self, host: str) -> str | None:
        return literal_ip(host) or self._ips.get(host.lower())

    def knows(self, address: Address) -> bool:
        """Hellos and INFO repeat themselves, so news of an unknown name can be left until then."""
        if self.ip(address.host) is None:
            self.refresh(address.host)
            return False
        return True

    def same(self, one: Address, other: Address) -> bool:
        return one.port == other.port and self._identity(one.host) == self._identity(other.host)

    def announced(self, address: Address) -> Address:
        """As clients, replicas and other Sentinels are told it."""
        return address if self._options.announce_hostnames else self._numeric(address)

    def stored(self, address: Address) -> Address:
        """As the next start will be able to read it."""
        return address if self._options.resolve_hostnames else self._numeric(address)

    def _numeric(self, address: Address) -> Address:
        return Address(self.ip(address.host) or address.host, address.port)

    def _identity(self, host: str) -> str:
        return self.ip(host) or host.lower()
