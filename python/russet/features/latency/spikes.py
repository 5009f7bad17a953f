"""Spikes of latency, by the kind of event that caused them.

Any feature may time its work and report it: `engine.part(LatencyMonitor).record("fsync", seconds)`.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from russet.declare.flags import Flag
from russet.declare.setting_types import Integer
from russet.declare.settings import Setting
from russet.kernel.engine import Engine, Part, SlowRequest

_KEPT_SPIKES = 160


class Spike(NamedTuple):
    second: int
    milliseconds: int


@dataclass(slots=True)
class History:
    spikes: deque[Spike] = field(default_factory=lambda: deque(maxlen=_KEPT_SPIKES))
    """The worst of each second."""
    worst: int = 0


class LatencyMonitor(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.events = defaultdict[str, History](History)
        engine.on_sweep.append(lambda seconds: self.record("expire-cycle", seconds))

    def tick(self) -> None:
        self.record("aof-write", self.engine.take_longest_log_write())

    def record(self, event: str, seconds: float) -> None:
        """Keep it, if it reaches the threshold. The caller holds the engine's lock."""
        milliseconds = int(seconds * 1000)
        if not 0 < self.engine.settings[THRESHOLD] <= milliseconds:
            return
        history = self.events[event]
        spike = Spike(self.engine.microseconds() // 1_000_000, milliseconds)
        if history.spikes and history.spikes[-1].second == spike.second:
            spike = max(spike, history.spikes.pop())
        history.spikes.append(spike)
        history.worst = max(history.worst, milliseconds)


def _record_command(slow: SlowRequest) -> None:
    event = "fast-command" if Flag.FAST in slow.command.flags else "command"
    slow.connection.engine.part(LatencyMonitor).record(event, slow.nanoseconds / 1e9)


def _set_threshold(engine: Engine, milliseconds: int) -> None:
    engine.part(LatencyMonitor)
    engine.take_longest_log_write()  # It came before this threshold.
    engine.listen_for_slow(_record_command, milliseconds * 1_000_000 or None)


THRESHOLD = Setting(
    "latency-monitor-threshold",
    Integer(),
    0,
    "LATENCY records events that take this many milliseconds; 0 records none.",
    apply=_set_threshold,
)
