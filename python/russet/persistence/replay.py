"""Loading the log, and repairing one that a crash cut short."""

import itertools
import logging
from collections.abc import Callable, Sequence

from russet._core import DamageError, LoadedSnapshot, Origin, find_log_damage, replay_log
from russet.kernel.atomic_file import sync_directory
from russet.kernel.directory import Entry
from russet.kernel.engine import Connection, Engine
from russet.persistence.errors import DataError, explained
from russet.persistence.files import whole_file
from russet.persistence.settings import (
    AOF_LOAD_CORRUPT_TAIL,
    AOF_LOAD_TRUNCATED,
    PROPAGATION_ERROR_BEHAVIOR,
    RDBCHECKSUM,
)
from russet.persistence.snapshots import adopt_snapshot
from russet.platform.files import sync_file

log = logging.getLogger("russet")

_MOST_WARNINGS = 10


def replay(
    engine: Engine, chain: Sequence[Entry], on_annotation: Callable[[bytes], object]
) -> None:
    """Replace the engine's data with that of a log's files, or raise `DataError`."""
    for position, path in enumerate(chain):
        with explained("load", path):
            start = 0 if position else load_base(engine, path)
            later, failures = chain[position + 1 :], _FailedCommands(engine, path)
            stop, damage = _tolerated_damage(engine, path, start, later) or (None, "")
            try:
                end = run_commands(engine, path, start, on_annotation, failures.judge, stop)
            finally:
                failures.sum_up()
            is_whole = end == path.stat().st_size and (end > 0 or path.suffix != ".rdb")
        if not is_whole:
            if not damage:
                _check_repair(engine, path, end, later)
            with explained("repair", path):
                _cut_end(path, end, damage)


def load_base(engine: Engine, path: Entry) -> int:
    """Replace the data with the snapshot that starts a log, if any, and give its size."""
    with path.open("rb") as file:
        # Later commands may yet extend a deadline that has passed by now.
        base = LoadedSnapshot(
            engine.keyspace,
            file,
            keeps_expired=True,
            in_log=True,
            verifies=engine.settings[RDBCHECKSUM],
        )
    adopt_snapshot(engine, base)
    if path.stat().st_size < base.size + int(base.aux.get(b"russet-commands-after", 0)):
        raise DamageError(f"the data ends too soon at offset {path.stat().st_size}")
    return base.size


def run_commands(
    engine: Engine,
    path: Entry,
    start: int,
    on_annotation: Callable[[bytes], object],
    on_failure: Callable[[str], object],
    stop: int | None = None,
) -> int:
    """Give the offset at which the file's last whole unit ends."""
    connection = Connection(engine)
    connection.origin = Origin.REPLAY
    try:
        with path.open("rb") as file:
            return replay_log(connection, file, start, on_annotation, on_failure, stop)
    finally:
        connection.release()


class _FailedCommands:
    """The commands of one file that fail as they would in Redis."""

    def __init__(self, engine: Engine, path: Entry) -> None:
        self._engine, self._path, self._count = engine, path, 0

    def judge(self, failure: str) -> None:
        if self._engine.settings[PROPAGATION_ERROR_BEHAVIOR] == "panic":
            raise DamageError(f"{failure}; `propagation-error-behavior ignore` passes over it")
        self._count += 1
        self._engine.counters["unexpected_error_replies"] += 1
        if self._count <= _MOST_WARNINGS:
            log.warning("Passing over a command in %s, as Redis does: %s", self._path, failure)

    def sum_up(self) -> None:
        if self._count > _MOST_WARNINGS:
            log.warning("Passed over %d commands in %s", self._count, self._path)


def _is_end_of_log(path: Entry, later: Sequence[Entry]) -> bool:
    with explained("load the files after", path):
        is_last = not any(each.stat().st_size for each in later)
    return is_last and not path.name.endswith((".base.rdb", ".base.aof"))


def _tolerated_damage(
    engine: Engine, path: Entry, start: int, later: Sequence[Entry]
) -> tuple[int, str] | None:
    """Where the file's sound part ends and why, if the settings allow the loss of the rest.

    It is sought before any command runs, since a checksum comes after the commands that it covers.
    """
    if not ((most := engine.settings[AOF_LOAD_CORRUPT_TAIL]) and _is_end_of_log(path, later)):
        return None
    with path.open("rb") as file:
        found = find_log_damage(file, start)
    return found if found and path.stat().st_size - found[0] < most else None


def _check_repair(engine: Engine, path: Entry, end: int, later: Sequence[Entry]) -> None:
    problem = f"cannot load {path}: it is cut short at offset {end}"
    if not _is_end_of_log(path, later):
        raise DataError(f"{problem}, which is not the end of the log")
    if not engine.settings[AOF_LOAD_TRUNCATED]:
        raise DataError(f"{problem}; `aof-load-truncated yes` loads what comes before")


def cut(path: Entry, end: int) -> Entry:
    """Move all from an offset on to a new file, and give that."""
    import shutil  # It loads three libraries for compression.

    names = (path.with_name(f"{path.name}.removed-{number}") for number in itertools.count(1))
    side = next(name for name in names if not name.exists())
    with path.open("r+b") as file:
        file.seek(end)
        with whole_file(side) as copy:
            shutil.copyfileobj(file, copy)
        sync_directory(path.parent)
        file.truncate(end)
        sync_file(file.fileno())
    return side


def _cut_end(path: Entry, end: int, damage: str) -> None:
    side = cut(path, end)
    log.warning(
        "%s ended in %s, and was truncated at offset %d. "
        "The %d bytes that were removed are kept in %s",
        path,
        f"damage ({damage})" if damage else "an incomplete command or transaction",
        end,
        side.stat().st_size,
        side,
    )
