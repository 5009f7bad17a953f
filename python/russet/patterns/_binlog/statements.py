"""What a statement in the log may have changed. One that is not known counts as a write."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from russet.patterns._binlog.columns import charset_of, decode_text
from russet.patterns._binlog.events import Event, Kind, inflate
from russet.patterns._binlog.fields import Fields
from russet.patterns._binlog.server import Table
from russet.patterns._binlog.sql import Token, tokenize

_SQL_MODE, _CHARSETS, _CATALOG = 1, 4, 6
_VARIABLE_SIZES = {0: 4, _SQL_MODE: 8, 3: 4, _CHARSETS: 6}
_XA = re.compile(r"XA (START|END|COMMIT|ROLLBACK) (X'\w*',X'\w*',-?\d+)")

_CHANGE_NO_ROWS = {"BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "FLUSH", "OPTIMIZE"}
_PRIVILEGES = {"GRANT", "REVOKE", "SET"}
_DEFINITIONS = {"CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "REPAIR"}
_TABLE, _DATABASE = {"TABLE", "TABLES"}, {"DATABASE", "SCHEMA"}
_PROGRAMS = {"TRIGGER", "VIEW", "FUNCTION", "PROCEDURE", "PACKAGE"}
_SUBJECTS = _TABLE | _DATABASE | _PROGRAMS | {"INDEX", "EVENT", "USER", "ROLE", "SEQUENCE"}
_WRITE_MODIFIERS = {"LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO", "FROM"}
_RENAMES = {("RENAME", "TO"), ("RENAME", "AS")}
_ONLY_INDEXES = re.compile(
    r"(ADD (UNIQUE|FULLTEXT|SPATIAL|INDEX|KEY)|(DROP|RENAME|ALTER) (INDEX|KEY)"
    r"|(ENABLE|DISABLE) KEYS|ALGORITHM|LOCK)(?![\w$])"
)


@dataclass(frozen=True)
class XaStep:
    verb: str
    xid: str


@dataclass(frozen=True)
class Write:
    """A change of rows that was logged as its statement."""

    verb: str
    targets: set[Table]
    mentions: set[Table]


@dataclass(frozen=True)
class Definition:
    verb: str
    mentions: set[Table] = field(default_factory=set)
    tables: set[Table] = field(default_factory=set)  # Whose rows may differ now.
    database: str | None = None  # One that was dropped.
    unlinks: bool = False  # Whether foreign keys or triggers of those tables may be gone.
    drops_program: bool = False
    changes_privileges: bool = False


Statement: TypeAlias = XaStep | Write | Definition


def read_statement(event: Event, is_mariadb: bool) -> Iterator[Statement]:
    """Each way to read it in which it matters."""
    fields = Fields(event.body)
    fields.take(8)
    database_size = fields.number(1)
    fields.take(2)
    variables_size = fields.number(2)
    fields.take(13 if event.kind == Kind.LOAD_QUERY else 0)
    variables = _session_variables(Fields(fields.take(variables_size)))
    database = fields.take(database_size + 1)[:-1].decode()
    data = inflate(fields.rest()) if event.kind == Kind.COMPRESSED_QUERY else fields.rest()
    if data == b"BEGIN":
        return
    for text in _decodings(data, charset_of(variables.get(_CHARSETS, 0) & 0xFFFF, is_mariadb)):
        if statement := _classify(text, database, variables.get(_SQL_MODE, 0)):
            yield statement


def _decodings(data: bytes, charset: str) -> set[str]:
    """Some statements that the server writes itself are UTF-8, though marked as the client's."""
    text = decode_text(data, charset, "replace")
    texts = {text.decode(errors="replace") if isinstance(text, bytes) else text}
    with contextlib.suppress(UnicodeDecodeError):
        texts.add(data.decode())
    return texts


def _classify(text: str, database: str, sql_mode: int) -> Statement | None:
    if step := _XA.match(text):
        return XaStep(step[1], step[2].lower())
    tokens = tokenize(text, sql_mode)
    while [token.word for token in tokens[:2]] == ["SET", "STATEMENT"]:
        tokens = tokens[len(_before(tokens, "FOR")) + 1 :]
    if tokens and tokens[0].word == "ANALYZE":  # MariaDB's runs the statement that follows.
        tokens = [] if _TABLE & {token.word for token in tokens[:3]} else tokens[1:]
    if not tokens or (verb := tokens[0].word) in _CHANGE_NO_ROWS:
        return None
    if verb in _PRIVILEGES:
        return Definition(verb, changes_privileges=True)
    if verb in _DEFINITIONS:
        return _definition(verb, tokens[1:], database)
    targets = [token for token in tokens[1:] if token.word not in _WRITE_MODIFIERS]
    if verb in ("INSERT", "REPLACE"):
        targets = targets[:1]
    elif verb in ("UPDATE", "DELETE"):
        targets = _before(targets, "SET" if verb == "UPDATE" else "WHERE")
    tables = {token.table(database) for token in targets if token.names}
    return Write(verb, tables, _readings(tokens, database))


def _definition(verb: str, tokens: list[Token], database: str) -> Write | Definition:
    if verb == "TRUNCATE" and tokens[0].word != "TABLE":
        tokens = [Token("TABLE", (), 0), *tokens]
    modifiers = [token.word for token in _before(tokens, *_SUBJECTS)]
    subject, *rest = tokens[len(modifiers) :] or tokens
    if rest and rest[0].word == "IF":
        rest = rest[len(_before(rest, "EXISTS")) + 1 :]
    words, mentions = {token.word for token in rest}, _readings(rest, database)
    replaces = verb != "CREATE" or "REPLACE" in modifiers
    name = f"{verb} {subject.word}"
    if subject.word in _DATABASE and replaces and verb != "ALTER":
        return Definition(name, database=rest[0].names[0], unlinks=True)
    if subject.word not in _TABLE:
        return Definition(name, mentions, drops_program=replaces and subject.word in _PROGRAMS)
    if verb == "ALTER":
        tables = _altered(rest, "IGNORE" in modifiers)
    elif verb in ("CREATE", "TRUNCATE"):
        tables = rest[:1]
    else:
        tables = [token for token in rest if token.names and token.word != "TO"]
    named = set() if "TEMPORARY" in modifiers else {token.table(database) for token in tables}
    if verb == "CREATE" and (words & {"SELECT", "TABLE"} or _before(rest, "VALUES") != rest):
        return Write(name, named, mentions)
    unlinks = verb in ("CREATE", "DROP", "RENAME") or bool(
        "RENAME" in words or ("DROP" in words and words & {"FOREIGN", "CONSTRAINT"})
    )
    return Definition(name, mentions, named if replaces else set(), unlinks=unlinks)


def _altered(tokens: list[Token], drops_duplicates: bool) -> list[Token]:
    """The table, its new name, and one that swaps rows with a partition. Indexes change no row."""
    table, *rest = [token for token in tokens if not token.depth]
    clauses = " ".join(token.word or "_" for token in rest).split(" , ")
    if not drops_duplicates and all(map(_ONLY_INDEXES.match, clauses)):
        return []
    others = [
        token
        for first, second, token in zip([table, *rest], rest, rest[1:], strict=False)
        if second.word in ("TABLE", "RENAME") or (first.word, second.word) in _RENAMES
    ]
    return [table, *(token for token in others if token.names)]


def _before(tokens: list[Token], *words: str) -> list[Token]:
    """Up to the first of these words that is outside all parentheses."""
    return list(itertools.takewhile(lambda token: token.depth or token.word not in words, tokens))


def _readings(tokens: list[Token], database: str) -> set[Table]:
    return {table for token in tokens for table in token.readings(database)}


def _session_variables(fields: Fields) -> dict[int, int]:
    """The first few, which both servers write in the same way."""
    variables = {}
    while fields:
        code = fields.number(1)
        if code == _CATALOG:
            fields.sized()
        elif code in _VARIABLE_SIZES:
            variables[code] = fields.number(_VARIABLE_SIZES[code])
        else:
            break
    return variables
