"""An RDB file as a store in memory that takes no writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import russet
from russet.cli.progress import progress
from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.kernel.engine import Engine, Request
from russet.kernel.hooks import Gate, Stage
from russet.persistence.errors import explained
from russet.persistence.restoring import read_backup
from russet.persistence.side_engine import MOST_DATABASES
from russet.persistence.snapshots import adopt_snapshot

_ALSO_REFUSED = frozenset({"replicaof", "slaveof"})


@contextmanager
def view_snapshot(path: Path) -> Iterator[russet.Store]:
    """Its clock stands at the time of the snapshot, so keys that have expired since are there."""
    taken_at = 0
    with russet.Store(clock=lambda: taken_at, databases=MOST_DATABASES) as store:
        if owner := store._open_backend().owner:
            engine = owner.engine
            with explained("load", path), path.open("rb") as file, progress(f"Reading {path}"):
                loaded = read_backup(engine, file)
                stated = loaded.aux.get(b"ctime", b"")
                taken_at = int(stated) if stated.isdigit() and len(stated) <= 11 else 0
                with engine.working():
                    adopt_snapshot(engine, loaded)
                    refuse_writes(engine)
        yield store


def refuse_writes(engine: Engine) -> None:
    engine.gates.set(Gate(Stage.READ_ONLY, Flag.WRITE | Flag.ADMIN, _refuse), True)


def _refuse(request: Request) -> None:
    if request.flags & Flag.WRITE or request.command.name in _ALSO_REFUSED:
        raise CommandError("READONLY The data is open for reading only.")
