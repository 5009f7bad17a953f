"""An engine's own threads, which are the system's even where `threading` gives greenlets."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import BuiltinFunctionType
from typing import TypeVar

from russet._core import await_thread
from russet.kernel.unpatched import thread

T = TypeVar("T")

_current = thread._local()


class Event:
    """Like `threading.Event`, but it cannot be cleared, and no interruption leaves it locked."""

    def __init__(self) -> None:
        self.is_set = False
        self._gate = thread.allocate_lock()
        self._gate.acquire()

    def set(self) -> None:
        self.is_set = True
        with suppress(RuntimeError):
            self._gate.release()

    def wait(self, seconds: float | None = None) -> bool:
        if not self.is_set and self._gate.acquire(timeout=-1 if seconds is None else seconds):
            self.set()  # For the next thread that waits.
        return self.is_set


class Thread:
    """It starts at once. As a `daemon`, it never holds up the program's exit."""

    def __init__(self, name: str, work: Callable[[], object], *, daemon: bool = True) -> None:
        self.ended = Event()
        self._listed: threading.Thread | None = None
        run = partial(self._run, work)
        if _gives_greenlets():
            self.ident = thread.start_new_thread(run, ())
        else:  # So that debuggers and `threading.enumerate` know it.
            self._listed = _Listed(target=run, name=name, daemon=daemon)
            self._listed.start()
            self.ident = self._listed.ident or 0

    @property
    def is_current(self) -> bool:
        return getattr(_current, "thread", None) is self

    def wait_for(self, wait: Callable[[], T]) -> T:
        """Call what waits for it. If it asks meanwhile for a lock of the caller's, it is refused.

        The collector may run the host's finalizers on it, and they may call the store.
        """
        return await_thread(self.ident, wait)

    def join(self) -> None:
        self.wait_for(self.ended.wait)
        if self._listed and not _gives_greenlets():
            self.wait_for(self._listed.join)

    def _run(self, work: Callable[[], object]) -> None:
        _current.thread = self
        try:
            work()
        finally:
            self.ended.set()


class _Listed(threading.Thread):
    def _delete(self) -> None:
        # Once `threading` has been patched, it looks for a thread that ends under another ID.
        with suppress(KeyError):
            super()._delete()  # type: ignore[misc]


def is_own_thread() -> bool:
    return hasattr(_current, "thread")


def _gives_greenlets() -> bool:
    return not isinstance(threading.get_ident, BuiltinFunctionType)
