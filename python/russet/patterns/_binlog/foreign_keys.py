"""Foreign keys that change rows. InnoDB follows them itself, and logs nothing of it."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pymysql
from pymysql.constants import ER

from russet.patterns._binlog.server import BinlogError, Session, Status, Table
from russet.patterns._binlog.sql import Token, quoted, tokenize

_RULE = re.compile(r"ON (DELETE|UPDATE) (CASCADE|SET)")
_DENIED = {ER.TABLEACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR}
_MISSING = {ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR}


class _ForeignKey(NamedTuple):
    child: Table
    columns: frozenset[str]
    parent: Table
    parent_columns: frozenset[str]
    on_delete: str | None  # CASCADE, or SET for SET NULL and SET DEFAULT.
    on_update: str | None


class ForeignKeys:
    """Those that lead to the followed tables, as they are now."""

    def __init__(self, session: Session, status: Status, followed: Collection[Table]) -> None:
        self._status = status
        self._by_parent: dict[Table, list[_ForeignKey]] = defaultdict(list)
        self.tables = set(followed)  # With all that cascade into them.
        self.hidden: set[Table] = set()  # Those whose definitions the user may not see.
        self._versioned: set[Table] = set()  # MariaDB logs their deletes as updates.
        waiting = list(followed)
        while waiting:
            table = waiting.pop()
            status.check_logged(table)
            definition = self._definition(session, table)
            if any(token.word == "VERSIONING" and not token.depth for token in definition):
                self._versioned.add(table)
            for key in self._keys_in(definition, table):
                self._by_parent[key.parent].append(key)
                if key.parent not in self.tables:
                    self.tables.add(key.parent)
                    waiting.append(key.parent)

    def is_parent(self, table: Table) -> bool:
        return table in self._by_parent

    def after_delete(self, table: Table) -> set[Table]:
        return self._reached(table, None)

    def after_update(self, table: Table, unchanged: Collection[str] = ()) -> set[Table]:
        """A column that has been renamed since the update is not among the unchanged."""
        keys = self._by_parent.get(table, ())
        columns = frozenset(column for key in keys for column in key.parent_columns)
        reached = self._reached(table, columns.difference(unchanged))
        return reached | self.after_delete(table) if table in self._versioned else reached

    def below(self, table: Table) -> set[Table]:
        """Where any change of this table may cascade to."""
        return self.after_delete(table) | self.after_update(table)

    def _reached(self, table: Table, updated: frozenset[str] | None) -> set[Table]:
        """Where it cascades to when these columns are updated, or else when rows are deleted."""
        seen: set[tuple[Table, frozenset[str] | None]] = set()
        waiting = [(table, updated)]
        while waiting:
            parent, columns = waiting.pop()
            for key in self._by_parent.get(parent, ()):
                if columns is None:
                    acts = bool(key.on_delete)
                else:
                    acts = bool(key.on_update and columns & key.parent_columns)
                deletes = columns is None and key.on_delete == "CASCADE"
                if acts and (step := (key.child, None if deletes else key.columns)) not in seen:
                    seen.add(step)
                    waiting.append(step)
        return {child for child, _ in seen}

    def _definition(self, session: Session, table: Table) -> list[Token]:
        # Unlike information_schema, this waits for a change that is logged and not yet committed,
        # and tells a table without keys from one that the user may not see.
        try:
            [(_, text, *of_view)] = session.ask(f"SHOW CREATE TABLE {quoted(table)}")
        except pymysql.MySQLError as error:
            if error.args[0] in _DENIED:
                self.hidden.add(table)
            elif error.args[0] in _MISSING:
                _check_spelling(session, table)
            else:
                raise
            return []
        if of_view:
            raise BinlogError(
                f"{table} is a view, and the binlog has no rows of views: name its tables"
            )
        return tokenize(text.decode(errors="replace") if isinstance(text, bytes) else text)

    def _keys_in(self, tokens: list[Token], child: Table) -> Iterator[_ForeignKey]:
        for start, token in enumerate(tokens):
            if token.word != "FOREIGN" or token.depth != 1:
                continue
            rest = iter(tokens[start + 2 :])
            columns = _column_list(rest)
            _, parent = next(rest), next(rest).table(child.database)
            parent_columns = _column_list(rest)
            options = itertools.takewhile(lambda option: option.names, rest)
            rules = dict(_RULE.findall(" ".join(option.word for option in options)))
            if rules:
                parent = self._status.spelling(parent)
                yield _ForeignKey(
                    child, columns, parent, parent_columns, rules.get("DELETE"), rules.get("UPDATE")
                )


def _column_list(tokens: Iterator[Token]) -> frozenset[str]:
    inside = itertools.takewhile(lambda token: token.word != ")", tokens)
    return frozenset(name.lower() for token in inside for name in token.names)


def _check_spelling(session: Session, table: Table) -> None:
    """A table that is missing may be created later, unless its name is only in the wrong case."""
    found = session.ask(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE LOWER(table_schema) = %s AND LOWER(table_name) = %s",
        *table.lower(),
    )
    for other in itertools.starmap(Table, found):
        if other != table and other.lower() == table.lower():
            raise BinlogError(
                f"there is no table {table}, and case matters on this server: name {other}"
            )
