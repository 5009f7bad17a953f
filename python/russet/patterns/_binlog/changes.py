"""What the log's events mean for the tables that are followed."""

import struct
from collections.abc import Collection, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from russet.patterns._binlog.events import Event, Kind, PositionLostError, read_events
from russet.patterns._binlog.fields import Fields, UnreadableError
from russet.patterns._binlog.foreign_keys import ForeignKeys
from russet.patterns._binlog.programs import Programs
from russet.patterns._binlog.rows import ROW_EVENTS, Action, Row, RowsEvent, TableMap
from russet.patterns._binlog.server import Position, Server, Status, Table
from russet.patterns._binlog.statements import Definition, Statement, Write, XaStep, read_statement

_GTIDS = {Kind.GTID, Kind.ANONYMOUS_GTID, Kind.TAGGED_GTID, Kind.MARIADB_GTID}
_STATEMENTS = {Kind.QUERY, Kind.COMPRESSED_QUERY, Kind.LOAD_QUERY}
_HAS_COMMIT_ID, _PREPARES_XA = 2, 64


@dataclass(frozen=True)
class Change:
    table: Table
    rows: list[Row]  # Both as they were and as they are.
    may_add: bool


@dataclass(frozen=True)
class Unmapped:
    """Any row of the table may have changed."""

    table: Table
    cause: str
    may_add: bool = True  # Whether there may be rows with new keys.


@dataclass(frozen=True)
class XaBegin:
    """What follows, up to the next position, takes effect only when this transaction commits."""

    xid: str


@dataclass(frozen=True)
class XaEnd:
    xid: str
    committed: bool


News: TypeAlias = Change | Unmapped | XaBegin | XaEnd | Position


class Changes:
    """One reading of the log."""

    def __init__(self, server: Server, status: Status, tables: Collection[Table]) -> None:
        self._server, self._status = server, status
        self._followed: dict[Table, list[Table]] = {}  # By the server's spelling, the caller's.
        for table in tables:
            self._followed.setdefault(status.spelling(table), []).append(table)
        self._foreign_keys = self._read_foreign_keys()
        self._maps: list[TableMap] = []
        self._xid = ""
        self._programs: Programs | None = None
        # The programs are read later than a statement ran, when some that it used may be gone.
        self._programs_read_at = status.end
        self._judged_late: set[Table] = set()

    def read(self, start: Position, reader_id: int, *, follow: bool) -> Generator[News, None, None]:
        """What happened after `start`. While the log is idle, its end comes again and again."""
        if start.server_id != self._status.end.server_id:
            raise PositionLostError(f"that was on server {start.server_id}, not this one")
        at = start
        with self._server.session() as session:
            for event in read_events(session, start, reader_id, follow):
                if event.kind == Kind.HEARTBEAT:
                    yield at
                elif event.kind == Kind.ROTATE:
                    fields = Fields(event.body)
                    offset, file = fields.number(8), fields.rest().decode()
                    if file != at.file:
                        at = Position(at.server_id, file, offset)
                elif event.kind == Kind.FORMAT:
                    if at.begun not in (0, event.time):
                        raise PositionLostError(
                            "it was purged or reset, and that file is a new one"
                        )
                    yield (at := replace(at, begun=event.time))
                else:
                    if event.kind in _GTIDS and event.end:
                        yield replace(at, offset=event.start)
                    try:
                        yield from self._meaning(event, at)
                    except UnreadableError as error:
                        yield from self._unmapped(self._followed, str(error))
                    if event.end > at.offset:
                        at = Position(at.server_id, at.file, event.end, at.begun)
        if not follow:
            yield at

    def _meaning(self, event: Event, at: Position) -> Iterator[News]:
        if event.kind in ROW_EVENTS:
            yield from self._rows(RowsEvent(event))
        elif event.kind == Kind.TABLE_MAP:
            self._maps.append(TableMap(event, self._status.is_mariadb))
        elif event.kind in _GTIDS:
            self._maps.clear()
            if event.kind == Kind.MARIADB_GTID and (xid := _prepared_xid(event)):
                yield XaBegin(xid)
        elif event.kind == Kind.XA_PREPARE:
            if event.body[0]:  # XA COMMIT ... ONE PHASE.
                yield XaEnd(self._xid, committed=True)
        elif event.kind in _STATEMENTS:
            for statement in read_statement(event, self._status.is_mariadb):
                yield from self._statement(statement, at)
        elif event.kind == Kind.INCIDENT:
            yield from self._unmapped(self._followed, "the server reports a gap in its log")
        elif not event.ignorable and event.kind != Kind.TRANSACTION_PAYLOAD:
            raise UnreadableError(f"an event has the unknown type {event.kind}")

    def _rows(self, event: RowsEvent) -> Iterator[News]:
        source = next((each for each in self._maps if each.id == event.table_id), None)
        if source is None:
            raise UnreadableError("rows come without the name of their table")
        table, keys = self._status.spelling(source.table), self._foreign_keys
        cascades = event.may_cascade and keys.is_parent(table)
        deletes, unchanged = event.action == Action.DELETE, set[str]()
        if table in self._followed or (cascades and not deletes):
            try:
                rows, unchanged = event.read(source.layout())
            except UnreadableError as error:
                yield from self._unmapped([table], f"its rows cannot be read: {error}")
            else:
                yield from (
                    Change(name, rows, not deletes) for name in self._followed.get(table, ())
                )
        if cascades:
            reached = keys.after_delete(table) if deletes else keys.after_update(table, unchanged)
            yield from self._unmapped(reached, f"a foreign key cascades from {table}", not deletes)
        if event.may_cascade:
            for hidden in keys.hidden:
                if self._may_reach(source, event.action, hidden):
                    yield from self._unmapped(
                        {hidden, *keys.below(hidden)},
                        f"a foreign key may cascade from {table}; to rule that out, the user needs "
                        f"the REFERENCES privilege on {hidden}",
                        not deletes,
                    )
        if event.ends_statement:
            self._maps.clear()

    def _may_reach(self, source: TableMap, action: Action, hidden: Table) -> bool:
        """For a table whose foreign keys are not known."""
        spelling = self._status.spelling
        if spelling(source.table) == hidden and action == Action.UPDATE:
            return False  # InnoDB refuses an update that would cascade into its own table.
        if self._status.is_mariadb:  # It maps the tables that a cascade may change, too.
            return any(each is not source and spelling(each.table) == hidden for each in self._maps)
        if source.origin == self._status.end.server_id:  # A replica drops the mark.
            return source.uses_parent
        return source.table.database != "mysql"

    def _statement(self, statement: Statement, at: Position) -> Iterator[News]:
        match statement:
            case XaStep("START", xid):
                self._xid = xid
                yield XaBegin(xid)
            case XaStep("COMMIT" | "ROLLBACK" as verb, xid):
                yield XaEnd(xid, committed=verb == "COMMIT")
            case Write():
                yield from self._write(statement, at)
            case Definition():
                yield from self._definition(statement, at)

    def _write(self, write: Write, at: Position) -> Iterator[News]:
        if write.targets and all(target.database == "mysql" for target in write.targets):
            return  # Such as a hosted server's heartbeats. System tables have no triggers.
        if write.verb == "CREATE TABLE":
            self._foreign_keys = self._read_foreign_keys()
        if self._programs is None:
            with self._server.session() as session:
                self._programs = Programs(session)
                self._programs_read_at = session.status().end
        cause = f"{write.verb} was logged as a statement"
        if not self._programs.all_seen:
            yield from self._unmapped(
                self._followed,
                f"{cause}; to tell which tables it changed, the user needs the SELECT, SHOW VIEW "
                "and TRIGGER privileges on *.*",
            )
            return
        targets = set(map(self._status.spelling, write.targets))
        for table in self._foreign_keys.tables:
            if table in targets or self._programs.lead(write, table):
                yield from self._unmapped({table, *self._foreign_keys.below(table)}, cause)
        if at.precedes(self._programs_read_at):
            self._judged_late |= targets

    def _definition(self, definition: Definition, at: Position) -> Iterator[News]:
        keys, spelling = self._foreign_keys, self._status.spelling
        changed = set(map(spelling, definition.tables))
        if definition.database is not None:
            dropped = spelling(Table(definition.database, "")).database
            changed = {
                table for table in keys.tables | self._judged_late if table.database == dropped
            }
        cause = f"{definition.verb} logs no rows"
        yield from self._unmapped(
            changed, cause, not definition.verb.startswith(("TRUNCATE", "DROP"))
        )
        if definition.unlinks:  # Earlier events were judged without the keys that this removed.
            for table in changed:
                yield from self._unmapped(
                    keys.below(table), f"{cause}, and {table} cascades into it"
                )
        if not at.precedes(self._programs_read_at):
            self._judged_late.clear()
        elif self._judged_late and (
            definition.drops_program or (definition.unlinks and changed & self._judged_late)
        ):
            cause = f"a write was logged as a statement, and {definition.verb} hides what it did"
            yield from self._unmapped(self._followed, cause)
        self._programs = None
        concerned = changed | set(map(spelling, definition.mentions))
        if definition.changes_privileges or concerned & keys.tables:
            self._foreign_keys = self._read_foreign_keys()

    def _unmapped(
        self, tables: Iterable[Table], cause: str, may_add: bool = True
    ) -> Iterator[Unmapped]:
        for table in tables:
            yield from (Unmapped(name, cause, may_add) for name in self._followed.get(table, ()))

    def _read_foreign_keys(self) -> ForeignKeys:
        with self._server.session() as session:
            return ForeignKeys(session, self._status, self._followed)


def _prepared_xid(gtid: Event) -> str | None:
    """MariaDB's form of XA START, in the words of its XA COMMIT."""
    fields = Fields(gtid.body[12:])
    flags = fields.number(1)
    if not flags & _PREPARES_XA:
        return None
    fields.take(8 if flags & _HAS_COMMIT_ID else 0)
    format_id, first, second = struct.unpack("<iBB", fields.take(6))
    return f"x'{fields.take(first).hex()}',x'{fields.take(second).hex()}',{format_id}"
