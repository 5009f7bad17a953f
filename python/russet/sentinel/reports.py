"""What a Sentinel reads in a server's INFO."""

import contextlib
import re
from dataclasses import dataclass
from typing import Self

from russet.sentinel.addresses import Address

_FIELD = re.compile(r"^(run_id|role|master_\w+|slave\w+|replica_announced):([^\r\n]*)", re.M)
_REPLICA = re.compile(r"ip=([^,]+),port=(\d+)")
_NUMBER = re.compile(r"-?[0-9]{1,19}")


@dataclass(frozen=True, slots=True)
class Following:
    """A replica's side of its replication."""

    master: Address | None = None
    is_linked: bool = False
    unlinked_for: int = 0
    """Milliseconds; negative if there has been no link since the server started."""
    priority: int = 100
    offset: int = 0
    is_announced: bool = True


@dataclass(frozen=True, slots=True)
class Report:
    run_id: str
    replicas: list[Address]
    following: Following | None
    """`None` for a master."""

    @classmethod
    def parse(cls, info: str) -> Self | None:
        fields = dict(_FIELD.findall(info))
        if fields.get("role") not in ("master", "slave"):
            return None
        replicas = []
        for value in fields.values():
            if found := _REPLICA.match(value):
                with contextlib.suppress(ValueError):  # `redis-cli --rdb` has no port.
                    replicas.append(Address.parse(*found.groups()))
        following = _following(fields) if fields["role"] == "slave" else None
        return cls(fields.get("run_id", ""), replicas, following)


def _following(fields: dict[str, str]) -> Following:
    def number(name: str, default: int = 0) -> int:
        return int(fields[name]) if _NUMBER.fullmatch(fields.get(name, "")) else default

    return Following(
        master=Address(fields.get("master_host", "?"), number("master_port")),
        is_linked=fields.get("master_link_status") == "up",
        unlinked_for=number("master_link_down_since_seconds") * 1000,
        priority=number("slave_priority", 100),
        offset=number("slave_repl_offset"),
        is_announced=number("replica_announced", 1) != 0,
    )
