"""Loading a log as a start would, but with no repair, to find where it stops being sound."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from russet._core import CommandError, DamageError
from russet.kernel.absent_commands import is_absent
from russet.kernel.directory import Entry
from russet.kernel.engine import Engine
from russet.kernel.progress import OnProgress, ignore_progress
from russet.persistence.errors import is_unsupported
from russet.persistence.replay import load_base, run_commands

_MOST_FAILURES = 3


@dataclass(frozen=True, slots=True)
class Flaw:
    file: Entry
    cause: str
    offset: int | None = None
    """All before it is sound. It is `None` where no cut would help."""
    is_torn: bool = False
    """The log only ends too soon, as after a crash."""
    is_damage: bool = True
    """If not, the file may be sound, and holds something that russet lacks."""


@dataclass(slots=True)
class Reading:
    flaw: Flaw | None = None
    failures: list[str] = field(default_factory=list)
    """The first few commands that fail, which a start passes over."""
    failure_count: int = 0

    def note_failure(self, failure: str) -> None:
        self.failure_count += 1
        if self.failure_count <= _MOST_FAILURES:
            self.failures.append(failure)


def read_log(
    engine: Engine, chain: Sequence[Entry], advance: OnProgress = ignore_progress
) -> Reading:
    reading, sizes = Reading(), [file.stat().st_size for file in chain]
    for position, file in enumerate(chain):
        advance(sum(sizes[:position]), sum(sizes))
        is_base = file.name.endswith((".base.rdb", ".base.aof"))
        try:
            start = 0 if position else load_base(engine, file)
        except (DamageError, CommandError) as error:
            reading.flaw = flaw_of(file, error, can_cut=False)
            break
        try:
            end = run_commands(engine, file, start, lambda line: None, reading.note_failure)
        except DamageError as error:
            reading.flaw = flaw_of(file, error, can_cut=not is_base)
            break
        # The size is that from before the reading, so a writer's latest bytes are not held to it.
        if end < sizes[position] or (not end and file.suffix == ".rdb"):
            is_torn = not (is_base or any(sizes[position + 1 :]))
            cause = f"it is cut short at offset {end}"
            reading.flaw = Flaw(file, cause, None if is_base else end, is_torn)
            break
    return reading


def flaw_of(file: Entry, error: Exception, *, can_cut: bool) -> Flaw:
    cause = str(error).removeprefix("ERR ")
    command = re.match(r"the command (\S+) fails", cause)
    if is_unsupported(error) or (command and is_absent(command[1].lower())):
        return Flaw(file, cause, is_damage=False)
    found = re.search(r"at offset (\d+)$", cause)
    return Flaw(file, cause, int(found[1]) if found and can_cut else None)
