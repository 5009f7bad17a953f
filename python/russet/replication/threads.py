"""The threads that move snapshots and follow a master. None of them needs an event loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from russet._core import monotonic
from russet.engine.engine import Engine
from russet.engine.part import Part

T = TypeVar("T")

_PULSE_SECONDS = 0.5
_LONGEST_FAREWELL = 2.0


class Threads(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._started: list[threading.Thread] = []

    def start(self, name: str, work: Callable[[], object]) -> None:
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        self._started = [each for each in (*self._started, thread) if each.is_alive()]

    def join(self) -> None:
        """Each needs the engine to learn that it must end. One in a system call is left to it."""
        deadline = monotonic() + _LONGEST_FAREWELL
        while any(thread.is_alive() for thread in self._started) and monotonic() < deadline:
            self.engine.lock.stand_aside(0.001)

    def close(self) -> None:
        self.join()


def in_background(work: Callable[[], T]) -> Future[T]:
    """An executor's thread would hold up the exit of the program."""
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="russet-snapshot", daemon=True).start()
    return outcome


def result_with_pulse(outcome: Future[T], pulse: Callable[[], object]) -> T:
    """Wait for long work, and meanwhile show a peer that the link is alive."""
    while not wait([outcome], _PULSE_SECONDS).done:
        pulse()
    return outcome.result()
