"""Listening sockets. A failure is a `ConfigError` that names the address."""

import contextlib
import errno
import logging
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from russet.declare.settings import ConfigError
from russet.features.network.settings import show_address
from russet.kernel.unpatched import socket
from russet.platform.sockets import keep_alive, mark_packets

log = logging.getLogger("russet")

Adopter: TypeAlias = Callable[[socket.socket], None]

_WILDCARDS = {"*": "0.0.0.0", "::*": "::"}
_NO_SUCH_FAMILY = (errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.ENOPROTOOPT)


@dataclass(eq=False)
class Listener:
    socket: "socket.socket"
    uses_tls: bool = False
    file: tuple[Path, os.stat_result] | None = None
    """That of a Unix socket."""
    adopt: Adopter | None = None
    """Takes its clients, if they do not speak RESP."""

    def __post_init__(self) -> None:
        self.socket.setblocking(False)

    @property
    def path(self) -> Path | None:
        """That of its file, unless that has gone, or another server has put its own there."""
        with contextlib.suppress(OSError):
            if self.file and os.path.samestat(self.file[0].stat(), self.file[1]):
                return self.file[0]
        return None

    def serves(self, host: str, port: int) -> bool:
        if self.file or self.uses_tls or self.adopt or self.socket.getsockname()[1] != port:
            return False
        with contextlib.suppress(OSError, ValueError):
            found = socket.getaddrinfo(_WILDCARDS.get(host, host), port, self.socket.family)
            return self.socket.getsockname()[0] in (found[0][4][0], *_WILDCARDS.values())
        return False

    def close(self) -> None:
        if path := self.path:
            with contextlib.suppress(OSError):
                path.unlink()
        self.socket.close()


def describe_listeners(listeners: Iterable[Listener]) -> list[str]:
    """As INFO has them: one line for those of a kind that share a port."""
    addresses: dict[tuple[str, str], str] = {}
    for each in (each for each in listeners if not each.adopt):
        if each.file:
            kind, address, port = "unix", each.file[0], ""
        else:
            address, number, *_ = each.socket.getsockname()
            kind, port = "tls" if each.uses_tls else "tcp", f",port={number}"
        addresses[kind, port] = f"{addresses.get((kind, port), '')},bind={address}"
    return [f"name={kind}{bound}{port}" for (kind, port), bound in addresses.items()]


def open_tcp(
    hosts: Iterable[str], port: int, backlog: int, uses_tls: bool, mark: int = 0
) -> list[Listener]:
    """Listen on all of the hosts, or on none.

    One that starts with `-` may be missing, and so may any whose family the kernel lacks.
    """
    listeners = []
    with contextlib.ExitStack() as opened:
        for written in hosts:
            host = _WILDCARDS.get(name := written.removeprefix("-"), name)
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            try:
                bound = socket.create_server((host, port), family=family, backlog=backlog)
            except (OSError, TypeError, OverflowError) as error:
                number = getattr(error, "errno", None) or 0
                is_excused = written.startswith("-") and number == errno.EADDRNOTAVAIL
                if is_excused or number in _NO_SUCH_FAMILY:
                    log.info("Not listening on %s, which this host lacks", host)
                    continue
                reason = os.strerror(number) if number > 0 else "no such address"
                raise ConfigError(
                    f"cannot listen on {show_address((host, port))}: {reason}"
                ) from None
            listeners.append(Listener(opened.enter_context(bound), uses_tls))
            if mark:
                _mark(bound, mark)
        opened.pop_all()
    return listeners


def _mark(bound: socket.socket, mark: int) -> None:
    try:
        mark_packets(bound, mark)
    except OSError as error:
        reason = error.strerror or error
        raise ConfigError(f"socket-mark-id: cannot mark a socket: {reason}") from None


def open_unix(path: Path, backlog: int, mode: int, group: str = "") -> Listener:
    listener = Listener(socket.socket(socket.AF_UNIX))
    try:
        _remove_if_stale(path)
        listener.socket.bind(os.fspath(path))
        listener.file = path, path.stat()
        if mode:
            path.chmod(mode)
        if group:
            import shutil

            shutil.chown(path, group=group)
        listener.socket.listen(backlog)
    except (OSError, LookupError) as error:
        listener.close()
        reason = getattr(error, "strerror", None) or error
        raise ConfigError(f"cannot listen on {path}: {reason}") from None
    return listener


def _remove_if_stale(path: Path) -> None:
    if not (path.exists() and stat.S_ISSOCK(path.stat().st_mode)):
        return
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(os.fspath(path)) == errno.ECONNREFUSED:
            path.unlink()


def tune_tcp(client: socket.socket, keepalive_seconds: int) -> None:
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if keepalive_seconds:
        keep_alive(client, keepalive_seconds)
