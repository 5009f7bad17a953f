"""Finding data in a directory under other names than a tool was given.

A copy or a backup may lie beside the real files, so nothing is chosen here. A file counts if the
named ones are missing, or if it may hold later data than they do.
"""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from russet._core import parse_int
from russet.declare.settings import Settings
from russet.kernel.directory import Directory, Entry
from russet.kernel.engine import Engine
from russet.persistence import lineage
from russet.persistence.layout import Layout
from russet.persistence.lineage import Mark
from russet.persistence.side_engine import side_engine

_OF_A_LOG = re.compile(r"(.+)\.[0-9]+\.(?:base\.(?:rdb|aof)|incr\.aof)")
_SET_ASIDE = re.compile(r"temp-.*|displaced-[0-9]+(\.rdb)?|.*\.removed-[0-9]+")
_STARTS_OF_A_SNAPSHOT = (b"REDIS0", b"VALKEY0")
_STARTS_OF_A_LOG = (b"*2\r\n$6\r\nSELECT\r\n", b"#TS:")


def other_layouts(path: Path, layout: Layout, *, is_empty: bool = False) -> list[Layout]:
    """Each differs in its snapshot or in its log. If the named data `is_empty`, age is no test."""
    if not path.is_dir():
        return []
    with closing(Directory(path)) as data, side_engine(Settings({})) as engine:
        survey = _Survey(engine, data, layout, is_empty)
        return list(dict.fromkeys(survey.run()))


class _Survey:
    def __init__(self, engine: Engine, data: Directory, layout: Layout, is_empty: bool) -> None:
        self._engine, self._data, self._layout, self._is_empty = engine, data, layout, is_empty
        self._snapshot = data / layout.snapshot
        self._has_log = layout.log_in(data).exists()
        self._chain = self._chain_of(layout)

    def run(self) -> Iterator[Layout]:
        for name in (self._data / ".").names():
            if not _SET_ASIDE.fullmatch(name):
                with suppress(FileNotFoundError, PermissionError):  # Such as lost+found.
                    yield from self._layouts_at(self._data / name)

    def _layouts_at(self, entry: Entry) -> Iterator[Layout]:
        layout, logs = self._layout, []
        if entry.path.is_dir():
            matches = filter(None, map(_OF_A_LOG.fullmatch, entry.names()))
            logs = [replace(layout, log=entry.name, stem=found[1]) for found in matches]
        elif entry.path.is_file() and entry.name not in (layout.snapshot, layout.stem):
            with entry.open("rb") as file:
                start = file.read(32)
            is_rdb = start.startswith(_STARTS_OF_A_SNAPSHOT)
            if start.startswith(_STARTS_OF_A_LOG) or (is_rdb and entry.suffix == ".aof"):
                logs = [replace(layout, stem=entry.name)]
            elif is_rdb and self._snapshot_counts(entry):
                yield replace(layout, snapshot=entry.name)
        yield from (other for other in logs if other != layout and self._log_counts(other))

    def _log_counts(self, other: Layout) -> bool:
        if not self._has_log:
            return True
        if not (self._chain and (chain := self._chain_of(other))):
            return False
        is_later = chain[-1].stat().st_mtime_ns > self._chain[-1].stat().st_mtime_ns
        return (is_later or self._is_empty) and Mark.of(chain) != Mark.of(self._chain)

    def _snapshot_counts(self, file: Entry) -> bool:
        engine, has_snapshot = self._engine, self._snapshot.exists()
        if not (has_snapshot or self._has_log):
            return True
        aux = lineage.read_aux(engine, file)
        is_backup = "russet-ver" in aux and lineage.NAME_FIELD not in aux
        if is_backup or self._is_empty:
            return not is_backup and not self._is_known(file)
        if has_snapshot and _saved_at(aux) < _saved_at(lineage.read_aux(engine, self._snapshot)):
            return False
        if self._chain and "russet-ver" in aux:  # It says so if it was saved with the log off.
            return aux.get(lineage.MARK_FIELD, "").startswith(Mark.of(self._chain).start)
        if self._chain and _saved_at(aux) <= self._chain[-1].stat().st_mtime:
            return False
        return not self._is_known(file)

    def _is_known(self, file: Entry) -> bool:
        """Whether the named files have its writes."""
        name = lineage.name_of(self._engine, file)
        if self._chain and lineage.is_named(self._engine, name, self._chain):
            return True
        return self._snapshot.exists() and name == lineage.name_of(self._engine, self._snapshot)

    def _chain_of(self, layout: Layout) -> list[Entry]:
        with suppress(OSError):
            return [file for file in layout.log_in(self._data).chain() if file.exists()]
        return []


def _saved_at(aux: dict[str, str]) -> int:
    return parse_int(aux.get("ctime", "").encode("latin-1")) or 0
