"""Work that is due later, on the monotonic clock. The engine's driver runs it."""

import heapq
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from russet._core import monotonic


@dataclass(order=True, slots=True)
class Timer:
    due: float
    callback: Callable[[], object] | None = field(compare=False)


class Timers:
    def __init__(self) -> None:
        self._heap: list[Timer] = []
        self._cancelled = 0
        self._posted = deque[Callable[[], object]]()
        self.on_sooner: Callable[[], object] = lambda: None
        """Called, on any thread, when the next timer is due sooner than it was."""

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer:
        timer = Timer(monotonic() + seconds, callback)
        heapq.heappush(self._heap, timer)
        if self._heap[0] is timer:
            self.on_sooner()
        return timer

    def post(self, callback: Callable[[], object]) -> None:
        """Have a callback run soon. Any thread may call this, without holding the engine."""
        self._posted.append(callback)
        self.on_sooner()

    def cancel(self, timer: Timer) -> None:
        if timer.callback is None:
            return
        timer.callback = None
        self._cancelled += 1
        if self._cancelled * 2 > len(self._heap) > 64:
            self._heap = sorted(each for each in self._heap if each.callback)
            self._cancelled = 0

    def skip(self, seconds: float) -> None:
        """Make every timer due so much sooner, as if that time had passed."""
        for timer in self._heap:
            timer.due -= seconds
        self.on_sooner()

    def seconds_to_next(self) -> float | None:
        if self._posted:
            return 0
        return max(self._heap[0].due - monotonic(), 0) if self._heap else None

    def run_due(self) -> None:
        for _ in range(len(self._posted)):
            self._posted.popleft()()
        now = monotonic()
        while self._heap and self._heap[0].due <= now:
            timer = heapq.heappop(self._heap)
            callback, timer.callback = timer.callback, None
            if callback is None:
                self._cancelled -= 1
            else:
                callback()
