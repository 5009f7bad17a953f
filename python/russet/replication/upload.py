"""Sending one replica a snapshot.

There is no fork to share, so each replica gets a snapshot of its own at once, and a slow one holds
up no other. A thread encodes it without the GIL, and another hands it to the replica's connection
as fast as that takes it.
"""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import BinaryIO

from russet._core import Keyspace, Snapshot, monotonic
from russet.declare.replies import raw
from russet.features.scripting.libraries import library_sources
from russet.kernel.engine import Connection
from russet.kernel.unpatched import socket, time
from russet.persistence.snapshots import take_snapshot
from russet.replication.history import History
from russet.replication.position import Position
from russet.replication.replica import Replica
from russet.replication.scratch import has_directory, scratch_file
from russet.replication.settings import DISKLESS_SYNC, TIMEOUT
from russet.replication.threads import Background

log = logging.getLogger("russet")

_PIECE_SIZE = 512 << 10
_WINDOW = 2 * _PIECE_SIZE
"""No more is added to a connection that has this much unsent."""
_SHORTEST_NAP, _LONGEST_NAP = 0.0005, 0.02


class Upload:
    """Made with the engine held, at the instant of the snapshot. `run` is for a thread."""

    def __init__(
        self, replica: Replica, history: History | None, on_end: Callable[[], object]
    ) -> None:
        self._replica, self._connection = replica, replica.connection
        self._engine = engine = replica.connection.engine
        self._on_end = on_end
        greeting = replica.greeting
        if greeting.wants_keys:
            self._snapshot = take_snapshot(engine, Position.of(history).as_aux() if history else {})
        else:
            libraries = library_sources(engine) if greeting.wants_functions else []
            self._snapshot = Snapshot(
                Keyspace(1, 0), [], libraries, compresses=False, has_checksum=True, key_delay=0
            )
        # A backup must not need room on the disk that it is a backup of.
        prefers_memory = engine.settings[DISKLESS_SYNC] or not (history and has_directory(engine))
        self._is_diskless = prefers_memory and b"eof" in greeting.capabilities
        replica.state = "wait_bgsave"
        replica.defer_stream()

    def run(self) -> None:
        is_backup = not self._replica.greeting.wants_stream
        try:
            (self._send_as_made if self._is_diskless else self._send_from_file)()
            if not is_backup:  # Its taker may hang up at the last byte.
                _wait_for_room(self._connection, 0)
        except Exception as error:
            work = "backup to" if is_backup else "full sync of the replica"
            log.warning("The %s %s failed: %s", work, self._replica.address, error)
            with self._engine.lock:
                self._connection.abort()
        else:
            with self._engine.working():
                self._finish()

    def _send_as_made(self) -> None:
        """Its size is not known, so a random mark announces it and ends it."""
        mark = raw(os.urandom(20).hex())
        self._send(b"$EOF:%b\r\n" % mark)
        self._replica.state = "send_bulk"
        source, sink = socket.socketpair()

        def encode() -> None:
            with sink:
                try:
                    self._encode(sink)
                finally:
                    sink.shutdown(socket.SHUT_WR)  # A forked child may hold it open.

        with source:
            encoding = Background(encode)
            try:
                while piece := source.recv(_PIECE_SIZE, socket.MSG_WAITALL):
                    self._send(piece)
            finally:
                # Closing on a writer would raise SIGPIPE, which a host program may not ignore.
                self._snapshot.cancel()
                while source.recv(_PIECE_SIZE):
                    pass
        encoding.result()
        self._send(mark)

    def _send_from_file(self) -> None:
        with scratch_file(self._engine) as file, ExitStack() as afterwards:
            encoding = Background(lambda: self._encode(file))
            afterwards.callback(encoding.ended.wait)
            afterwards.callback(self._snapshot.cancel)
            encoding.result(lambda: self._send(b"\n"))
            self._replica.state = "send_bulk"
            self._send(b"$%d\r\n" % file.seek(0, 2))
            file.seek(0)
            while piece := file.read(_PIECE_SIZE):
                self._send(piece)

    def _encode(self, sink: BinaryIO | socket.socket) -> None:
        if self._replica.greeting.is_valkey:
            self._snapshot.write_for_valkey(sink)
        else:
            self._snapshot.write(sink)

    def _send(self, piece: bytes) -> None:
        send_when_there_is_room(self._connection, piece)

    def _finish(self) -> None:
        replica = self._replica
        if not replica.greeting.wants_stream:
            log.info("Sent a backup of %d keys to %s", self._snapshot.keys, replica.address)
            self._connection.close()
            return
        log.info("Sent %d keys to the replica %s", self._snapshot.keys, replica.address)
        replica.state, replica.acknowledged_at = "online", monotonic()
        # Redis looks for the mark only at the end of what it has read, so nothing may follow the
        # mark until the replica has acknowledged it.
        if not self._is_diskless or replica.offset >= 0:
            replica.resume_stream()
        self._on_end()


def send_when_there_is_room(connection: Connection, piece: bytes) -> None:
    """For a thread that does not hold the engine."""
    _wait_for_room(connection, _WINDOW)
    with connection.engine.lock:
        connection.send_encoded(piece)
        connection.engine.counters["total_net_repl_output_bytes"] += len(piece)


def _wait_for_room(connection: Connection, most_unsent: int) -> None:
    engine, least, moved_at, nap = connection.engine, -1, monotonic(), _SHORTEST_NAP
    while True:
        with engine.lock:
            unsent = connection.output_size
            if connection.closing:
                raise ConnectionAbortedError("its connection has closed")
        if unsent <= most_unsent:
            return
        if unsent != least:
            least, moved_at, nap = unsent, monotonic(), _SHORTEST_NAP
        elif monotonic() - moved_at > engine.settings[TIMEOUT]:
            raise TimeoutError("it has read nothing for repl-timeout")
        time.sleep(nap)
        nap = min(nap * 2, _LONGEST_NAP)
