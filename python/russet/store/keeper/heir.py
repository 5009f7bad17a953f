"""The keeper's half of a move, which `move` describes."""

import os
from pathlib import Path
from typing import Any, BinaryIO

from russet._core import LoadedSnapshot, Origin, monotonic, replay_log
from russet.assembly.standard import standard_catalog
from russet.kernel.engine import Connection, Engine
from russet.kernel.unpatched import socket
from russet.persistence.data import Inherited, Persistence
from russet.persistence.settings import RDBCHECKSUM
from russet.persistence.snapshots import adopt_snapshot
from russet.server.listeners import Listener
from russet.server.server import Listeners, Server
from russet.store.handover import Terms
from russet.store.keeper.channel import Channel
from russet.store.keeper.passports import Passport, admit
from russet.store.owner import Owner
from russet.store.receipts import Receipts
from russet.store.shared_directory import SharedDirectory
from russet.store.takeover import begin_serving, open_files, settings_of, wait_for_ownership

_SHORT_ROUND_SECONDS = 0.002
_MOST_ROUNDS = 200
"""An owner may write as fast as this reads."""


class Heir:
    def __init__(self, shared: SharedDirectory, channel: Channel) -> None:
        """Catch up with the owner, and return once that has said "go"."""
        self._shared = shared
        channel.send("started")
        (current, end), descriptors = channel.receive_with_descriptors()
        self._owner = Owner(settings_of(shared, Terms(current)), None, is_keeper=True)
        self._follower = _Follower(self._owner.engine, descriptors)
        for _ in range(_MOST_ROUNDS):
            started = monotonic()
            self._follower.read_up_to(end)
            if monotonic() - started < _SHORT_ROUND_SECONDS:
                break
            channel.send("more")
            end = channel.receive()
        channel.send("caught up")
        self._estate, self._descriptors = channel.receive_with_descriptors()
        self._follower.read_up_to(self._estate["end"])
        channel.send("ready")
        channel.receive()

    def take_over(self) -> Owner:
        owner, engine, estate = self._owner, self._owner.engine, self._estate
        wait_for_ownership(self._shared)
        self._follower.read_up_to(None)  # A replica notes its position as it closes.
        open_files(owner, self._shared, Terms(**estate["terms"]), Inherited(*estate["inherited"]))
        self._follower.close(estate["follows_log"])
        count = len(estate["listeners"])
        engine.part(Server).inherited = _listeners(estate["listeners"], self._descriptors[:count])
        passports = [Passport(**fields) for fields in estate["passports"]]
        for passport in passports:
            if passport.journal:  # Its connection has the receipts that it still needs.
                engine.part(Receipts).recovered.forget(passport.journal[0])
        engine.run_id, last_connection_id = estate["identity"]
        connections = admit(engine, passports, self._descriptors[count:])
        engine.last_connection_id = last_connection_id
        server = owner.start().server()
        for connection in connections:
            client = socket.socket(fileno=connection.descriptor)
            client.setblocking(False)
            server.adopt(connection, client)
        begin_serving(owner, self._shared)
        return owner


class _Follower:
    """Replays the files of a trail, the last of which grows."""

    _file: BinaryIO
    _offset: int
    _connection: Connection

    def __init__(self, engine: Engine, descriptors: list[int]) -> None:
        self._engine = engine
        self._readers = (
            engine.part(Receipts).recovered.read_annotation,
            *engine.part(Persistence).on_annotation,
        )
        files = [os.fdopen(descriptor, "rb") for descriptor in descriptors]
        with engine.working():
            verifies = engine.settings[RDBCHECKSUM]
            base = LoadedSnapshot(engine.keyspace, files[0], in_log=True, verifies=verifies)
            adopt_snapshot(engine, base)
        self._begin(files[0], base.size)
        for file in files[1:]:
            self.read_up_to(None)
            self._end()
            self._begin(file, 0)

    def read_up_to(self, end: int | None) -> None:
        with self._engine.working():
            self._offset = replay_log(
                self._connection, self._file, self._offset, self._annotate, lambda _: None, end
            )

    def close(self, follows_log: bool) -> None:
        """Once the engine has opened the log. One that was followed must go on from here."""
        found, writer = os.fstat(self._file.fileno()), self._engine.part(Persistence).log.writer
        is_same = not (writer and follows_log) or os.path.samestat(
            found, os.fstat(writer.descriptor)
        )
        if not is_same or found.st_size != self._offset:
            raise OSError("the log changed as it was handed over")
        self._end()

    def _begin(self, file: BinaryIO, offset: int) -> None:
        self._file, self._offset, self._connection = file, offset, Connection(self._engine)
        self._connection.origin = Origin.REPLAY

    def _end(self) -> None:
        with self._engine.lock:
            self._connection.release()
        self._file.close()

    def _annotate(self, line: bytes) -> None:
        for read in self._readers:
            read(line)


def _listeners(described: list[Any], descriptors: list[int]) -> Listeners:
    found: Listeners = {}
    for (origin, uses_tls, path, is_unix), descriptor in zip(described, descriptors, strict=True):
        listener = Listener(socket.socket(fileno=descriptor), uses_tls)
        if is_unix:
            # One whose file has been moved or removed keeps its name, and matches no file.
            place = Path(path or listener.socket.getsockname())
            listener.file = place, place.stat() if path else os.fstat(descriptor)
        found.setdefault(standard_catalog().setting(origin) if origin else None, []).append(
            listener
        )
    return found
