"""`russet restore`."""

import argparse
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from russet.cli.display import as_count, as_safe
from russet.cli.endings import ending
from russet.cli.layout_options import add_layout_options, layout_of, refuse_other_names
from russet.cli.progress import progress
from russet.cli.target import visit_store
from russet.kernel.directory import Directory
from russet.kernel.engine import Engine
from russet.kernel.keyspace_settings import DATABASES
from russet.persistence.displaced import free_place
from russet.persistence.errors import DataError, explained
from russet.persistence.layout import Layout
from russet.persistence.replanting import replant
from russet.persistence.restoring import UnsyncedRestoreError, read_backup
from russet.persistence.side_engine import side_engine
from russet.persistence.snapshots import adopt_snapshot
from russet.store import backups
from russet.store.occupancy import has_users
from russet.store.targets import directory_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Replace a directory's data with an RDB file's, and keep what was there."
    parser.add_argument("file", metavar="FILE", help="an RDB file")
    parser.add_argument(
        "directory", metavar="DIRECTORY", help="a store's, open or not, or a stopped server's"
    )
    parser.add_argument("-y", "--yes", action="store_true", help="replace data without asking")
    add_layout_options(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    with ending("restore"):
        directory, layout = _directory(options.directory), layout_of(options)
        with _loaded(options.file) as engine:
            keys = as_count(sum(map(len, engine.databases)), "key")
            needed = max((db.index + 1 for db in engine.databases if len(db)), default=0)
            if not has_users(directory):
                source = Path(options.file).expanduser()
                refuse_other_names(directory, layout, options, source=source)
            if not options.yes and (layout.has_data(directory) or has_users(directory)):
                _ask(f"Replace all the data in {directory} with the {keys} of {options.file}?")
            if not (is_open := has_users(directory)):
                with progress(f"Writing {directory}"):
                    kept = replant(engine, directory, layout)
        if is_open:
            kept = _into_open_store(options.file, directory, layout)
        print(f"Restored {keys} into {as_safe(directory)}")
        if needed > DATABASES.default and not is_open:
            print(f"To open it, set `databases` to {needed} or more")
        if kept:
            print(f"What it held before is kept in {as_safe(kept)}")


def _directory(word: str) -> Path:
    try:
        directory = directory_of(word)
    except TypeError:
        directory = None
    if directory is None:
        raise ValueError(f"{word} is not a directory: for a server, stop it and give its `dir`")
    if directory.exists() and not directory.is_dir():
        raise ValueError(f"{word} is not a directory: give the file first, and then the directory")
    return directory


@contextmanager
def _loaded(name: str) -> Iterator[Engine]:
    with side_engine(clock=time.time) as engine:
        with (
            backups.open_backup(name) as file,
            progress(f"Reading {name}"),
            explained("restore", Path(name)),
        ):
            adopt_snapshot(engine, read_backup(engine, file))
        yield engine


def _ask(question: str) -> None:
    if not sys.stdin.isatty():
        raise PermissionError("the directory holds data: add --yes to replace it")
    print(f"{as_safe(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise PermissionError("nothing was changed")


def _into_open_store(name: str, directory: Path, layout: Layout) -> Path:
    with visit_store(directory) as store, closing(Directory(directory)) as data:
        with explained("write to", directory):
            (place := free_place(data)).mkdir(0o700)
        is_needed = False
        try:
            with progress("Keeping the present data") as advance:
                backups.back_up(store._open_backend, place.path / layout.snapshot, advance)
            is_needed = True
            with progress(f"Restoring {name}") as advance:
                backups.restore(store._open_backend, name, advance)
        except BaseException as error:
            is_refusal = isinstance(error, DataError) and not isinstance(
                error, UnsyncedRestoreError
            )
            if is_refusal or not is_needed:
                shutil.rmtree(place.path, ignore_errors=True)
            raise
    return place.path
