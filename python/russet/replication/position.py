"""A place in a stream, as it is saved with the data so that a restart needs no full sync."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from russet.declare.replies import raw, text
from russet.kernel.engine import Engine
from russet.persistence.data import Persistence
from russet.replication.history import History

_AUX_NAMES = ("repl-id", "repl-offset", "repl-stream-db")
_WRITTEN = re.compile(rb"([0-9a-f]{40}) ([0-9]{1,18}) ([0-9]{1,9})")
_ANNOTATION = b"REPL "


class Position(NamedTuple):
    id: str
    offset: int
    db: int

    @classmethod
    def of(cls, history: History) -> Self:
        return cls(history.id, history.offset, history.db)

    @classmethod
    def parse(cls, written: bytes) -> Self | None:
        found = _WRITTEN.fullmatch(written)
        return cls(text(found[1]), int(found[2]), int(found[3])) if found else None

    @classmethod
    def from_aux(cls, aux: Mapping[bytes, bytes]) -> Self | None:
        return cls.parse(b" ".join(aux.get(raw(name), b"") for name in _AUX_NAMES))

    def as_aux(self) -> dict[str, object]:
        return dict(zip(_AUX_NAMES, self, strict=True))


class LoggedPosition:
    """The log's counterpart of a snapshot's fields: a line that is written at a clean stop."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._position: Position | None = None
        self._changes = -1

    def write(self, position: Position) -> None:
        if self._engine.has_withheld_writes:  # The log's data is not the stream's at any position.
            return
        if writer := self._engine.part(Persistence).log.writer:
            writer.annotate(b"#%b%b\r\n" % (_ANNOTATION, raw(" ".join(map(str, position)))))

    def read_annotation(self, line: bytes) -> None:
        if line.startswith(_ANNOTATION):
            self._position = Position.parse(line.removeprefix(_ANNOTATION))
            self._changes = self._engine.keyspace.dirty

    def found(self) -> Position | None:
        """Once the log is loaded: the position, unless writes came after it."""
        return self._position if self._changes == self._engine.keyspace.dirty else None
