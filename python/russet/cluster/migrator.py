"""Joins atomic slot migration to an engine: does what it asks, and tells it of obstacles."""

from russet.cluster.exporter import Acting, Exporter
from russet.cluster.importer import Importer
from russet.cluster.protocol import actions
from russet.cluster.protocol.machine import Machine
from russet.cluster.protocol.migration_task import Task
from russet.cluster.stray_keys import StrayKeys
from russet.declare.replies import raw, text
from russet.features.blocking.pause import Pauses
from russet.kernel.engine import Engine
from russet.replication.feed import Feed
from russet.replication.role import Replication

_PAUSE_REASON = "slot_migration_in_progress"


class Migrator:
    def __init__(self, engine: Engine, machine: Machine, acting: Acting, strays: StrayKeys) -> None:
        self.importer = Importer(engine, machine, acting)
        self.exporter = Exporter(engine, machine, acting)
        self._engine = engine
        self._migrations = machine.slot_migrations
        self._acting = acting
        self._strays = strays
        self._summary = ""
        """The latest that replicas were told."""
        engine.on_flush.append(self._note_flush)
        engine.part(Pauses).on_pause.append(self._note_pause)
        engine.part(Feed).on_attach.append(self._remind_replicas)
        engine.part(Replication).on_change.append(self._note_full_sync)

    def perform(self, action: actions.ChannelAction | actions.MigrationAction) -> None:
        match action:
            case actions.StartStream(main, snapshot, slots):
                self.exporter.start_stream(main, snapshot, slots)
            case actions.StopStream():
                self.exporter.stop_stream()
            case actions.HoldWrites(True):
                self._engine.part(Pauses).pause(_PAUSE_REASON, None)
            case actions.HoldWrites():
                self._engine.part(Pauses).resume(_PAUSE_REASON)
            case actions.Settle(main, patience):
                self.importer.settle(main, patience / 1000)
            case actions.TellReplicas(summary):
                self._summary = summary
                self._strays.expect(self._migrations.incoming)
                self._tell_replicas()
            case _:
                self._perform_on_channel(action)

    def _perform_on_channel(self, action: actions.ChannelAction) -> None:
        if not (connection := self.exporter.connections.get(action.channel)):
            if isinstance(action, actions.Close):
                self.importer.close(action.channel)
            self.importer.sockets.perform(action)
        elif isinstance(action, actions.Write):
            connection.send_encoded(action.data)
        else:
            connection.abort()

    def _tell_replicas(self) -> None:
        words = (b"CLUSTER", b"SYNCSLOTS", b"CONF", b"ASM-TASK", raw(self._summary))
        self._engine.part(Feed).recorder.insert(*words)

    def _remind_replicas(self) -> None:
        """While a replica is taking over, the stream must stand still."""
        is_relevant = self._migrations.attempt or self._strays.doomed
        is_still = "failover_in_progress" in self._engine.part(Pauses).active
        if self._summary and is_relevant and not is_still:
            self._tell_replicas()

    def _note_full_sync(self) -> None:
        """Redis describes its task in the snapshot."""
        if (link := self._engine.part(Replication).link) and link.aux is not None:
            summary, link.aux = text(link.aux.get(b"cluster-asm-task", b"")), None
            self._migrations.masters_task = Task.from_summary(summary)

    def _note_flush(self, command: str) -> None:
        self._strays.forget()
        self._cancel(command)

    def _note_pause(self, reason: str) -> None:
        if reason == "client_pause":
            self._cancel("client pause requested")

    def _cancel(self, reason: str) -> None:
        if self._migrations.task:
            with self._acting():
                self._migrations.cancel(reason)
