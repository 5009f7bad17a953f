"""One stretch of tracking, and its report. The dispatch loop feeds its meter."""

import resource
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from russet._core import HotKeyMeter, monotonic
from russet.declare.contributions import Fields, reports
from russet.declare.replies import Value
from russet.kernel.engine import Engine, Part

SLOT_COUNT = 16384


@dataclass(slots=True)
class Plan:
    """The options of HOTKEYS START."""

    by_time: bool
    by_bytes: bool
    count: int = 10
    seconds: int = 0
    sample_ratio: int = 1
    slots: int = 0
    """Bit n selects slot n. With none, all are tracked."""


class Session:
    def __init__(self, engine: Engine, plan: Plan) -> None:
        self.meter = HotKeyMeter(
            engine.keyspace,
            by_time=plan.by_time,
            by_bytes=plan.by_bytes,
            sample_ratio=plan.sample_ratio,
            slots=plan.slots.to_bytes(SLOT_COUNT // 8, "little") if plan.slots else None,
        )
        self._engine, self._plan = engine, plan
        self._unix_start = engine.keyspace.now
        self._start = _clocks()
        self._end: tuple[float, ...] | None = None
        self._timer = engine.timers.call_later(plan.seconds, self.stop) if plan.seconds else None
        engine.set_hot_key_meter(self.meter)

    @property
    def is_active(self) -> bool:
        return self._end is None

    def stop(self) -> None:
        self._engine.set_hot_key_meter(None)
        self._end = _clocks()
        if self._timer:
            self._engine.timers.cancel(self._timer)

    def report(self) -> Iterator[tuple[str, Value]]:
        plan, (everything, selected, sampled) = self._plan, self.meter.totals()
        shown = {"all-commands-all-slots": everything}
        if plan.slots:
            shown = {"all-commands-selected-slots": selected, **shown}
        if plan.slots and plan.sample_ratio > 1:
            shown = {"sampled-commands-selected-slots": sampled, **shown}
        elapsed, user, system = (
            int((end - start) * 1000)
            for start, end in zip(self._start, self._end or _clocks(), strict=True)
        )
        yield "tracking-active", self.is_active
        yield "sample-ratio", plan.sample_ratio
        yield "selected-slots", self._slot_ranges()
        yield from ((f"{name}-us", _microseconds(time)) for name, (time, _) in shown.items())
        yield from ((f"net-bytes-{name}", size) for name, (_, size) in shown.items())
        yield "collection-start-time-unix-ms", self._unix_start
        yield "collection-duration-ms", elapsed
        if plan.by_time:
            yield "total-cpu-time-user-ms", user
            yield "total-cpu-time-sys-ms", system
        if plan.by_bytes:
            yield "total-net-bytes", sampled[1]
        if plan.by_time:
            slowest = self.meter.by_time(plan.count)
            yield "by-cpu-time-us", _flat((key, _microseconds(time)) for key, time in slowest)
        if plan.by_bytes:
            yield "by-net-bytes", _flat(self.meter.by_bytes(plan.count))

    def _slot_ranges(self) -> list[Value]:
        if self._engine.mode != "cluster":
            return [[0, SLOT_COUNT - 1]]
        digits = reversed(f"{self._plan.slots or self._engine.shard_slots:b}")
        runs = groupby(enumerate(digits), key=lambda slot: slot[1] == "1")
        chosen = ([slot for slot, _ in run] for is_chosen, run in runs if is_chosen)
        return [sorted({run[0], run[-1]}) for run in chosen]


class HotKeys(Part):
    session: Session | None = None
    """The latest, until it is reset."""

    @property
    def active(self) -> Session | None:
        return self.session if self.session and self.session.is_active else None


def _clocks() -> tuple[float, ...]:
    """In seconds: the time, and the process's time on a processor in user and in system mode."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return monotonic(), usage.ru_utime, usage.ru_stime


def _microseconds(nanoseconds: int) -> int:
    """Rounded up, since many commands take less than one."""
    return -(-nanoseconds // 1000)


def _flat(pairs: Iterable[tuple[bytes, int]]) -> list[Value]:
    return [item for pair in pairs for item in pair]


@reports("hotkeys")
def _report(engine: Engine) -> Fields:
    if not (session := engine.part(HotKeys).session):
        return {}
    return {
        "hotkeys-tracking-active": session.is_active,
        "hotkeys-cmd-cpu-time": session.meter.own_nanoseconds // 1_000_000,
    }
