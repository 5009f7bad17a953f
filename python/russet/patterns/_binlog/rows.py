"""Table maps and row events. A row is cut into its values, and each is decoded when it is read."""

import contextlib
import enum
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from pymysqlreplication.constants import FIELD_TYPE as TYPE

from russet.patterns._binlog.columns import NUMBERS, STRINGS, Column, charset_of
from russet.patterns._binlog.events import Event, inflate
from russet.patterns._binlog.fields import Fields, UnreadableError
from russet.patterns._binlog.server import Table

# By column number: a value's bytes, None for NULL, or `...` for a JSON value given as its edits.
_Image: TypeAlias = dict[int, Any]

_ENDS_STATEMENT, _NO_FOREIGN_KEY_CHECKS = 1, 2
_USES_PARENT = 2


class Action(enum.Enum):
    INSERT = enum.auto()
    UPDATE = enum.auto()
    DELETE = enum.auto()


class _Format(NamedTuple):
    action: Action
    has_extra: bool
    compressed: bool = False
    partial: bool = False


ROW_EVENTS = {
    first + number: _Format(action, has_extra, compressed)
    for first, has_extra, compressed in [
        (23, False, False),
        (30, True, False),
        (166, False, True),
        (169, True, True),
    ]
    for number, action in enumerate(Action)
} | {39: _Format(Action.UPDATE, has_extra=True, partial=True)}


class _Metadata(enum.IntEnum):
    """The charsets of a group of columns come as a default with exceptions, or else one by one."""

    SIGNS = 1
    STRING_CHARSETS = 2
    NAMES = 4
    SET_LABELS = 5
    ENUM_LABELS = 6
    LABEL_CHARSETS = 10


class Layout:
    """A table's columns, as they were when an event was written."""

    def __init__(self, description: bytes, is_mariadb: bool) -> None:
        fields = Fields(description)
        types, details = fields.sized(), Fields(fields.sized())
        self.columns = [Column.described(kind, details) for kind in types]
        fields.bits(len(types))
        self._is_mariadb, self._metadata = is_mariadb, dict[int, bytes]()
        while fields:
            kind = fields.number(1)
            self._metadata[kind] = fields.sized()
        names = self._part(_Metadata.NAMES)
        if not names:
            raise UnreadableError("binlog_row_metadata was not FULL")
        self.names = [names.sized().decode() for _ in types]
        self._numbers = {name.lower(): number for number, name in enumerate(self.names)}
        signs = self._part(_Metadata.SIGNS).rest()
        for place, column in enumerate(self.of_type(*NUMBERS)):
            column.unsigned = bool(signs[place // 8] << place % 8 & 0x80)
        strings = self.of_type(*STRINGS, *[TYPE.GEOMETRY] * is_mariadb)
        self._read_charsets(_Metadata.STRING_CHARSETS, strings)
        self._read_charsets(_Metadata.LABEL_CHARSETS, self.of_type(TYPE.ENUM, TYPE.SET))
        for part, kind in (_Metadata.ENUM_LABELS, TYPE.ENUM), (_Metadata.SET_LABELS, TYPE.SET):
            labels = self._part(part)
            for column in self.of_type(kind):
                column.labels = [labels.sized() for _ in range(labels.packed())]

    def number_of(self, name: str) -> int | None:
        return self._numbers.get(name.lower())

    def of_type(self, *types: int) -> list[Column]:
        return [column for column in self.columns if column.type in types]

    def _part(self, kind: int) -> Fields:
        return Fields(self._metadata.get(kind, b""))

    def _read_charsets(self, kind: int, columns: list[Column]) -> None:
        if with_default := self._part(kind):
            collations = [with_default.packed()] * len(columns)
            while with_default:
                place = with_default.packed()
                collations[place] = with_default.packed()
        else:
            one_by_one = self._part(kind + 1)
            collations = [one_by_one.packed() for _ in columns]
        for column, collation in zip(columns, collations, strict=True):
            column.charset = charset_of(collation, self._is_mariadb)


_layout = functools.lru_cache(maxsize=256)(Layout)


class TableMap:
    """Comes before a statement's row events, for each table that it may change."""

    def __init__(self, event: Event, is_mariadb: bool) -> None:
        fields = Fields(event.body)
        self.id = fields.number(6)
        # MySQL's mark on a statement that uses a table to which some foreign key refers.
        self.uses_parent, self.origin = bool(fields.number(2) & _USES_PARENT), event.origin
        self.table = Table(*(fields.take(fields.number(1) + 1)[:-1].decode() for _ in range(2)))
        self._description, self._is_mariadb = fields.rest(), is_mariadb

    def layout(self) -> Layout:
        return _layout(self._description, self._is_mariadb)


class Row(Mapping[str, Any]):
    """`lack` says why a column could not be read, even if the reader caught the exception."""

    def __init__(self, layout: Layout, image: _Image) -> None:
        self._layout, self._image = layout, image
        self.lack: str | None = None

    def __getitem__(self, name: str) -> Any:
        number = self._layout.number_of(name) if isinstance(name, str) else None
        if number is None:
            raise NoColumnError(name)
        try:
            data = self._image.get(number, ...)
            if data is ...:
                raise UnreadableError("the writer's session left it out of the log")
            return None if data is None else self._layout.columns[number].value(data)
        except UnreadableError as error:
            self.lack = f"column {name!r} cannot be read: {error}"
            raise

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._layout.number_of(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.names)

    def __len__(self) -> int:
        return len(self._layout.names)

    def __repr__(self) -> str:
        copy, values = Row(self._layout, self._image), {}
        for name in copy:
            with contextlib.suppress(UnreadableError):
                values[name] = copy[name]
        return repr(values)


class NoColumnError(KeyError):
    """The table had no such column when the row changed."""


class RowsEvent:
    def __init__(self, event: Event) -> None:
        self._format, self._fields = ROW_EVENTS[event.kind], Fields(event.body)
        self.action = self._format.action
        self.table_id, flags = self._fields.number(6), self._fields.number(2)
        self.ends_statement = bool(flags & _ENDS_STATEMENT)
        self.may_cascade = self.action != Action.INSERT and not flags & _NO_FOREIGN_KEY_CHECKS

    def read(self, layout: Layout) -> tuple[list[Row], set[str]]:
        """The rows before and after, and in lower case the columns that no update changed."""
        fields = self._fields
        if self._format.has_extra:
            fields.take(fields.number(2) - 2)
        count = fields.packed()
        present = [_numbers_in(fields, count) for _ in range(1 + (self.action == Action.UPDATE))]
        if self._format.compressed:
            fields = Fields(inflate(fields.rest()))
        rows: list[Row] = []
        changed: set[int] = set()
        while not rows or (fields and any(present)):  # A row of defaults alone takes no bytes.
            image = _image(fields, layout, present[0])
            rows.append(Row(layout, image))
            if self.action == Action.UPDATE:
                edited = _edited_json(fields, layout) if self._format.partial else []
                after = _image(fields, layout, present[1])
                for number in after.keys() & edited:
                    if after.pop(number) != b"":  # An empty list of edits changes nothing.
                        after[number] = ...
                changed.update(n for n, data in after.items() if data != image.get(n, ...))
                rows.append(Row(layout, image | after))  # What is left out has not changed.
        return rows, {name.lower() for n, name in enumerate(layout.names) if n not in changed}


def _numbers_in(fields: Fields, count: int) -> list[int]:
    bits = fields.bits(count)
    return [number for number in range(count) if bits >> number & 1]


def _image(fields: Fields, layout: Layout, numbers: list[int]) -> _Image:
    nulls, columns = fields.bits(len(numbers)), layout.columns
    return {
        number: None if nulls >> place & 1 else columns[number].take(fields)
        for place, number in enumerate(numbers)
    }


def _edited_json(fields: Fields, layout: Layout) -> list[int]:
    if not fields.packed() & 1:
        return []
    documents = [n for n, column in enumerate(layout.columns) if column.type == TYPE.JSON]
    return [documents[place] for place in _numbers_in(fields, len(documents))]
