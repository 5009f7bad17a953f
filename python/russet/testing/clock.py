"""`russet_clock`. The plugin imports this in every run of pytest, so it loads nothing heavy."""

import time
from datetime import datetime, timedelta


class Clock:
    """Follows `time.time`, plus however far it has been moved, unless it is frozen."""

    _state: tuple[bool, float]
    """Whether it is frozen, and its time or else its lead. Other threads read the pair whole."""

    def __init__(self) -> None:
        self.reset()

    def __call__(self) -> float:
        is_frozen, seconds = self._state
        return seconds if is_frozen else time.time() + seconds

    def advance(self, seconds: float | timedelta) -> None:
        """Let time pass at once: keys expire, and blocking commands reach their time-outs."""
        step = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
        is_frozen, before = self._state
        self._state = is_frozen, before + step
        self._skip_waits(step)

    def set(self, moment: float | datetime) -> None:
        """Move to a `datetime` or to Unix seconds. A move forward counts as `advance` does."""
        self._move(moment, is_frozen=self._state[0])

    def freeze(self, moment: float | datetime | None = None) -> None:
        """Stand still, now or at `moment`, except for `advance` and `set`."""
        self._move(self() if moment is None else moment, is_frozen=True)

    def unfreeze(self) -> None:
        """Run on from the time that it shows."""
        self._move(self(), is_frozen=False)

    def reset(self) -> None:
        """Follow `time.time` again."""
        self._state = False, 0.0

    def _move(self, moment: float | datetime, *, is_frozen: bool) -> None:
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment
        step = seconds - self()
        self._state = is_frozen, seconds if is_frozen else seconds - time.time()
        self._skip_waits(step)

    def _skip_waits(self, seconds: float) -> None:
        from russet.store.home import HOMES

        for home in HOMES if seconds > 0 else ():
            if (host := home.host) and host.engine.clock is self:
                with host.engine.lock:
                    host.engine.timers.skip(seconds)
                host.engine.run_timers()
