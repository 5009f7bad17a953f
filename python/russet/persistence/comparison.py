"""Comparing the data of a snapshot with that of a log, each in an engine of its own.

Their clock stands at zero, so that nothing expires on one side before it does on the other.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from russet._core import Db, Decoder, Reply
from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.features.scripting.libraries import library_sources
from russet.kernel.directory import Entry
from russet.kernel.engine import Connection, Engine
from russet.kernel.hooks import Observer
from russet.persistence.errors import explained
from russet.persistence.replay import load_base, run_commands
from russet.persistence.side_engine import settings_like
from russet.persistence.snapshots import adopt_snapshot, read_snapshot

_REACH_EVERY_KEY = frozenset({"flushall", "flushdb", "swapdb", "eval", "evalsha"})
_DEADLINE_SLACK = 1000
"""In milliseconds. Redis 6 reads its clock once for a key, and again for the log."""
_LEAST_PATIENCE, _PATIENCE_A_KEY = 5_000_000, 20
"""How many elements a search may look at."""


class Comparison:
    def __init__(self, like: Engine) -> None:
        self.has_passed: bool | None = False
        """Whether the log, on its way, held just the snapshot's data; `None` if the search for
        that moment was given up."""
        self.began_empty = False
        self._now, self._clock = like.microseconds() // 1000, 0.0
        self._saved = Engine(settings_like(like), like.catalog, clock=lambda: self._clock)
        self._logged = Engine(settings_like(like), like.catalog, clock=lambda: self._clock)
        self._reader, self._decoder = Connection(self._logged), Decoder(None, ValueError)
        self._used: set[int] = set()
        self._different: set[bytes] = set()
        self._unsure: set[bytes] = set()
        """A key that is in neither set is the same on both sides, in every database."""
        self._patience = _LEAST_PATIENCE
        self._observer = Observer(Flag.ANY, self._notice)

    def load_snapshot(self, path: Entry) -> None:
        with explained("load", path), self._saved.working():
            adopt_snapshot(self._saved, read_snapshot(self._saved, path, keeps_expired=True))

    def load_log(self, chain: Sequence[Entry], *, searches: bool) -> None:
        """No file is repaired. If it `searches`, `has_passed` is set."""
        engine, first = self._logged, chain[0]
        with engine.working():
            with explained("load", first):
                start = load_base(engine, first)
            files = [(first, start), *((path, 0) for path in chain[1:])]
            if ".base." in first.name:  # Halfway through a base is no moment in the data's life.
                self._run(*files.pop(0))
            self.began_empty = not any(map(len, engine.databases))
            if searches:
                self._begin_search()
            for file in files:
                self._run(*file)

    def ends_the_same(self) -> bool:
        """Whether they hold the same, but for what has expired by now."""
        self._clock = self._now / 1000
        with self._saved.working(), self._logged.working():
            for engine in (self._saved, self._logged):
                while not engine.keyspace.sweep_expired(1.0):
                    pass
            return self._have_same_functions() and not any(map(self._differs, self._all_keys()))

    def count_keys(self) -> tuple[int, int]:
        """Of the snapshot, and of the log."""
        return sum(map(len, self._saved.databases)), sum(map(len, self._logged.databases))

    def close(self) -> None:
        for engine in (self._saved, self._logged):
            with engine.working():
                engine.keyspace.flush(None, False)
            engine.close()

    def _run(self, path: Entry, start: int) -> None:
        with explained("load", path):
            run_commands(self._logged, path, start, lambda line: None, lambda failure: None)

    def _begin_search(self) -> None:
        self._unsure = set(self._all_keys())
        self._patience += _PATIENCE_A_KEY * len(self._unsure)
        self._logged.observers.set(self._observer, True)
        self._search()

    def _notice(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        keys: Iterable[bytes] = command.key_names(argv)
        if command.name in _REACH_EVERY_KEY:
            keys = set(self._all_keys()) | self._different
            self._patience -= len(keys)
        elif command.name in ("move", "copy"):
            self._note_databases()
        self._used.add(connection.db.index)
        self._different.difference_update(keys)
        self._unsure.update(keys)
        self._patience += _PATIENCE_A_KEY
        self._search()

    def _search(self) -> None:
        """One key that differs is enough, until a command touches it."""
        while self._unsure and not self._different:
            if self._differs(key := self._unsure.pop()):
                self._different.add(key)
        self.has_passed = not self._different and self._have_same_functions()
        if self._patience < 0 and not self.has_passed:
            self.has_passed = None
        if self.has_passed is not False:
            self._logged.observers.set(self._observer, False)

    def _differs(self, key: bytes) -> bool:
        pairs = ((self._saved.databases[at], self._logged.databases[at]) for at in self._used)
        return not all(self._is_same(key, *pair) for pair in pairs)

    def _is_same(self, key: bytes, saved: Db, logged: Db) -> bool:
        first, second = self._outline(saved, key), self._outline(logged, key)
        if not first or first != second:
            return first == second
        _, _, steps = first
        self._patience -= steps
        is_as_late = abs(saved.deadline(key) - logged.deadline(key)) <= _DEADLINE_SLACK
        has_deadlines_alike = (saved.deadline(key) < 0) == (logged.deadline(key) < 0)
        return (
            is_as_late
            and has_deadlines_alike
            and saved.full_digest_of(key) == logged.full_digest_of(key)
        )

    def _outline(self, db: Db, key: bytes) -> tuple[str, int, int] | None:
        """A key's type, length and cost to read, unless it is missing or has expired by now."""
        kind, measures = db.type_of(key), db.measure(key)
        if kind is None or measures is None or 0 <= db.deadline(key) <= self._now:
            return None
        return kind, *measures

    def _have_same_functions(self) -> bool:
        return set(library_sources(self._saved)) == set(library_sources(self._logged))

    def _all_keys(self) -> Iterable[bytes]:
        self._note_databases()
        databases = [db for db in (*self._saved.databases, *self._logged.databases) if len(db)]
        return itertools.chain.from_iterable(self._decode(db.keys(b"*")) for db in databases)

    def _note_databases(self) -> None:
        databases = (*self._saved.databases, *self._logged.databases)
        self._used |= {db.index for db in databases if len(db)}

    def _decode(self, reply: Reply) -> Any:
        self._reader.send(reply)
        return self._decoder.decode(self._reader.take_output(), True)
