"""The database server: connections to it, its settings, and the extent of its log."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pymysql

_NEEDED = {
    "log_bin": "ON",
    "binlog_format": "ROW",
    "binlog_row_image": "FULL",
    "binlog_row_metadata": "FULL",
}
# The application's settings may shape results in any way, and its database may be dropped.
_OVERRIDES = {
    "autocommit": True,
    "charset": "utf8mb4",
    "collation": None,
    "conv": None,
    "cursorclass": pymysql.cursors.Cursor,
    "database": None,
    "db": None,
    "defer_connect": False,
    "use_unicode": True,
}


class BinlogError(Exception):
    """The binary log cannot be followed until someone acts."""


class Table(NamedTuple):
    database: str
    name: str

    def __str__(self) -> str:
        return f"{self.database}.{self.name}"

    def lower(self) -> "Table":
        return Table(self.database.lower(), self.name.lower())


@dataclass(frozen=True)
class Position:
    """A place between two transactions."""

    server_id: int
    file: str
    offset: int
    begun: int = 0  # When the file was begun, if known. A reset of the log uses its names again.

    def precedes(self, other: "Position") -> bool:
        return self._order() < other._order()

    def _order(self) -> tuple[int, str, int]:
        return len(self.file), self.file, self.offset


@dataclass(frozen=True)
class Status:
    end: Position
    is_mariadb: bool
    ignores_case: bool
    only_logged: list[str]
    never_logged: list[str]

    def spelling(self, table: Table) -> Table:
        """The one form of all those that the server takes for this table."""
        return table.lower() if self.ignores_case else table

    def check_logged(self, table: Table) -> None:
        if self.only_logged and table.database not in self.only_logged:
            raise _wrong_settings(f"binlog-do-db leaves {table} out of the log")
        if not self.only_logged and table.database in self.never_logged:
            raise _wrong_settings(f"binlog-ignore-db leaves {table} out of the log")


class Session:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.is_mariadb = "MariaDB" in connection.get_server_info()

    def ask(self, query: str, *arguments: object) -> list[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(query, arguments or None)
            return list(cursor.fetchall())

    def status(self) -> Status:
        """Raises `BinlogError` if the server's settings keep changes out of the log."""
        variables = dict(self.ask("SHOW GLOBAL VARIABLES"))
        wrong = [
            f"{name} must be {value!r}, not {variables.get(name, 'missing')!r}"
            for name, value in _NEEDED.items()
            if variables.get(name) != value
        ]
        relay = "log_replica_updates" if "log_replica_updates" in variables else "log_slave_updates"
        if variables[relay] == "OFF" and self._is_replica():
            wrong.append(f"{relay} must be 'ON' on a replica, not 'OFF'")
        if wrong:
            raise _wrong_settings("; ".join(wrong))
        try:
            [(file, offset, *filters)] = self.ask("SHOW MASTER STATUS")
        except pymysql.ProgrammingError:  # MySQL 8.4 renamed it.
            [(file, offset, *filters)] = self.ask("SHOW BINARY LOG STATUS")
        ignores_case = variables["lower_case_table_names"] != "0"
        only, never = (
            [name.lower() if ignores_case else name for name in names.split(",") if name]
            for names in filters[:2]
        )
        end = Position(int(variables["server_id"]), file, offset)
        return Status(end, self.is_mariadb, ignores_case, only, never)

    def _is_replica(self) -> bool:
        if self.is_mariadb:  # There, SHOW REPLICA STATUS takes one more privilege.
            [(_, running)] = self.ask("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
            return int(running) > 0
        return bool(self.ask("SHOW REPLICA STATUS"))


class Server:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings: dict[str, Any] = {"read_timeout": 30, **settings, **_OVERRIDES}

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        with pymysql.connect(**self._settings) as connection:
            session = Session(connection)
            session.ask("SET NAMES utf8mb4, sql_mode = '', sql_select_limit = DEFAULT")
            yield session

    def status(self) -> Status:
        with self.session() as session:
            return session.status()


def _wrong_settings(detail: str) -> BinlogError:
    return BinlogError(f"change the database server's settings: {detail}")
