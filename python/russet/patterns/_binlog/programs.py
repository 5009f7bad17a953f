"""Triggers, views and routines, through which a statement changes tables that it does not name."""

import re
from typing import NamedTuple

import pymysql

from russet.patterns._binlog.server import Session, Table
from russet.patterns._binlog.statements import Write

_SOURCES = {
    "trigger": "event_object_schema, event_object_table, action_statement",
    "view": "table_schema, table_name, view_definition",
    "routine": "routine_schema, routine_name, routine_definition",
}
_GLOBAL_GRANT = re.compile(r"GRANT (.*) ON \*\.\* TO ")
_NEEDED = {"SELECT", "SHOW VIEW", "TRIGGER"}
_OPTION_PREVENTS_STATEMENT = 1290


class _Program(NamedTuple):
    kind: str
    name: Table  # For a trigger, its table's.
    body: str

    def mentions(self, other: Table) -> bool:
        """By its text alone: the servers give bodies with their strings' escapes removed."""
        if not self.body:
            return True
        needed = [other.name] if other.database == self.name.database else other
        return all(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.body) for name in needed)


class Programs:
    """All that the server has now. Names are in lower case."""

    def __init__(self, session: Session) -> None:
        self.all_seen = _sees_all(session)
        self._programs = [
            _Program(kind, Table(database, name).lower(), (body or "").lower().replace("``", "`"))
            for kind, columns in _SOURCES.items()
            for database, name, body in session.ask(
                f"SELECT {columns} FROM information_schema.{kind}s"
            )
            if database not in ("sys", "mysql")
        ]
        self._ways: dict[Table, tuple[set[Table], set[Table]]] = {}

    def lead(self, write: Write, table: Table) -> bool:
        """Whether a statement may have changed the table through a program."""
        if table not in self._ways:
            self._ways[table] = self._ways_to(table.lower())
        when_written, when_used = self._ways[table]
        return not (
            when_written.isdisjoint(map(Table.lower, write.targets))
            and when_used.isdisjoint(map(Table.lower, write.mentions))
        )

    def _ways_to(self, table: Table) -> tuple[set[Table], set[Table]]:
        """What may change a table when it is written to, and what when it is merely used."""
        seen, waiting = set(), [(table, False)]
        while waiting:
            name, by_use = waiting.pop()
            for program in self._programs:
                way = program.name, program.kind == "routine" or (program.kind == "view" and by_use)
                if way not in seen and program.mentions(name):
                    seen.add(way)
                    waiting.append(way)
        return {name for name, _ in seen}, {name for name, by_use in seen if by_use}


def _sees_all(session: Session) -> bool:
    try:
        grants = [_GLOBAL_GRANT.match(grant) for (grant,) in session.ask("SHOW GRANTS")]
    except pymysql.MySQLError as error:
        if error.args[0] != _OPTION_PREVENTS_STATEMENT:
            raise
        return True  # The server runs without grant tables.
    held = {name for grant in grants if grant for name in grant[1].split(", ")}
    return "ALL PRIVILEGES" in held or held >= _NEEDED
