"""The event loop of a server that needs no streams, and of a store's thread.

Importing asyncio takes longer than all the rest of a start, and brings in OpenSSL. A server asks a
loop only for the five methods of `Loop`, so the cluster bus and Sentinel give it asyncio's instead.
"""

import contextlib
import heapq
import logging
import signal
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from russet._core import monotonic
from russet.kernel.standard_streams import occupy_standard_streams
from russet.kernel.timers import Timer
from russet.kernel.unpatched import selectors, socket

log = logging.getLogger("russet")


class Handle(Protocol):
    def cancel(self) -> None: ...


class Loop(Protocol):
    def add_reader(self, descriptor: int, callback: Callable[[], Any], /) -> object: ...
    def remove_reader(self, descriptor: int, /) -> object: ...
    def call_later(self, seconds: float, callback: Callable[[], object], /) -> Handle: ...
    def call_soon_threadsafe(self, callback: Callable[[], object], /) -> object: ...
    def add_signal_handler(self, number: int, callback: Callable[[], object], /) -> None: ...


class _Call(Timer):
    def cancel(self) -> None:
        self.callback = None


class EventLoop:
    def __init__(self) -> None:
        occupy_standard_streams()
        self._selector = selectors.DefaultSelector()
        self._calls: list[_Call] = []
        self._posted = deque[Callable[[], object]]()
        self._is_stopped = self._has_signals = False
        self._woken, self._waker = socket.socketpair()
        for end in (self._woken, self._waker):
            end.setblocking(False)
        self.add_reader(self._woken.fileno(), self._run_posted)

    def add_reader(self, descriptor: int, callback: Callable[[], Any]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, callback)

    def remove_reader(self, descriptor: int) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(descriptor)

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Handle:
        if len(self._calls) > 64:
            self._calls[:] = sorted(each for each in self._calls if each.callback)
        heapq.heappush(self._calls, call := _Call(monotonic() + seconds, callback))
        return call

    def call_soon_threadsafe(self, callback: Callable[[], object]) -> None:
        self._posted.append(callback)
        with contextlib.suppress(OSError):  # It has enough to wake it, or has closed.
            self._waker.send(b".")

    def add_signal_handler(self, number: int, callback: Callable[[], object]) -> None:
        """The callback runs between two others, and not in the middle of a command."""
        self._has_signals = True
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        signal.signal(number, lambda *_: self.call_soon_threadsafe(callback))

    def run(self) -> None:
        """Until `stop`."""
        select, calls = self._selector.select, self._calls
        while not self._is_stopped:
            try:
                for key, _ in select(calls[0].due - monotonic() if calls else None):
                    key.data()
                now = monotonic()
                while calls and calls[0].due <= now:
                    if callback := heapq.heappop(calls).callback:
                        callback()
            except Exception:
                log.exception("Background work failed")

    def stop(self) -> None:
        """Any thread may call this."""
        self._is_stopped = True
        self.call_soon_threadsafe(lambda: None)

    def close(self) -> None:
        if self._has_signals:
            signal.set_wakeup_fd(-1)
        for opened in (self._selector, self._woken, self._waker):
            opened.close()

    def _run_posted(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._woken.recv(4096)
        try:
            for _ in range(len(self._posted)):
                self._posted.popleft()()
        except Exception:
            self.call_soon_threadsafe(lambda: None)  # For those that are left.
            raise
