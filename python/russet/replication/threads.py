"""The threads that move snapshots and follow a master. None of them needs an event loop."""

from collections.abc import Callable
from typing import Generic, TypeVar

from russet._core import monotonic
from russet.kernel.engine import Engine, Part
from russet.kernel.threads import Thread

T = TypeVar("T")

_PULSE_SECONDS = 0.5
_LONGEST_FAREWELL = 2.0


class Threads(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._started: list[Thread] = []

    def start(self, name: str, work: Callable[[], object]) -> None:
        running = [each for each in self._started if not each.ended.is_set]
        self._started = [*running, Thread(name, work)]

    def join(self) -> None:
        """Each needs the engine to learn that it must end. One in a system call is left to it."""
        deadline = monotonic() + _LONGEST_FAREWELL
        while not all(each.ended.is_set for each in self._started) and monotonic() < deadline:
            self.engine.lock.yield_to_waiters(0.001)

    def close(self) -> None:
        self.join()


class Background(Generic[T]):
    """Long work on a thread of its own. An executor's thread would hold up the program's exit."""

    _result: T

    def __init__(self, work: Callable[[], T]) -> None:
        self._error: Exception | None = None
        self.ended = Thread("russet-snapshot", lambda: self._run(work)).ended

    def result(self, pulse: Callable[[], object] = lambda: None) -> T:
        """Wait for it, and meanwhile show a peer that the link is alive."""
        while not self.ended.wait(_PULSE_SECONDS):
            pulse()
        if self._error:
            raise self._error
        return self._result

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result = work()
        except Exception as error:
            self._error = error
