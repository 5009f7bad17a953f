"""Counting an engine's keys and their bytes in memory: by database, type and prefix."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from russet._core import Db, Decoder
from russet.kernel.engine import Connection, Engine
from russet.kernel.progress import OnProgress

_KEYS_A_STEP = 10_000


@dataclass(slots=True)
class Tally:
    keys: int = 0
    size: int = 0


class LargeKey(NamedTuple):
    size: int
    db: int
    name: bytes
    type: str


class Census:
    def __init__(self, separator: bytes, most: int, now: int) -> None:
        """`most` is how many of the largest keys it keeps, and `now` is in milliseconds."""
        self.by_database = defaultdict[int, Tally](Tally)
        self.by_type = defaultdict[str, Tally](Tally)
        self.by_prefix = defaultdict[bytes, Tally](Tally)
        """A prefix ends with the first separator. Keys that have none are under `b""`."""
        self.with_deadline = self.expired = 0
        self._largest: list[LargeKey] = []
        self._separator, self._most, self._now = separator, most, now

    @property
    def largest(self) -> list[LargeKey]:
        return sorted(self._largest, key=lambda key: (-key.size, key.db, key.name))

    def take(self, engine: Engine, advance: OnProgress) -> None:
        done, total = 0, sum(map(len, engine.databases))
        for db in filter(len, engine.databases):
            for keys in _pages(engine, db):
                self._count(db, keys)
                done += len(keys)
                advance(done, total)

    def _count(self, db: Db, keys: list[bytes]) -> None:
        whole, largest = self.by_database[db.index], self._largest
        for key in keys:
            kind, size = db.type_of(key) or "none", db.memory_usage(key) or 0
            start, separator, _ = key.partition(self._separator)
            prefix = start + separator if separator else b""
            for tally in (whole, self.by_type[kind], self.by_prefix[prefix]):
                tally.keys += 1
                tally.size += size
            if (deadline := db.deadline(key)) >= 0:
                self.with_deadline += 1
                self.expired += deadline < self._now
            if len(largest) < self._most:
                heapq.heappush(largest, LargeKey(size, db.index, key, kind))
            elif largest and size > largest[0].size:
                heapq.heapreplace(largest, LargeKey(size, db.index, key, kind))


def _pages(engine: Engine, db: Db) -> Iterator[list[bytes]]:
    reader, decoder, cursor = Connection(engine), Decoder(None, ValueError), None
    while cursor != 0:
        reader.send(db.scan(cursor or 0, _KEYS_A_STEP, b"*", None))
        position, keys = decoder.decode(reader.take_output(), True)
        cursor = int(position)
        yield keys
