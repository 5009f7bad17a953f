"""WAIT, and the replicas' share of WAITAOF and of SHUTDOWN."""

from russet.declare.arguments import INT_MAX
from russet.declare.declaration import Family
from russet.declare.replies import NO_REPLY, CommandError, Value
from russet.features.admin.shutdown import PendingShutdown
from russet.features.blocking.waits import Wait, may_wait
from russet.kernel.engine import Connection, Engine, Part
from russet.persistence.waitaof import Milliseconds, SyncWaits
from russet.replication.feed import Feed


class ReplicaWaits(Part):
    """The clients that wait for their writes to reach replicas."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.waits: dict[ReplicaWait, None] = {}
        self._feed = engine.part(Feed)
        self._sync_waits = engine.part(SyncWaits)
        self._sync_waits.synced_replicas = self._count_durable
        self._sync_waits.ask_replicas = self._feed.ask_for_acknowledgements
        shutdown = engine.part(PendingShutdown)
        shutdown.ask_replicas = self._feed.ask_whether_level
        self._feed.on_progress += [self._review, shutdown.review]

    def count(self, offset: int) -> int:
        return sum(
            each.is_online and each.offset >= offset for each in self._feed.replicas.values()
        )

    def _count_durable(self, connection: Connection) -> int:
        if not (replicas := [each for each in self._feed.replicas.values() if each.is_online]):
            return 0
        offset = self._feed.recorder.offset_after(connection)
        return sum(each.durable_offset >= offset for each in replicas)

    def _review(self) -> None:
        for wait in list(self.waits):
            if wait in self.waits and self.count(wait.offset) >= wait.replicas:
                wait.time_out()
        self._sync_waits.review()


class ReplicaWait(Wait):
    """Its reply is the same whether it ends early or at its time-out."""

    def __init__(self, connection: Connection, seconds: float, replicas: int, offset: int) -> None:
        super().__init__(connection, seconds)
        self.replicas, self.offset = replicas, offset
        self._waits = connection.engine.part(ReplicaWaits)
        self._waits.waits[self] = None

    def timeout_reply(self) -> Value:
        return self._waits.count(self.offset)

    def abandon(self) -> None:
        super().abandon()
        self._waits.waits.pop(self, None)


command = Family("generic", "@connection")


@command("blocking", tips="request_policy:all_shards response_policy:agg_min")
def wait(call: Connection, numreplicas: int, timeout: Milliseconds) -> Value:
    """Wait until some replicas have the connection's writes, and count those that do."""
    engine = call.engine
    if engine.role == "replica":
        raise CommandError(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 "
            "if a replica is configured to be writable (which is not the default) writes to "
            "replicas are just local and are not propagated."
        )
    if timeout > INT_MAX - engine.keyspace.now:
        raise CommandError("ERR timeout is out of range")
    feed = engine.part(Feed)
    offset = feed.recorder.offset_after(call.caller or call)
    count = engine.part(ReplicaWaits).count(offset)
    if count >= numreplicas or not may_wait(call):
        return count
    feed.ask_for_acknowledgements()
    ReplicaWait(call, timeout / 1000, numreplicas, offset)
    return NO_REPLY
