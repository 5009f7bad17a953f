"""The memory limit's settings, and the background work that gives memory back."""

from russet._core import allocator_name, monotonic, purge_memory
from russet.declare.contributions import Fields, reports
from russet.declare.setting_types import Choice, Integer, Size
from russet.declare.settings import Setting
from russet.features.latency.spikes import LatencyMonitor
from russet.kernel.engine import Engine, Part
from russet.kernel.info import human_size

_INT32 = Integer(0, 2**31 - 1)
_LEAST_WORTH_PURGING = 1 << 20
_FREEING_TICKS = (0, 2, 10, 50)
"""Large values are freed on another thread, so a fall in use is followed by several purges."""


class Memory(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._is_evicting = False
        self._last_used = self._used_at_purge = self._most_since_fall = 0
        self._ticks_since_fall = max(_FREEING_TICKS)

    def tick(self) -> None:
        if not self._is_evicting:
            self._evict()
        self._purge_after_a_change()

    def _evict(self) -> None:
        """Commands evict too, but a limit that was lowered must be reached with none coming."""
        started = monotonic()
        self._is_evicting = self.engine.keyspace.evict()
        self.engine.part(LatencyMonitor).record("eviction-cycle", monotonic() - started)
        if self._is_evicting:
            self.engine.timers.call_later(0, self._evict)

    def _purge_after_a_change(self) -> None:
        """The allocator returns free pages only as it allocates, which an idle server does not.

        A rise frees pages too: those of the tables that were outgrown.
        """
        used = self.engine.keyspace.used_memory
        much = max(used // 8, _LEAST_WORTH_PURGING)
        self._most_since_fall = max(self._most_since_fall, used)
        self._ticks_since_fall += 1
        if self._most_since_fall - used > much:
            self._most_since_fall, self._ticks_since_fall = used, 0
        has_risen_and_stopped = self._used_at_purge + much < used <= self._last_used
        if has_risen_and_stopped or self._ticks_since_fall in _FREEING_TICKS:
            purge_memory()
            self._used_at_purge = used
        self._last_used = used


def _set_limit(engine: Engine, limit: int) -> None:
    engine.part(Memory)
    engine.keyspace.set_maxmemory(limit)


def _set_effort(engine: Engine, _: int) -> None:
    tenacity = engine.settings[TENACITY]
    seconds = 50e-6 * min(tenacity, 10) * 1.15 ** max(tenacity - 10, 0)
    samples = engine.settings[SAMPLES]
    engine.keyspace.set_eviction_effort(samples, None if tenacity == 100 else seconds)


def _set_scale(engine: Engine, _: int) -> None:
    engine.keyspace.set_frequency_scale(engine.settings[LOG_FACTOR], engine.settings[DECAY_TIME])


MAXMEMORY = Setting(
    "maxmemory",
    Size(),
    0,
    "The most bytes that the data may take; 0 is no limit.",
    apply=_set_limit,
)
POLICY = Setting(
    "maxmemory-policy",
    Choice(
        *("volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "volatile-lrm"),
        *("allkeys-lru", "allkeys-lfu", "allkeys-random", "allkeys-lrm", "noeviction"),
    ),
    "noeviction",
    "Which keys make room when memory is full.",
    apply=lambda engine, name: engine.keyspace.set_eviction_policy(name),
)
SAMPLES = Setting(
    "maxmemory-samples",
    Integer(1, 64),
    5,
    "How many keys are compared for each one that is evicted.",
    apply=_set_effort,
)
TENACITY = Setting(
    "maxmemory-eviction-tenacity",
    Integer(0, 100),
    10,
    "How long clients wait while a lowered limit is reached: 10 is 0.5 ms at a time, 100 no bound.",
    apply=_set_effort,
)
LOG_FACTOR = Setting(
    "lfu-log-factor", _INT32, 10, "How slowly a key's count of uses grows.", apply=_set_scale
)
DECAY_TIME = Setting(
    "lfu-decay-time",
    _INT32,
    1,
    "The minutes in which a key's count of uses falls by one; 0 is never.",
    apply=_set_scale,
)


def counts_frequency(engine: Engine) -> bool:
    return engine.settings[POLICY].endswith("lfu")


@reports("memory")
def _report(engine: Engine) -> Fields:
    used, limit = engine.keyspace.used_memory, engine.settings[MAXMEMORY]
    overhead = sum(db.overhead() for db in engine.databases) + engine.keyspace.held_beside_keys
    return {
        "used_memory_overhead": overhead,
        "used_memory_dataset": used - overhead,
        "used_memory_dataset_perc": f"{(used - overhead) / used:.2%}",
        "maxmemory": limit,
        "maxmemory_human": human_size(limit),
        "maxmemory_policy": engine.settings[POLICY],
        "mem_allocator": allocator_name(),
    }
