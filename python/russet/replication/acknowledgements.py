"""When a replica tells its master how far it has come, and how much of that is on its disk."""

from russet._core import monotonic
from russet.kernel.engine import Engine
from russet.persistence.data import Persistence

_PERIOD = 1.0
_SHORTEST_PERIOD = 0.05
"""Between those that bring news unasked. In a FAILOVER, writes are paused until one arrives."""


class Acknowledgements:
    """For one connection to a master. The caller holds the engine, and has flushed its effects."""

    def __init__(self, engine: Engine) -> None:
        self.is_asked = True
        self._keyspace = engine.keyspace
        self._log = engine.part(Persistence).log
        self._sent_at = 0.0
        self._durable = -1
        self._reported = (-1, -1)
        self._awaited: tuple[int, int] | None = None
        """One instant as an offset in the effects and in the stream, until the log has it."""

    def due(self, offset: int) -> tuple[object, ...]:
        """The request to send now, if any."""
        self._follow_log(offset)
        progress = offset, self._durable
        period = _PERIOD if progress == self._reported else _SHORTEST_PERIOD
        if not self.is_asked and monotonic() - self._sent_at < period:
            return ()
        self.is_asked, self._sent_at, self._reported = False, monotonic(), progress
        durability = ("FACK", self._durable) if self._durable >= 0 else ()
        return "REPLCONF", "ACK", offset, *durability

    def _follow_log(self, offset: int) -> None:
        writer, now = self._log.writer, (self._keyspace.effect_offset, offset)
        if not (writer and writer.is_listed) or writer.failure:
            return
        for instant in (self._awaited, now):
            if instant and writer.synced >= instant[0]:
                self._durable, self._awaited = instant[1], None
        if self._durable < offset and not self._awaited:
            self._awaited = now
