"""The source's I/O in a slot migration. Its channels are connections of the engine."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeAlias

from russet._core import SlotSnapshot, dump_functions, encode_request, strip_annotations
from russet.cluster.protocol.machine import Machine
from russet.cluster.protocol.migration_task import Channel
from russet.cluster.protocol.slot_export import Export
from russet.cluster.protocol.slots import Slots, to_bitmap
from russet.features.clients.limits import OutputLimits
from russet.features.scripting.libraries import library_sources
from russet.kernel.engine import Connection, Engine
from russet.kernel.unpatched import time
from russet.persistence.settings import RDB_KEY_SAVE_DELAY
from russet.replication.threads import Threads
from russet.replication.upload import send_when_there_is_room

log = logging.getLogger("russet")

Acting: TypeAlias = Callable[[], AbstractContextManager[Machine]]

_SNAPSHOT_END = encode_request([b"CLUSTER", b"SYNCSLOTS", b"SNAPSHOT-EOF"])


class Exporter:
    """The engine's hooks may be called in the middle of a step, so they only leave notes."""

    def __init__(self, engine: Engine, machine: Machine, acting: Acting) -> None:
        self.connections: dict[Channel, Connection] = {}
        self._engine = engine
        self._migrations = machine.slot_migrations
        self._acting = acting
        engine.on_lost_effects.append(
            partial(self._note_failure, "There was no memory to pass on a write")
        )

    @property
    def unsent(self) -> int:
        return sum(each.output_size for key, each in self.connections.items() if key.name == "Main")

    def export_of(self, connection: Connection) -> Export | None:
        """That whose main channel it is."""
        export = self._migrations.attempt
        is_ours = isinstance(export, Export) and self.connections.get(export.main) is connection
        return export if is_ours and isinstance(export, Export) else None

    def adopt(self, channel: Channel, connection: Connection) -> None:
        """It is treated as a replica's: a pause does not hold it, and the same limits apply."""
        self.connections[channel] = connection
        connection.peer = "replica"
        self._engine.part(OutputLimits).classify(connection)

    def release(self, connection: Connection) -> None:
        for channel in [key for key, each in self.connections.items() if each is connection]:
            del self.connections[channel]
            if isinstance(export := self._migrations.attempt, Export):
                export.lose(channel)
                self._engine.timers.post(self._review)

    def start_stream(self, main: Channel, snapshot: Channel, slots: Slots) -> None:
        """The snapshot ends, and the stream begins, between the same two commands."""
        engine, export, bitmap = self._engine, self._migrations.attempt, to_bitmap(slots)
        if not (isinstance(export, Export) and {main, snapshot} <= self.connections.keys()):
            return
        # What a script keeps from replicas must move too.
        engine.set_mirror(partial(self._pass_on, export, self.connections[main], bitmap))
        functions = dump_functions(library_sources(engine))
        head = encode_request([b"FUNCTION", b"RESTORE", functions, b"REPLACE"])
        keys = SlotSnapshot(engine.keyspace, bitmap)
        upload = partial(self._upload, export, snapshot, self.connections[snapshot], head, keys)
        engine.part(Threads).start("russet-export", upload)

    def stop_stream(self) -> None:
        self._engine.set_mirror(None)

    def _pass_on(self, export: Export, main: Connection, slots: bytes, effects: bytes) -> None:
        try:
            writes = self._engine.effects_in_slots(strip_annotations(effects), slots)
        except ValueError as error:
            self._note_failure(f"Cannot pass on a write: {error}")
            return
        if writes:
            export.offset += len(writes)
            main.send_encoded(writes)

    def _upload(
        self, export: Export, channel: Channel, taker: Connection, head: bytes, keys: SlotSnapshot
    ) -> None:
        """On a thread of its own."""
        delay, failure = max(self._engine.settings[RDB_KEY_SAVE_DELAY], 0) / 1e6, None

        def send(piece: bytes) -> None:
            send_when_there_is_room(taker, piece)
            time.sleep(delay)

        try:
            send_when_there_is_room(taker, head)
            keys.write(send, key_by_key=delay > 0)
            send_when_there_is_room(taker, _SNAPSHOT_END)
        except Exception as error:
            failure = str(error) or repr(error)
        with self._engine.working():
            if export is self._migrations.attempt:
                export.end_snapshot(channel, failure)
                self._engine.timers.post(self._review)

    def _note_failure(self, cause: str) -> None:
        """The stream has a gap, so not even a STREAM-EOF that is already due may follow."""
        if isinstance(export := self._migrations.attempt, Export):
            export.fail(cause)
            if main := self.connections.get(export.main):
                main.abort()

    def _review(self) -> None:
        with self._acting():
            pass
