"""Reading row changes from the binary log of MySQL or MariaDB."""

import contextlib
import re
from collections.abc import Collection, Generator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pymysql
from pymysql.constants import ER, FIELD_TYPE
from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.event import HeartbeatLogEvent, QueryEvent, RotateEvent, XidEvent
from pymysqlreplication.row_event import DeleteRowsEvent, UpdateRowsEvent, WriteRowsEvent

from russet.patterns._link import log

Row: TypeAlias = Mapping[str, Any]

_HEARTBEAT = 0.25
_ROW_EVENTS = (WriteRowsEvent, UpdateRowsEvent, DeleteRowsEvent)
_NEEDED = {
    "log_bin": "ON",
    "binlog_format": "ROW",
    "binlog_row_image": "FULL",
    "binlog_row_metadata": "FULL",
}
# Each is known to only one of the two servers, and writes events that hide their rows.
_NEEDED_IF_KNOWN = {
    "log_bin_compress": "OFF",
    "binlog_transaction_compression": "OFF",
    "binlog_row_value_options": "",
}
_ENDS_TRANSACTION = re.compile(r"\s*(COMMIT|XA COMMIT|ROLLBACK\s*$)", re.IGNORECASE)
_CHANGES_ROWS = re.compile(
    r"\s*(/\*.*?\*/\s*)?(INSERT|UPDATE|DELETE|REPLACE|TRUNCATE|DROP|RENAME|ALTER)\b",
    re.IGNORECASE | re.DOTALL,
)


class BinlogError(Exception):
    """The binary log cannot be followed until someone acts."""


@dataclass(frozen=True)
class Position:
    """A place between two transactions."""

    server_id: int
    file: str
    offset: int


@dataclass(frozen=True)
class Change:
    table: str
    rows: list[Row]  # Both as they were and as they are.


class Binlog:
    def __init__(
        self, settings: Mapping[str, Any], server_id: int, tables: Collection[str]
    ) -> None:
        self._settings = {"charset": "utf8mb4", "read_timeout": 30, **settings}
        self._server_id, self._tables = server_id, tables
        self._names = {table.partition(".")[2] for table in tables}

    def end(self) -> Position:
        """Check the server's settings, and give the position after its last transaction."""
        settings = {**self._settings, "cursorclass": pymysql.cursors.Cursor}
        with pymysql.connect(**settings) as connection, connection.cursor() as cursor:
            cursor.execute("SHOW GLOBAL VARIABLES")
            variables = dict(cursor.fetchall())
            _check_settings(variables)
            try:
                cursor.execute("SHOW MASTER STATUS")
            except pymysql.ProgrammingError:  # MySQL 8.4 renamed it.
                cursor.execute("SHOW BINARY LOG STATUS")
            file, offset, *_ = cursor.fetchall()[0]
        return Position(int(variables["server_id"]), file, offset)

    def read(
        self, start: Position, *, follow: bool
    ) -> Generator[Change | Position | None, None, None]:
        """What happened after `start`. When following, None comes whenever the log is idle."""
        reader = BinLogStreamReader(
            dict(self._settings),
            self._server_id,
            resume_stream=True,
            log_file=start.file,
            log_pos=start.offset,
            blocking=follow,
            slave_heartbeat=_HEARTBEAT,
            only_events=[*_ROW_EVENTS, XidEvent, QueryEvent, RotateEvent, HeartbeatLogEvent],
            only_tables=self._names,
            ignore_decode_errors=True,  # One ill-formed text must not block the log for ever.
            enable_logging=False,
        )
        try:
            with contextlib.closing(reader):
                for event in reader:
                    if isinstance(event, _ROW_EVENTS):
                        if (table := f"{event.schema}.{event.table}") in self._tables:
                            yield Change(table, _rows(event))
                    elif isinstance(event, HeartbeatLogEvent):
                        yield None
                    elif _is_boundary(event):
                        yield Position(start.server_id, reader.log_file, reader.log_pos)
                    elif isinstance(event, QueryEvent):
                        self._report_statement(event.query)
        except pymysql.OperationalError as error:
            if error.args[0] != ER.MASTER_FATAL_ERROR_READING_BINLOG:
                raise
            raise lost_position(start, f"it was purged or reset ({error.args[1]})") from error

    def _report_statement(self, query: str) -> None:
        named = self._names.intersection(re.findall(r"[\w$]+", query))
        if named and (verb := _CHANGES_ROWS.match(query)):
            log.error(
                "The binlog holds a %s statement on %s without its rows; no key was invalidated",
                verb[2].upper(),
                ", ".join(sorted(named)),
            )


def lost_position(position: Position, cause: str) -> BinlogError:
    return BinlogError(
        f"cannot resume the binlog at {position.file}:{position.offset}: {cause}. Changes may have "
        "been missed: call skip_to_end(), then empty the cache"
    )


def _check_settings(variables: Mapping[str, str]) -> None:
    needed = _NEEDED | {
        name: _NEEDED_IF_KNOWN[name] for name in _NEEDED_IF_KNOWN.keys() & variables
    }
    wrong = [
        f"{name} must be {value!r}, not {variables.get(name, 'missing')!r}"
        for name, value in needed.items()
        if variables.get(name) != value
    ]
    if wrong:
        raise BinlogError(f"change the database server's settings: {'; '.join(wrong)}")


def _is_boundary(event: Any) -> bool:
    if isinstance(event, RotateEvent):
        # A reader that reconnects is sent one for the place where it was, which may be anywhere.
        return bool(event.position == 4)
    return isinstance(event, XidEvent) or bool(_ENDS_TRANSACTION.match(event.query))


def _rows(event: Any) -> list[Row]:
    images = ("values", "before_values", "after_values")
    rows = [row[image] for row in event.rows for image in images if image in row]
    # The log drops the last zero bytes of a BINARY(n), such as a UUID; queries keep them.
    for column in event.columns:
        if column.type == FIELD_TYPE.STRING:
            for row in rows:
                if isinstance(value := row[column.name], bytes):
                    row[column.name] = value.ljust(column.max_length, b"\0")
    return rows
