"""Keeping a store's Unix sockets in place, where a cleaner of /tmp or `git clean` removes them."""

import logging
from typing import TYPE_CHECKING, Protocol

from russet._core import monotonic
from russet.declare.settings import ConfigError
from russet.kernel.engine import Engine, Part

if TYPE_CHECKING:
    from russet.server.server import Server

log = logging.getLogger("russet")

_SECONDS_BETWEEN_CHECKS = 0.1


class Sockets(Protocol):
    def are_lost(self) -> bool:
        """Whether they are not where clients look for them, and could be."""

    def bind(self, server: "Server") -> None: ...


class Listening(Part):
    """A socket must be missing at two looks, or it would reappear under `rm -r`."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._kept: tuple[Server, Sockets] | None = None
        self._next_check, self._misses = 0.0, 0

    def begin(self, server: "Server", sockets: Sockets) -> None:
        if not (self._kept and server.is_listening) or sockets.are_lost():
            sockets.bind(server)
        self._kept = server, sockets

    def tick(self) -> None:
        if not self._kept or monotonic() < self._next_check:
            return
        server, sockets = self._kept
        self._next_check = monotonic() + _SECONDS_BETWEEN_CHECKS
        try:
            self._misses = self._misses + 1 if server.is_listening and sockets.are_lost() else 0
            if self._misses > 1:
                sockets.bind(server)
        except (OSError, ConfigError) as error:
            if self._misses == 2:
                log.warning("The store's socket was removed, and cannot be put back: %s", error)
