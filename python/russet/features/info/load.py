"""The figures of INFO that need watching over time. They are sampled at each tick of a server."""

from collections import deque
from typing import NamedTuple

from russet._core import Keyspace, monotonic
from russet.kernel.engine import Engine, Part

_SAMPLES = 16
_RECENT_SECONDS = 8


class Peak(NamedTuple):
    size: int
    second: int
    """In Unix time."""


class Load(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.tick_seconds = 0.0
        """What the server's periodic work has taken."""
        self._samples: deque[tuple[float, dict[str, int]]] = deque(maxlen=_SAMPLES)
        self._peak_memory = Peak(0, 0)
        self._empty_memory: int | None = None
        self._buffers: dict[int, tuple[int, int]] = {}
        """For each of the latest seconds, the largest input and output of any client."""

    def tick(self) -> None:
        self._samples.append((monotonic(), self.totals() | self.engine.counters))
        self.peak_memory()
        self.recent_buffers()

    def reset_stats(self) -> None:
        self._samples.clear()
        self._peak_memory, self.tick_seconds = Peak(0, 0), 0.0

    def totals(self) -> dict[str, int]:
        totals = self.engine.totals()
        totals["eventloop_duration_sum"] += int(self.tick_seconds * 1e6)
        return totals

    def per_second(self, total: str) -> float:
        if len(self._samples) < 2:
            return 0.0
        (start, first), (end, last) = self._samples[0], self._samples[-1]
        return (last.get(total, 0) - first.get(total, 0)) / (end - start)

    def peak_memory(self) -> Peak:
        keyspace = self.engine.keyspace
        if (used := keyspace.used_memory) > self._peak_memory.size:
            self._peak_memory = Peak(used, keyspace.now // 1000)
        return self._peak_memory

    def empty_memory(self) -> int:
        """What the databases take with no keys."""
        if self._empty_memory is None:
            self._empty_memory = Keyspace(len(self.engine.databases), 0).used_memory
        return self._empty_memory

    def recent_buffers(self) -> tuple[int, int]:
        """The largest input and the largest output of any socket in the last few seconds."""
        now, (received, sent) = int(monotonic()), self.engine.take_peak_buffers()
        kept = {at: sizes for at, sizes in self._buffers.items() if now - at < _RECENT_SECONDS}
        most_received, most_sent = kept.get(now, (0, 0))
        kept[now] = max(most_received, received), max(most_sent, sent)
        self._buffers = kept
        return max(size for size, _ in kept.values()), max(size for _, size in kept.values())
