"""WAITAOF."""

from collections.abc import Callable
from typing import Annotated

from russet.declare.arguments import INT_MAX, Count, integer
from russet.declare.declaration import Family
from russet.declare.replies import NO_REPLY, CommandError, Value
from russet.features.blocking.waits import Wait, may_wait
from russet.kernel.engine import Connection, Engine, Part
from russet.persistence.data import Persistence

_NO_LOG = "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."
_NOT_A_TIMEOUT = "ERR timeout is not an integer or out of range"

Milliseconds = Annotated[
    int, integer(0, error=_NOT_A_TIMEOUT, out_of_range="ERR timeout is negative")
]


class SyncWaits(Part):
    """The clients that wait for their writes to reach disks."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.waits: dict[SyncWait, None] = {}
        self.synced_replicas: Callable[[Connection], int] = lambda connection: 0
        """How many replicas have a connection's writes on disk."""
        self.ask_replicas: Callable[[], object] = lambda: None
        self.log = engine.part(Persistence).log
        self.log.on_synced.append(self.review)

    def counts(self, connection: Connection) -> tuple[int, int]:
        return int(self.log.is_synced(connection.effect_offset)), self.synced_replicas(connection)

    def review(self) -> None:
        for wait in list(self.waits):
            local, replicas = self.counts(wait.connection)
            if wait.local and not self.log.writer:
                wait.fail(_NO_LOG)
            elif local >= wait.local and replicas >= wait.replicas:
                wait.time_out()


class SyncWait(Wait):
    """Its reply is the same whether it ends early or at its time-out."""

    def __init__(self, connection: Connection, seconds: float, local: int, replicas: int) -> None:
        super().__init__(connection, seconds)
        self.local, self.replicas = local, replicas
        self._waits = connection.engine.part(SyncWaits)
        self._waits.waits[self] = None

    def timeout_reply(self) -> Value:
        return self._waits.counts(self.connection)

    def abandon(self) -> None:
        super().abandon()
        self._waits.waits.pop(self, None)


command = Family("generic", "@connection")


@command("blocking", tips="request_policy:all_shards response_policy:agg_min")
def waitaof(
    call: Connection,
    numlocal: Annotated[int, integer(0, 1)],
    numreplicas: Count,
    timeout: Milliseconds,
) -> Value:
    """Wait until the connection's writes are on disk, here and on some replicas."""
    if call.engine.role == "replica":
        raise CommandError(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to "
            "replicas are just local and are not propagated."
        )
    if timeout > INT_MAX - call.engine.keyspace.now:
        raise CommandError("ERR timeout is out of range")
    waits = call.engine.part(SyncWaits)
    if numlocal and not waits.log.writer:
        raise CommandError(_NO_LOG)
    call.engine.flush_effects()
    local, replicas = waits.counts(call)
    if (local >= numlocal and replicas >= numreplicas) or not may_wait(call):
        return local, replicas
    if replicas < numreplicas:
        waits.ask_replicas()
    SyncWait(call, timeout / 1000, numlocal, numreplicas)
    if waits.log.writer:
        waits.log.writer.hurry()
    return NO_REPLY
