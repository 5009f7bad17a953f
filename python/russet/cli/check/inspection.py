"""Checking a snapshot, a log or both, and saying what was found. Nothing is written."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from russet._core import CommandError, DamageError
from russet.cli.check.census import Census
from russet.cli.check.subject import Subject
from russet.cli.check.tables import describe
from russet.cli.display import as_count, as_safe
from russet.cli.log_reading import Flaw, Reading, flaw_of, read_log
from russet.cli.progress import progress
from russet.features.scripting.libraries import library_sources
from russet.kernel.directory import Entry
from russet.kernel.engine import Engine
from russet.kernel.info import human_size
from russet.persistence.errors import DataError, explained
from russet.persistence.side_engine import side_engine
from russet.persistence.snapshots import adopt_snapshot, read_snapshot
from russet.persistence.versions import Newer, Versions

_MOST_TRIES = 40
_MOST_TRIES_OF_ONE_LOG = 5
"""A program that has the directory open may change its files while they are read."""


@dataclass(slots=True)
class Findings:
    lines: list[str] = field(default_factory=list)
    contents: list[str] = field(default_factory=list)
    """The census of the data that a start would load."""
    is_damaged: bool = False
    is_unsupported: bool = False
    is_conflict: bool = False
    """The snapshot and the log are each sound, and a start would not choose between them."""
    log_flaw: Flaw | None = None


class Inspection:
    def __init__(self, subject: Subject, separator: bytes, most: int) -> None:
        self._subject, self._separator, self._most = subject, separator, most
        self._found = Findings()

    def run(self) -> Findings:
        """Trouble counts only if the files stood still while it was found."""
        growths = 0
        for _ in range(_MOST_TRIES):
            before, self._found = self._sizes(), Findings()
            self._check()
            if not self._found.is_damaged or (after := self._sizes()) == before:
                break
            growths += after.keys() == before.keys()  # Otherwise a rewrite has replaced them.
            if growths == _MOST_TRIES_OF_ONE_LOG:
                break
        return self._found

    def _sizes(self) -> dict[tuple[str, int], int]:
        """By each file's name and inode."""
        try:
            files = [*self._subject.chain(), *filter(None, [self._subject.snapshot])]
            return {(file.name, file.stat().st_ino): file.stat().st_size for file in files}
        except OSError:
            log = self._subject.log
            return {(name, 0): 0 for name in (log.place.names() if log else ())}

    def _check(self) -> None:
        subject, chain = self._subject, self._find_chain()
        newer, refusal = self._compare(chain)
        if subject.snapshot:
            self._check_snapshot(subject.snapshot, counts=not chain or newer is Newer.SNAPSHOT)
        if chain:
            self._check_log(chain, counts=newer is not Newer.SNAPSHOT)
        if not (self._found.lines or self._found.is_damaged):
            raise FileNotFoundError(f"{subject.data.path} holds no snapshot and no log")
        if newer and not self._found.is_damaged:
            scope = "with `appendonly yes` " * (newer is not Newer.BOTH)
            self._say(f"A start {scope}is refused: {refusal}")
            self._found.is_conflict = newer in (Newer.BOTH, Newer.PUT_BACK)
            self._found.is_damaged = self._found.is_conflict

    def _find_chain(self) -> list[Entry]:
        try:
            chain = self._subject.chain()
        except DataError as error:
            if isinstance(error.__cause__, PermissionError):
                raise
            self._note_damage(f"Damaged: {error}")
            return []
        for file in (missing := [file for file in chain if not file.exists()]):
            self._note_damage(f"{file}: missing, though the manifest lists it")
        return [] if missing else chain

    def _compare(self, chain: list[Entry]) -> tuple[Newer | None, DataError | None]:
        """What a start with the log on would object to, and its error."""
        snapshot, log = self._subject.snapshot, self._subject.log
        if snapshot and log and chain:
            # If this fails, each file's own check gives the cause.
            with side_engine(clock=time.time) as engine, progress("Comparing"), suppress(OSError):
                versions = Versions(engine, snapshot, chain)
                if newer := versions.objection(Newer.LOG):
                    return newer, versions.refusal(newer, snapshot, log.place)
        return None, None

    def _check_snapshot(self, file: Entry, *, counts: bool) -> None:
        with side_engine() as engine:
            try:
                with progress(f"Reading {file}"):
                    loaded = read_snapshot(engine, file, keeps_expired=True)
                adopt_snapshot(engine, loaded)
            except (DataError, CommandError) as error:
                cause = error if isinstance(error, CommandError) else error.__cause__
                if not isinstance(cause, DamageError | CommandError):
                    raise
                self._note_flaw(flaw_of(file, cause, can_cut=False))
                return
            details = [human_size(file.stat().st_size), as_count(loaded.keys_loaded, "key")]
            if (saved_at := loaded.aux.get(b"ctime", b"")).isdigit() and len(saved_at) <= 11:
                details.append(time.strftime("saved %F %T UTC", time.gmtime(int(saved_at))))
            self._say(f"{file}: a sound snapshot ({', '.join(details)})")
            if counts:
                self._take_census(engine)

    def _check_log(self, chain: list[Entry], *, counts: bool) -> None:
        place = chain[0] if len(chain) == 1 else chain[0].parent
        with side_engine() as engine:
            try:
                with progress(f"Reading {place}") as advance, explained("read", place):
                    size = sum(file.stat().st_size for file in chain)
                    reading = read_log(engine, chain, advance)
            except DataError as error:
                if not isinstance(error.__cause__, FileNotFoundError):
                    raise
                self._note_damage(f"Damaged: {error}")
                return
            self._note_failures(reading)
            if flaw := reading.flaw:
                self._found.log_flaw = flaw
                self._note_flaw(flaw)
            else:
                keys = as_count(sum(map(len, engine.databases)), "key")
                files = as_count(len(chain), "file")
                self._say(f"{place}: a sound log ({human_size(size)} in {files}, {keys})")
            if counts and (not flaw or flaw.is_torn):
                self._take_census(engine)

    def _take_census(self, engine: Engine) -> None:
        census = Census(self._separator, self._most, int(time.time() * 1000))
        with progress("Counting keys", "{:,}".format) as advance:
            census.take(engine, advance)
        self._found.contents = list(describe(census, len(library_sources(engine)), self._most))

    def _note_failures(self, reading: Reading) -> None:
        if count := reading.failure_count:
            self._say(f"A start passes over {as_count(count, 'command')} of the log, such as:")
            for failure in reading.failures:
                self._say(f"  {failure}")

    def _note_flaw(self, flaw: Flaw) -> None:
        if flaw.is_damage:
            self._note_damage(f"{flaw.file}: damaged: {flaw.cause}")
        else:
            self._found.is_unsupported = True
            self._say(f"{flaw.file}: cannot be checked: {flaw.cause}")

    def _note_damage(self, line: str) -> None:
        self._found.is_damaged = True
        self._say(line)

    def _say(self, line: str) -> None:
        self._found.lines.append(as_safe(line))
