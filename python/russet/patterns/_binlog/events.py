"""The log as a replica receives it: events without checksums, and transactions uncompressed."""

import enum
import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import pymysql
import zstandard
from pymysql.constants import COMMAND, ER

from russet.patterns._binlog.fields import Fields
from russet.patterns._binlog.server import BinlogError, Position, Session

_HEADER = struct.Struct("<IBIIIH")
_HEARTBEAT_NS = 250_000_000
_IGNORABLE = 0x80
_MARIADB_SAME_ID = 4052
_COMPRESSION_FIELD, _ZSTD = 2, 0


class Kind(enum.IntEnum):
    QUERY = 2
    ROTATE = 4
    FORMAT = 15
    LOAD_QUERY = 18
    TABLE_MAP = 19
    INCIDENT = 26
    HEARTBEAT = 27
    GTID = 33
    ANONYMOUS_GTID = 34
    XA_PREPARE = 38
    TRANSACTION_PAYLOAD = 40
    TAGGED_GTID = 42
    MARIADB_GTID = 162
    COMPRESSED_QUERY = 165


_CHANGE_NOTHING = {
    *(3, 35, 36, 37, 161, 163, 164),  # Of the server, its files and its group.
    *(5, 9, 11, 13, 14, 17),  # Values and files for the next statement.
    *(28, 29, 160),  # Comments.
    16,  # A commit.
}


class PositionLostError(Exception):
    """The server's log does not go on from a position."""


class Event(NamedTuple):
    kind: int
    time: int
    origin: int  # The ID of the server that first wrote it.
    start: int
    end: int  # Zero where the server does not say.
    ignorable: bool
    body: bytes


def read_events(session: Session, start: Position, reader_id: int, follow: bool) -> Iterator[Event]:
    """The events after `start`. One that follows waits at the end, and is sent heartbeats."""
    checksum_size = 0
    for data in _dump(session, start, reader_id, follow):
        event = _event(data[1 : 1 + _HEADER.size], data[1 + _HEADER.size : -checksum_size or None])
        if event.kind == Kind.FORMAT:
            checksum_size = 4 if data[-5] else 0
        if event.kind == Kind.TRANSACTION_PAYLOAD:
            yield from _unpack_transaction(event)
        yield event


def inflate(data: bytes) -> bytes:
    """What MariaDB compressed: flags with the size of a length, that length, and a zlib stream."""
    flags = data[0]
    return zlib.decompress(data[1 + (flags & 7) :], -15 if flags & 8 else 15)


def _dump(session: Session, start: Position, reader_id: int, follow: bool) -> Iterator[bytes]:
    # Naming a checksum, even none, says that this reader takes those that the files have.
    session.ask(
        "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "
        "@master_heartbeat_period = %s, @source_heartbeat_period = %s, "
        "@mariadb_slave_capability = 4",
        _HEARTBEAT_NS,
        _HEARTBEAT_NS,
    )
    request = struct.pack("<IHI", start.offset, not follow, reader_id) + start.file.encode()
    session.connection._execute_command(COMMAND.COM_BINLOG_DUMP, request)
    try:
        while not (packet := session.connection._read_packet()).is_eof_packet():
            yield packet.get_all_data()
    except pymysql.MySQLError as error:
        code, message = error.args[0], str(error.args[-1])
        if code == _MARIADB_SAME_ID or "same server_uuid/server_id" in message:
            raise BinlogError(f"another reader of the binlog has server_id {reader_id}") from error
        if code == ER.MASTER_FATAL_ERROR_READING_BINLOG:
            raise PositionLostError(f"it was purged or reset ({message})") from error
        raise


def _event(header: bytes, body: bytes) -> Event:
    time, kind, origin, size, end, flags = _HEADER.unpack(header)
    ignorable = bool(flags & _IGNORABLE) or kind in _CHANGE_NOTHING
    return Event(kind, time, origin, end - size, end, ignorable, body)


def _unpack_transaction(payload: Event) -> Iterator[Event]:
    """One event at a time, since a transaction may be far larger than it is compressed."""
    fields, options = Fields(payload.body), {}
    while option := fields.packed():
        options[option] = Fields(fields.sized()).packed()
    stream: BinaryIO = io.BytesIO(fields.rest())
    if options[_COMPRESSION_FIELD] == _ZSTD:
        stream = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    while header := stream.read(_HEADER.size):
        size = _HEADER.unpack(header)[3]
        yield _event(header, stream.read(size - _HEADER.size))._replace(end=0)
