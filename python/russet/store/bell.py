"""Waking one thread or greenlet from anywhere."""

import contextlib
from _queue import Empty, SimpleQueue

from russet.kernel.unpatched import socket
from russet.store.waiting import is_among_greenlets, wait_for_descriptor


class Bell:
    """For `threading.Event`, which a KeyboardInterrupt or a finalizer can leave locked."""

    _pair: tuple[socket.socket, socket.socket] | None = None
    """Once a greenlet has waited: a hub hears from other threads only by a descriptor."""

    def __init__(self) -> None:
        self._rings: SimpleQueue[None] = SimpleQueue()

    def __del__(self) -> None:
        for end in self._pair or ():
            end.close()

    @property
    def has_rung(self) -> bool:
        return not self._rings.empty()

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)
            if self._pair:
                with contextlib.suppress(BlockingIOError):
                    self._pair[1].send(b".", socket.MSG_DONTWAIT)

    def wait(self, seconds: float | None) -> None:
        """Return once it has rung, or the time is up. That ring is then forgotten."""
        if seconds != 0 and is_among_greenlets():
            self._wait_among_greenlets(seconds)
            seconds = 0
        with contextlib.suppress(Empty):
            self._rings.get(timeout=None if seconds is None else max(seconds, 0))

    def forget(self) -> None:
        if self.has_rung:
            self.wait(0)

    def _wait_among_greenlets(self, seconds: float | None) -> None:
        self._pair = self._pair or socket.socketpair()
        with contextlib.suppress(BlockingIOError):
            self._pair[0].recv(4096, socket.MSG_DONTWAIT)
        if not self.has_rung:
            wait_for_descriptor(self._pair[0].fileno(), seconds)
