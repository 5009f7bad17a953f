"""`russet_clock`. The plugin imports this in every run of pytest, so it loads nothing heavy."""

import contextlib
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from russet.kernel.engine import Engine

_NANOSECONDS = 10**9
_LEADERS: list["Clock"] = []
_SWEEP_SECONDS = 1.0


def time_of_patches() -> float:
    """The clock of the stores that a patch makes: the test's `russet_clock`, if it has one."""
    latest = _LEADERS[-1:]
    return latest[0]() if latest else time.time()


class Clock:
    """Follows `time.time`, plus however far it has been moved, unless it is frozen."""

    _state: tuple[bool, int]
    """Whether it is frozen, and its time or else its lead. Other threads read the pair whole.

    The number is of nanoseconds, since small steps would not add up in a float.
    """

    def __init__(self) -> None:
        self.reset()

    def __call__(self) -> float:
        is_frozen, nanoseconds = self._state
        return nanoseconds / _NANOSECONDS + (0 if is_frozen else time.time())

    def advance(self, seconds: float | timedelta) -> None:
        """Let time pass at once: keys expire, and blocking commands reach their time-outs."""
        step = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
        self._check_is_followed()
        is_frozen, before = self._state
        self._state = is_frozen, before + round(step * _NANOSECONDS)
        self._skip_waits(step)

    def set(self, moment: float | datetime) -> None:
        """Move to a `datetime` or to Unix seconds. A move forward counts as `advance` does."""
        self._check_is_followed()
        self._move(moment, is_frozen=self._state[0])

    def freeze(self, moment: float | datetime | None = None) -> None:
        """Stand still, now or at `moment`, except for `advance` and `set`."""
        self._move(self() if moment is None else moment, is_frozen=True)

    def unfreeze(self) -> None:
        """Run on from the time that it shows."""
        self._move(self(), is_frozen=False)

    def reset(self) -> None:
        """Follow `time.time` again."""
        self._state = False, 0

    @contextlib.contextmanager
    def _leading_patches(self) -> Iterator[None]:
        _LEADERS.append(self)
        try:
            yield
        finally:
            _LEADERS.remove(self)

    def _move(self, moment: float | datetime, *, is_frozen: bool) -> None:
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment
        step = seconds - self()
        # A float of Unix seconds is exact to the microsecond only.
        microseconds = round((seconds if is_frozen else seconds - time.time()) * 1e6)
        self._state = is_frozen, microseconds * 1000
        self._skip_waits(step)

    def _skip_waits(self, seconds: float) -> None:
        for engine in self._engines() if seconds > 0 else ():
            with engine.lock:
                engine.timers.skip(seconds)
            if engine.sweeps_expired and not engine.busy:
                _remove_expired(engine)
            engine.run_timers()

    def _engines(self) -> list["Engine"]:
        from russet.store.backend import BACKENDS

        clocks = (self, time_of_patches) if _LEADERS[-1:] == [self] else (self,)
        owners = filter(None, [backend.owner for backend in BACKENDS])
        return [owner.engine for owner in owners if owner.engine.clock in clocks]

    def _check_is_followed(self) -> None:
        from russet.client.routes import routes_in_force

        if routes_in_force() and not self._engines():
            raise RuntimeError(
                "the patch's store does not read this clock; make it with "
                "russet.Store(clock=russet_clock), or let russet.patch() make it"
            )


def _remove_expired(engine: "Engine") -> None:
    with engine.working():
        for _ in range(2):  # The first pass may only finish one that began before the move.
            while not engine.keyspace.sweep_expired(_SWEEP_SECONDS):
                pass
