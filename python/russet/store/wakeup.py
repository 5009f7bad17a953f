"""Waking one thread or greenlet from anywhere."""

import contextlib
from _queue import Empty, SimpleQueue

from russet.kernel.unpatched import socket
from russet.store.waiting import is_among_greenlets, wait_for_descriptor


class Wakeup:
    """For `threading.Event`, which a KeyboardInterrupt or a finalizer can leave locked."""

    _pair: tuple[socket.socket, socket.socket] | None = None
    """Once a greenlet has waited: a hub hears from other threads only by a descriptor."""

    def __init__(self) -> None:
        self._notices: SimpleQueue[None] = SimpleQueue()

    def __del__(self) -> None:
        for end in self._pair or ():
            end.close()

    @property
    def is_pending(self) -> bool:
        return not self._notices.empty()

    def notify(self) -> None:
        if self._notices.empty():
            self._notices.put(None)
            if self._pair:
                with contextlib.suppress(BlockingIOError):
                    self._pair[1].send(b".", socket.MSG_DONTWAIT)

    def wait(self, seconds: float | None) -> None:
        """Return after a `notify`, which is then forgotten, or when the time is up."""
        if seconds != 0 and is_among_greenlets():
            self._wait_among_greenlets(seconds)
            seconds = 0
        with contextlib.suppress(Empty):
            self._notices.get(timeout=None if seconds is None else max(seconds, 0))

    def forget(self) -> None:
        if self.is_pending:
            self.wait(0)

    def _wait_among_greenlets(self, seconds: float | None) -> None:
        self._pair = self._pair or socket.socketpair()
        with contextlib.suppress(BlockingIOError):
            self._pair[0].recv(4096, socket.MSG_DONTWAIT)
        if not self.is_pending:
            wait_for_descriptor(self._pair[0].fileno(), seconds)
