"""Holding back clients' commands: for CLIENT PAUSE, and while a replica catches up to take over."""

from collections.abc import Callable
from typing import NamedTuple

from russet._core import monotonic
from russet.declare.contributions import Fields, reports
from russet.declare.flags import Flag
from russet.declare.replies import NO_REPLY, Reply
from russet.features.blocking.waits import Wait
from russet.kernel.engine import Engine, Part, Request
from russet.kernel.hooks import Gate, Stage
from russet.kernel.timers import Timer


class _Pause(NamedTuple):
    writes_only: bool
    timer: Timer | None
    """Ends it. With none, it lasts until `resume`."""


class Pauses(Part):
    """While any pause lasts the data stands still: nothing expires or is evicted either."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.active: dict[str, _Pause] = {}
        self.postponed: dict[Postponed, None] = {}
        self.on_pause: list[Callable[[str], object]] = []
        """Told the reason, before the pause begins."""

    def pause(self, reason: str, seconds: float | None, *, writes_only: bool = True) -> None:
        """Pausing again for the same reason can lengthen or widen a pause, but not the reverse."""
        for notice in self.on_pause:
            notice(reason)
        timers = self.engine.timers
        if earlier := self.active.get(reason):
            writes_only &= earlier.writes_only
            if earlier.timer is None:
                seconds = None
            else:
                timers.cancel(earlier.timer)
                seconds = None if seconds is None else max(seconds, earlier.timer.due - monotonic())
        timer = None if seconds is None else timers.call_later(seconds, lambda: self.resume(reason))
        self.active[reason] = _Pause(writes_only, timer)
        self._apply()

    def resume(self, reason: str) -> None:
        if (ended := self.active.pop(reason, None)) is None:
            return
        if ended.timer:
            self.engine.timers.cancel(ended.timer)
        self._apply()
        # The caller may be a command, and the postponed ones must not run inside it.
        self.engine.timers.call_later(0, self._retry_postponed)

    @property
    def scope(self) -> str:
        if not self.active:
            return "none"
        return "write" if all(pause.writes_only for pause in self.active.values()) else "all"

    def _apply(self) -> None:
        self.engine.gates.set(_WRITES_GATE, self.scope == "write")
        self.engine.gates.set(_EVERYTHING_GATE, self.scope == "all")
        self.engine.expiry_holds.set("pause", bool(self.active))
        self.engine.eviction_holds.set("pause", bool(self.active))

    def _retry_postponed(self) -> None:
        for wait in list(self.postponed):
            if wait in self.postponed:
                wait.retry()


class Postponed(Wait):
    """A request that has not run yet."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.connection, 0)
        self.argv = request.argv
        self._queue = request.connection.engine.part(Pauses).postponed
        self._queue[self] = None

    def abandon(self) -> None:
        super().abandon()
        self._queue.pop(self, None)

    def retry(self) -> None:
        self.abandon()
        self._answer(self.connection.call(self.argv, ask=True))


def _postpone(request: Request) -> Reply | None:
    if request.connection.kind == "replica":
        return None
    Postponed(request)
    return NO_REPLY


_WRITES_GATE = Gate(Stage.PAUSE, Flag.WRITE | Flag.MAY_REPLICATE, _postpone)
_EVERYTHING_GATE = Gate(Stage.PAUSE, Flag.ANY, _postpone)


@reports("clients")
def _report(engine: Engine) -> Fields:
    pauses = engine.part(Pauses)
    ends = [pause.timer.due for pause in pauses.active.values() if pause.timer]
    return {
        "paused_reason": next(iter(pauses.active), "none"),
        "paused_actions": pauses.scope,
        "paused_timeout_milliseconds": max(int((max(ends, default=0) - monotonic()) * 1000), 0),
    }
