"""The destination's work in a slot migration: running what arrives, and letting it settle."""

import logging
from typing import Protocol

from russet._core import MasterStream, Origin, monotonic
from russet.cluster.exporter import Acting
from russet.cluster.protocol.actions import Close, Connect, Throttle, Write
from russet.cluster.protocol.machine import Machine
from russet.cluster.protocol.migration_task import Channel
from russet.cluster.protocol.slot_import import Ending, Import
from russet.declare.replies import text
from russet.features.acl.access import Access
from russet.kernel.engine import Connection, Engine
from russet.persistence.data import Persistence
from russet.replication.feed import Feed

log = logging.getLogger("russet")

_POLL_SECONDS = 0.001


class Sockets(Protocol):
    def perform(self, action: Connect | Write | Throttle | Close) -> None: ...

    def addresses(self, channel: Channel) -> tuple[str, str]:
        """The far end and the near one."""

    def run_soon(self) -> None:
        """Call `run_piece` again and again, between clients' requests, until it has none."""


class Importer:
    sockets: Sockets
    """Set before any client is served."""

    def __init__(self, engine: Engine, machine: Machine, acting: Acting) -> None:
        self.peak_buffer = 0
        self._engine = engine
        self._migrations = machine.slot_migrations
        self._acting = acting
        self._runners: dict[Channel, tuple[Connection, MasterStream]] = {}
        self._ending: Ending | None = None

    @property
    def current(self) -> Import | None:
        attempt = self._migrations.attempt
        return attempt if isinstance(attempt, Import) else None

    @property
    def buffered(self) -> int:
        return self.current.main.unread_size if self.current else 0

    def is_runner(self, connection: Connection) -> bool:
        return any(each is connection for each, _ in self._runners.values())

    def note_ending(self, ending: Ending) -> None:
        self._ending = ending

    def run_piece(self) -> bool:
        """Say whether there was one."""
        self.peak_buffer = max(self.peak_buffer, self.buffered)
        with self._acting():
            attempt = self.current
            taken = attempt.take_piece() if attempt else None
        if not (attempt and taken) or attempt is not self.current:
            return False
        channel, piece = taken
        self._ending = None
        error = self._run(channel, piece)
        with self._acting():
            attempt.note_run(channel, self._ending, error)
        return True

    def close(self, channel: Channel) -> None:
        if runner := self._runners.pop(channel, None):
            runner[0].abort()

    def release(self, connection: Connection) -> None:
        for channel, (each, _) in self._runners.items():
            if each is connection and self.current:
                self.current.note_run(channel, None, "Connection is closed")

    def settle(self, main: Channel, patience: float) -> None:
        """Wait for the log's sync, and so many seconds at most for the replicas."""
        engine, deadline = self._engine, monotonic() + patience
        aof, are_level = engine.part(Persistence).log, engine.part(Feed).ask_whether_level()
        engine.flush_effects()
        offset = engine.keyspace.effect_offset
        if aof.writer:
            aof.writer.sync_soon()

        def check() -> None:
            if not (attempt := self.current) or attempt.main is not main:
                return
            is_on_disk = not (aof.writer and aof.writer.is_listed) or aof.is_synced(offset)
            if is_on_disk and (are_level() or monotonic() > deadline):
                with self._acting():
                    attempt.settled()
                self.sockets.run_soon()
            else:
                engine.timers.call_later(_POLL_SECONDS, check)

        engine.timers.post(check)

    def _run(self, channel: Channel, piece: bytes) -> str | None:
        """Give the error, if a command fails."""
        if channel not in self._runners:
            self._runners[channel] = self._connect(channel), MasterStream()
        connection, stream = self._runners[channel]
        self._engine.counters["total_net_repl_input_bytes"] += len(piece)
        while True:
            try:
                _, _, failure = stream.run(connection, piece)
            except MemoryError:
                return "There is no memory for a command of the source's"
            if not failure:
                return None
            name, error, piece = text(failure[0][:128]), text(failure[1][:512]), b""
            if name.upper() != "FUNCTION":
                return f"The source's command {name} failed: {error}"
            log.warning("The source's functions are not imported: %s", error)

    def _connect(self, channel: Channel) -> Connection:
        """As with a master's commands, no key expires or is evicted for these."""
        connection = self._engine.connect(*self.sockets.addresses(channel))
        connection.peer, connection.origin = "master", Origin.MASTER
        self._engine.part(Access).sign_in(connection, None)
        return connection
