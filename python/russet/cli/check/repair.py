"""Cutting a log back to its last sound command or transaction."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from russet.cli.check.losses import describe_losses
from russet.cli.display import as_count, as_safe
from russet.cli.log_reading import read_log
from russet.cli.progress import progress
from russet.kernel.directory import Directory, Entry
from russet.persistence.displaced import copy_file
from russet.persistence.errors import DataError, explained
from russet.persistence.replay import cut
from russet.persistence.side_engine import side_engine


def repair(chain: Sequence[Entry], file: Entry, offset: int) -> Iterator[str]:
    """Remove all from the damage on, and say what that was. The caller holds the locks."""
    with progress(f"Repairing {file}"), explained("repair", file):
        ends = {file: _last_sound_end(file, offset)}
        ends |= {later: 0 for later in chain[chain.index(file) + 1 :] if later.stat().st_size}
        # From the last backwards, so that a crash never leaves writes after a gap.
        removed = {each: cut(each, end) for each, end in reversed(ends.items())}
    for each, end in ends.items():
        size = as_count(removed[each].stat().st_size, "byte")
        yield f"Cut {as_safe(each)} at offset {end}; the {size} after it are kept in"
        yield f"  {as_safe(removed[each])}"
    yield from describe_losses([removed[each] for each in ends])


def _last_sound_end(file: Entry, offset: int) -> int:
    """The damage may lie within a transaction, so the cut is tried on a copy first."""
    with (
        tempfile.TemporaryDirectory(prefix="temp-russet-", dir=file.parent.path) as scratch,
        closing(Directory(Path(scratch))) as place,
    ):
        copy_file(file, trial := place / "trial.aof")
        while True:
            os.truncate(trial.path, offset)
            with side_engine() as engine:
                flaw = read_log(engine, [trial]).flaw
            if flaw is None:
                return offset
            if flaw.offset is None or flaw.offset >= offset:
                raise DataError(f"cannot repair {file}: {flaw.cause}")
            offset = flaw.offset
