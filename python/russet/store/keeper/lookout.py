"""When an owner moves its data to a keeper."""

import math
from collections.abc import Callable

from russet._core import monotonic
from russet.kernel.engine import Engine, Part

_DELAY_SECONDS = 0.5
"""A script that is done sooner leaves the owner its in-process speed."""
_LONGEST_DELAY = 3600.0
_SECONDS_BETWEEN_LOOKS = 0.05


class Lookout(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._is_shared: Callable[[], bool] = lambda: False
        self._begin_move: Callable[[], object] = lambda: None
        self._shared_since, self._next_look = math.inf, 0.0
        self._delay = _DELAY_SECONDS

    def begin(self, is_shared: Callable[[], bool], begin_move: Callable[[], object]) -> None:
        self._is_shared, self._begin_move = is_shared, begin_move

    def note_failure(self) -> None:
        """Each try costs a load of the data, so the wait for the next one doubles."""
        self._shared_since, self._delay = math.inf, min(2 * self._delay, _LONGEST_DELAY)

    def tick(self) -> None:
        if (now := monotonic()) < self._next_look:
            return
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        if self._is_shared():
            self._shared_since = min(self._shared_since, now)
        else:
            self._shared_since, self._delay = math.inf, _DELAY_SECONDS
        if now >= self._shared_since + self._delay:
            self._begin_move()

    def close(self) -> None:
        self.begin(lambda: False, lambda: None)
