"""The stream that an engine gives its replicas: its own effects or, on a replica, its master's."""

import logging
from collections.abc import Callable

from russet._core import monotonic
from russet.declare.flags import Flag
from russet.declare.replies import NO_REPLY, Reply, raw
from russet.features.blocking.pause import Pauses
from russet.features.clients.limits import OutputLimits
from russet.kernel.engine import Connection, Engine, Part, Request
from russet.kernel.hooks import Gate, Stage
from russet.replication.history import Backlog, History
from russet.replication.recorder import Recorder
from russet.replication.replica import Greeting, Replica
from russet.replication.settings import BACKLOG_SIZE, BACKLOG_TTL, PING_PERIOD, TIMEOUT
from russet.replication.threads import Threads
from russet.replication.upload import Upload
from russet.replication.valkey import first_lacked

log = logging.getLogger("russet")

_EVERY_REPLY = 2**64 - 1


class Feed(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.history = History()
        self.recorder = Recorder(engine, self.history, self.send)
        self.replicas: dict[Connection, Replica] = {}
        """Replaced when it changes, because sending to a replica can end it."""
        self.greetings: dict[Connection, Greeting] = {}
        self.on_progress: list[Callable[[], object]] = []
        """Called when a replica acknowledges, comes or goes."""
        self.on_attach: list[Callable[[], object]] = []
        """Called when a replica has joined the stream, and may have missed what it said."""
        self._pinged_at = self._needed_at = monotonic()
        self._question = range(-1, -1)
        """Where the latest request for acknowledgements lies in the stream."""
        engine.settings.watch(self._follow_backlog_size, BACKLOG_SIZE)
        engine.on_lost_effects.append(self._start_afresh)

    @property
    def offset(self) -> int:
        self.recorder.flush()
        return self.history.offset

    @property
    def caught_up_offset(self) -> int:
        """What a replica that lacks nothing acknowledges: Redis leaves out the request to do so."""
        offset = self.offset
        return self._question.start if offset == self._question.stop else offset

    def send(self, data: bytes) -> None:
        self.history.append(data)
        for connection, replica in self.replicas.items():
            if replica.greeting.lacks_newer_types and (name := first_lacked(data)):
                log.error("Dropping the replica %s: Valkey cannot run %s", replica.address, name)
                connection.abort()
            else:
                replica.send(data)
        self.engine.counters["total_net_repl_output_bytes"] += len(data) * len(self.replicas)

    def attach(self, connection: Connection, wanted: tuple[str, int] | None) -> None:
        """Make a client a replica. With PSYNC, it has named an ID and the byte that it needs."""
        self.recorder.flush()
        if self.wants_snapshot_alone(connection):
            self._send_snapshot_alone(connection, sends_acks=wanted is not None)
            return
        missing = self.history.since(*wanted) if wanted else None
        self._start_stream()
        replica = self._enlist(connection, sends_acks=wanted is not None)
        if missing is not None and not (
            replica.greeting.lacks_newer_types and first_lacked(missing)
        ):
            self._resume(replica, missing)
        else:
            if wanted and wanted[0] != "?":
                self.engine.counters["sync_partial_err"] += 1
            self._start_full_sync(replica)
        for notice in self.on_attach:
            notice()
        self._report_progress()

    def wants_snapshot_alone(self, connection: Connection) -> bool:
        greeting = self.greetings.get(connection)
        return greeting is not None and not greeting.wants_stream

    def acknowledge(self, connection: Connection, offset: int, durable_offset: int) -> None:
        if not (replica := self.replicas.get(connection)):
            return
        replica.offset = max(replica.offset, offset)
        replica.durable_offset = max(replica.durable_offset, durable_offset)
        replica.acknowledged_at = monotonic()
        if replica.is_online:
            replica.resume_stream()
        self._report_progress()

    def ask_for_acknowledgements(self) -> None:
        if self.replicas and (start := self.offset) != self._question.stop:
            self.recorder.insert(b"REPLCONF", b"GETACK", b"*")
            self._question = range(start, self.history.offset)

    def ask_whether_level(self) -> Callable[[], bool]:
        """Give the test of whether every working replica has what the stream holds now."""
        offset = self.caught_up_offset
        self.ask_for_acknowledgements()
        return lambda: all(
            each.offset >= offset
            for each in self.replicas.values()
            if each.is_online and each.sends_acks
        )

    def drop_replicas(self) -> None:
        """They come back by themselves, and so learn of a new ID or of new data."""
        for connection in self.replicas:
            connection.abort()

    def forget_history(self) -> None:
        self.recorder.stop()
        self.drop_replicas()
        self.history.forget()

    def tick(self) -> None:
        settings, now = self.engine.settings, monotonic()
        for connection, replica in self.replicas.items():
            if replica.silent_seconds() > settings[TIMEOUT] and replica.sends_acks:
                log.warning("Dropping the replica %s, which has fallen silent", replica.address)
                connection.abort()
        if self.replicas or not self.recorder.is_on:
            self._needed_at = now
        elif 0 < settings[BACKLOG_TTL] < now - self._needed_at:
            log.info("Freeing the backlog, since there has been no replica for repl-backlog-ttl")
            self.forget_history()
        if self.recorder.is_on:
            self.recorder.mark()
        if now - self._pinged_at >= settings[PING_PERIOD] and not self._is_handing_over:
            self._pinged_at = now
            if self.replicas:
                self.recorder.insert(b"PING")

    def release_connection(self, connection: Connection) -> None:
        self.greetings.pop(connection, None)
        if replica := self.replicas.get(connection):
            self.replicas = {
                key: each for key, each in self.replicas.items() if each is not replica
            }
            self.engine.replica_count = len(self.replicas)
            log.info("The replica %s has gone", replica.address)
            self._report_progress()

    @property
    def _is_handing_over(self) -> bool:
        """A replica takes over at the offset that the pause began at, so that must stand still."""
        return any(reason != "client_pause" for reason in self.engine.part(Pauses).active)

    def _start_stream(self) -> None:
        if not self.history.backlog:
            self.history.rename()
            self.history.backlog = Backlog(self.engine.settings[BACKLOG_SIZE])
        if self.engine.role == "master":
            self.recorder.start()
        self._question = range(-1, -1)
        self._follow_backlog_size()

    def _start_afresh(self) -> None:
        """The stream has a gap, so no replica may go on from before it."""
        self.history.rename()
        self.drop_replicas()
        log.warning("Dropping the replicas, since there was no memory to pass on a write")

    def _send_snapshot_alone(self, connection: Connection, *, sends_acks: bool) -> None:
        """For a backup, which needs no backlog and counts as no replica."""
        taker = self._confine(connection, sends_acks=sends_acks)
        if sends_acks:
            taker.send(raw(f"+FULLRESYNC {self.history.id} {self.history.offset}\r\n"))
        self.engine.part(Threads).start("russet-upload", Upload(taker, None, lambda: None).run)

    def _enlist(self, connection: Connection, *, sends_acks: bool) -> Replica:
        replica = self._confine(connection, sends_acks=sends_acks)
        if not self.replicas:
            self._pinged_at = monotonic()
        self.replicas = {**self.replicas, connection: replica}
        self.engine.replica_count = len(self.replicas)
        return replica

    def _confine(self, connection: Connection, *, sends_acks: bool) -> Replica:
        greeting = self.greetings.pop(connection, None) or Greeting()
        replica = Replica(connection, greeting, sends_acks=sends_acks)
        connection.peer = "replica"
        connection.replies_to_skip = _EVERY_REPLY
        connection.gates.set(_REPLICA_GATE, True)
        self.engine.part(OutputLimits).classify(connection)
        return replica

    def _resume(self, replica: Replica, missing: bytes) -> None:
        log.info("Partial resync of the replica %s: %d bytes", replica.address, len(missing))
        self.engine.counters["sync_partial_ok"] += 1
        new_id = f" {self.history.id}" if b"psync2" in replica.greeting.capabilities else ""
        replica.send(raw(f"+CONTINUE{new_id}\r\n"))
        replica.send(missing)

    def _start_full_sync(self, replica: Replica) -> None:
        log.info("Full sync of the replica %s", replica.address)
        self.engine.counters["sync_full"] += 1
        if replica.sends_acks:
            replica.send(raw(f"+FULLRESYNC {self.history.id} {self.history.offset}\r\n"))
        self.engine.keyspace.forget_selection()
        upload = Upload(replica, self.history, self._report_progress)
        self.engine.part(Threads).start("russet-upload", upload.run)

    def _report_progress(self) -> None:
        for notice in self.on_progress:
            notice()

    def _follow_backlog_size(self) -> None:
        size, limits = self.engine.settings[BACKLOG_SIZE], self.engine.part(OutputLimits)
        if self.history.backlog:
            self.history.backlog.resize(size)
        if limits.least_for_replicas != size:
            limits.least_for_replicas = size
            limits.follow_setting()


def _confine_replica(request: Request) -> Reply | None:
    """Its connection carries the stream, so there is no room on it for a reply."""
    if request.command.name in ("replconf", "psync", "sync", "ping"):
        return None
    log.warning("Dropping a replica that sent the command %s", request.command.name)
    request.connection.abort()
    return NO_REPLY


_REPLICA_GATE = Gate(Stage.REPLICA_LINK, Flag.ANY, _confine_replica)
