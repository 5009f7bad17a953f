"""What the snapshot and the log say of each other, so that a start can tell which is newer.

Each snapshot has a name. A log names the snapshots whose writes it has: on a line of its own or,
after a rewrite, in its base. A snapshot that is saved while the log is off has the mark of the log
as it was left. Redis and Valkey pass over all of these.
"""

import hashlib
import mmap
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from russet._core import DamageError, LoadedSnapshot
from russet.engine.directory import Entry
from russet.engine.engine import Engine

NAME_FIELD, MARK_FIELD = "russet-name", "russet-left-log"

_HEAD = 4096
_AUX, _LEAST_TAG = 0xFA, 0xF0
_END = b"\xff" + bytes(8)


class Mark(NamedTuple):
    """It tells one state of a log's files from another, wherever they are copied."""

    start: str
    end: str

    @classmethod
    def of(cls, chain: Sequence[Entry]) -> Self:
        with chain[0].open("rb") as first:
            start = _fingerprint(
                chain[0].name, first.read(_HEAD if ".base." in chain[0].name else 0)
            )
        return cls(start, _fingerprint(*map(_ends, chain)))

    def __str__(self) -> str:
        return f"{self.start} {self.end}"


def new_name() -> str:
    return secrets.token_hex(8)


def name_of(engine: Engine, snapshot: Entry) -> str:
    """One that Redis saved is named after its ends, which hold its time and its checksum."""
    given = read_aux(engine, snapshot).get(NAME_FIELD, "")
    return given if given.isalnum() and len(given) == 16 else _fingerprint(_ends(snapshot))


def as_lines(names: Sequence[str]) -> bytes:
    return "".join(f"#SNAPSHOT {name}\r\n" for name in names).encode()


def as_aux(names: Sequence[str]) -> dict[str, str]:
    return {f"russet-snapshot-{number}": name for number, name in enumerate(names)}


def is_named(engine: Engine, name: str, chain: Sequence[Entry]) -> bool:
    if name in read_aux(engine, chain[0]).values():
        return True
    for path in reversed(chain):
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            length = min(size, _HEAD) if ".base." in path.name else size
            if length:
                with mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ) as content:
                    if content.rfind(as_lines([name])) >= 0:
                        return True
    return False


def read_aux(engine: Engine, path: Entry) -> dict[str, str]:
    """The fields at the start of an RDB file, without loading the rest. Other files have none."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
    # They end at the first other tag before which the file would be whole.
    for end in (at for at, byte in enumerate(head) if byte >= _LEAST_TAG and byte != _AUX):
        with suppress(DamageError):
            aux = LoadedSnapshot(engine.keyspace, head[:end] + _END).aux
            return {name.decode("latin-1"): value.decode("latin-1") for name, value in aux.items()}
    return {}


def _ends(path: Entry) -> tuple[int, bytes, bytes]:
    with path.open("rb") as file:
        head, size = file.read(_HEAD), file.seek(0, os.SEEK_END)
        file.seek(max(size - _HEAD, 0))
        return size, head, file.read(_HEAD)


def _fingerprint(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
