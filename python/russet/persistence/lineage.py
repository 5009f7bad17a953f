"""What the snapshot and the log say of each other, so that a start can tell which is newer.

Each snapshot has a name. A log names the snapshots whose writes it has: on a line of its own or,
after a rewrite, in its base. A snapshot that is saved while the log is off has the mark of the log
as it was left. Once a snapshot is in place, the log also says that this is the one that lies beside
it, so that another which is put there by hand shows. Redis and Valkey pass over all of these.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from russet._core import DamageError, LoadedSnapshot
from russet.kernel.directory import Entry, map_for_reading
from russet.kernel.engine import Engine
from russet.platform.files import inode_generation

NAME_FIELD, MARK_FIELD = "russet-name", "russet-left-log"

_KEEPS_NAMES = "russet-names-snapshots"
_FIRST_CHECKSUM = b"#CRC 0 00000000\r\n"
_HEAD = 4096
_AUX, _LEAST_TAG = 0xFA, 0xF0
_END = b"\xff" + bytes(8)
_LAST_CHECKSUM = re.compile(rb"#CRC \d+ [0-9a-f]{8}\r\n\0*\Z")
_TICKS = (*(10**power for power in range(2, 10)), 2 * 10**9)
"""In nanoseconds: to what an archive may round a modification time."""


class Mark(NamedTuple):
    """It tells one state of a log's files from another, wherever they are copied."""

    start: str
    end: str

    @classmethod
    def of(cls, chain: Sequence[Entry]) -> Self:
        return cls(_start(chain[0]), _fingerprint(*map(_ends, chain)))

    def __str__(self) -> str:
        return f"{self.start} {self.end}"


class Placed(NamedTuple):
    """A snapshot's file, as its writer left it or found it."""

    name: str
    stamp: str
    """It changes when the file is written or replaced, even by a copy of itself."""

    @property
    def modified_at(self) -> int:
        """In nanoseconds, or 0 if the stamp does not say."""
        time = self.stamp.partition(".")[2]
        return int(time) if time.isdecimal() else 0


class Witness(NamedTuple):
    """A log's word on which snapshot lies beside it."""

    subject: str
    """It stands for the log's base and the snapshot's file name, wherever they are copied."""
    log_stamp: str
    """Three parts, which tell the log's first file from a copy: one that chmod and chown change
    too, one that they leave, and the inode's generation. Older logs have the first alone."""
    snapshot: Placed

    @classmethod
    def of(cls, first: Entry, path: Entry, snapshot: Placed) -> Self:
        """For the log that starts with the file `first`."""
        found = first.stat()
        subject = _fingerprint(_start(first), path.name)
        times = (found.st_ctime_ns, found.st_mtime_ns)
        parts = (*(_fingerprint(found.st_ino, time) for time in times), _generation(first))
        return cls(subject, ".".join(parts), snapshot)

    def is_belied_by(self, now: Self) -> bool:
        """Whether the snapshot has been replaced. In a copy of the log, only its name can tell."""
        was, found = self.snapshot, now.snapshot
        if was.name != found.name:
            return True
        (status, *lasting), (status_now, *lasting_now) = (
            each.log_stamp.split(".") for each in (self, now)
        )
        is_same_inode = lasting == lasting_now
        if status == status_now or (is_same_inode and lasting[-1]):
            return was.stamp.partition(".")[0] != found.stamp.partition(".")[0]
        # With no generation, it may be a copy that has kept its times and reused the inode number.
        shift = abs(found.modified_at - was.modified_at)
        is_rounded = any(shift < tick and not found.modified_at % tick for tick in _TICKS)
        return is_same_inode and shift > 0 and not is_rounded

    def as_line(self) -> bytes:
        return as_lines([" ".join((self.subject, self.log_stamp, *self.snapshot))])


def stamp_of(found: os.stat_result) -> str:
    return f"{_fingerprint(found.st_ino, found.st_mtime_ns, found.st_size)}.{found.st_mtime_ns}"


def content_of(snapshot: Entry) -> str:
    """It stands for the bytes: the ends hold the snapshot's name, its time and its checksum."""
    return _fingerprint(_ends(snapshot))


def new_name() -> str:
    return os.urandom(8).hex()


def name_of(engine: Engine, snapshot: Entry) -> str:
    """One that Redis saved is named after its ends, which hold its time and its checksum."""
    given = read_aux(engine, snapshot).get(NAME_FIELD, "")
    return given if given.isalnum() and len(given) == 16 else content_of(snapshot)


def as_lines(names: Sequence[str]) -> bytes:
    return "".join(f"#SNAPSHOT {name}\r\n" for name in names).encode()


def as_aux(names: Sequence[str]) -> dict[str, str]:
    numbered = {f"russet-snapshot-{number}": name for number, name in enumerate(names)}
    return {_KEEPS_NAMES: "yes", **numbered}


def is_named(engine: Engine, name: str, chain: Sequence[Entry]) -> bool:
    return name in read_aux(engine, chain[0]).values() or bool(_last(as_lines([name]), chain))


def keeps_names(engine: Engine, chain: Sequence[Entry]) -> bool:
    """Whether its writer would have named any snapshot that it found or saved."""
    with chain[0].open("rb") as first, chain[-1].open("rb") as last:
        has_checksums = _FIRST_CHECKSUM in first.read(_HEAD) + last.read(_HEAD)
    if has_checksums or _KEEPS_NAMES in read_aux(engine, chain[0]):
        return True
    # In a log that Redis began, russet's lines may start anywhere.
    return any(_last(line, chain) for line in (_FIRST_CHECKSUM, b"\n#SNAPSHOT "))


def has_own_end(chain: Sequence[Entry]) -> bool:
    """Whether russet's checksum ends the log, so that no other server has appended since."""
    tails = (tail for size, _, tail in map(_ends, reversed(chain)) if size)
    return bool(_LAST_CHECKSUM.search(next(tails, b"")))


def latest_witness(like: Witness, chain: Sequence[Entry]) -> Witness | None:
    """The log's last word on the same subject, unless a save of this snapshot began after it."""
    found = _last(as_lines([f"{like.subject} "])[:-2], chain)
    if not found or len(words := found.line.decode("latin-1").split()) != 5:
        return None
    witness = Witness(words[1], words[2], Placed(words[3], words[4]))
    if witness.snapshot.name != like.snapshot.name:
        begun = _last(as_lines([like.snapshot.name]), chain)
        if begun and begun > found:
            return None
    return witness


class _Line(NamedTuple):
    file_number: int
    offset: int
    line: bytes


def _last(start: bytes, chain: Sequence[Entry]) -> _Line | None:
    """The log's last line that starts so."""
    for number, path in reversed(list(enumerate(chain))):
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            length = min(size, _HEAD) if ".base." in path.name else size
            if length:
                with map_for_reading(file, length) as content:
                    offset = content.rfind(start)
                    line, is_whole, _ = content[offset : offset + _HEAD].partition(b"\n")
                if offset >= 0:
                    return _Line(number, offset, line if is_whole else b"")
    return None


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


def _start(first: Entry) -> str:
    with first.open("rb") as file:
        return _fingerprint(first.name, file.read(_HEAD if ".base." in first.name else 0))


def _generation(path: Entry) -> str:
    with suppress(OSError), path.open("rb") as file:
        return inode_generation(file.fileno())
    return ""


def _ends(path: Entry) -> tuple[int, bytes, bytes]:
    with path.open("rb") as file:
        head, size = file.read(_HEAD), file.seek(0, os.SEEK_END)
        file.seek(max(size - _HEAD, 0))
        return size, head, file.read(_HEAD)


def _fingerprint(*parts: object) -> str:
    import hashlib  # It loads OpenSSL, which takes several megabytes.

    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
