"""Serving a directory that nothing has open, without knowing the settings of its program.

A tool that only reads gets a copy in memory, and writes no file. One that may write opens the
directory with the kind of persistence that its latest data has.
"""

import argparse
import fcntl
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import russet
from russet.assembly.standard import standard_catalog
from russet.cli.layout_options import layout_of, refuse_other_names
from russet.cli.log_reading import read_log
from russet.cli.progress import progress
from russet.cli.snapshot_view import refuse_writes
from russet.kernel.directory import Directory, Entry, User
from russet.kernel.engine import Engine
from russet.kernel.keyspace_settings import DATABASES
from russet.persistence.data import Persistence
from russet.persistence.errors import DataError, DataInUseError, explained
from russet.persistence.layout import OWN_FILES, Layout, has_peer
from russet.persistence.side_engine import MOST_DATABASES, side_engine
from russet.persistence.snapshots import adopt_snapshot, read_snapshot
from russet.persistence.versions import Newer, Versions
from russet.store.owner import Owner
from russet.store.socket_paths import MemorySocket

T = TypeVar("T")

_TOO_FEW_DATABASES = ("`databases`", "DB index is out of range")


@contextmanager
def view_directory(path: Path, options: argparse.Namespace) -> Iterator[russet.Store]:
    """A store in memory with the directory's data, which takes no writes."""
    layout = _checked_layout(path, options)
    with russet.Store(databases=MOST_DATABASES) as store:
        if owner := store._open_backend().owner:
            engine = owner.engine
            with closing(Directory(path)) as data, progress(f"Reading {path}"), engine.working():
                _load(engine, data, layout)
                is_empty = not any(map(len, engine.databases))
                refuse_writes(engine)
            if is_empty:
                refuse_other_names(path, layout, options, is_empty=True)
        yield store


@contextmanager
def serve_directory(path: Path, options: argparse.Namespace) -> Iterator[str]:
    """Open it for writing, and give the path of a socket."""
    layout = _checked_layout(path, options)
    with closing(Directory(path)) as data, side_engine() as engine:
        has_log = bool(_latest_log(engine, data, layout))
    names = {
        "dbfilename": layout.snapshot,
        "appenddirname": layout.log,
        "appendfilename": layout.stem,
    }
    with ExitStack() as stack:
        serve = _as_store if has_log else _without_log
        yield _with_enough_databases(
            lambda count: stack.enter_context(serve(path, names | {"databases": str(count)}))
        )


def _checked_layout(path: Path, options: argparse.Namespace) -> Layout:
    layout = layout_of(options)
    if _has_server(path, layout):
        raise DataInUseError(
            f"{path} is in use by a server, whose files may lag behind its data: "
            "give the server's URL, or stop it"
        )
    refuse_other_names(path, layout, options)
    if not (layout.has_data(path) or (path / OWN_FILES).exists()):
        raise FileNotFoundError(f"there is no store in {path}")
    return layout


def _has_server(path: Path, layout: Layout) -> bool:
    log = (path / layout.log).resolve()
    locks = (path / f".{layout.snapshot}.lock", log.with_name(f".{log.name}-{layout.stem}.lock"))
    for lock in locks:
        with suppress(OSError), lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return has_peer(path)


def _latest_log(engine: Engine, data: Directory, layout: Layout) -> list[Entry]:
    """The log's files, unless the snapshot has later data. It raises where a start would stop."""
    log, snapshot = layout.log_in(data), data / layout.snapshot
    with explained("read", data.path):
        chain = log.chain()
        if chain == [log.single_file] and not log.single_file.stat().st_size:
            return []
        if not (chain and snapshot.exists()):
            return chain
        versions = Versions(engine, snapshot, chain)
        newer = versions.objection(Newer.LOG)
    if newer and newer is not Newer.SNAPSHOT:
        raise versions.refusal(newer, snapshot, log.place)
    return [] if newer else chain


def _load(engine: Engine, data: Directory, layout: Layout) -> None:
    if chain := _latest_log(engine, data, layout):
        with explained("load", chain[0].parent):
            flaw = read_log(engine, chain).flaw
        if flaw and not flaw.is_torn:
            raise DataError(f"cannot load {flaw.file}: {flaw.cause}")
    elif (snapshot := data / layout.snapshot).exists(follow_symlinks=False):
        with explained("load", snapshot):
            adopt_snapshot(engine, read_snapshot(engine, snapshot, keeps_expired=False))


def _with_enough_databases(attempt: Callable[[int], T]) -> T:
    """Few, since the directory's own program could not load a write to one that it lacks."""
    count = DATABASES.default
    while True:
        try:
            return attempt(count)
        except DataError as error:
            if count >= MOST_DATABASES or not any(
                each in str(error) for each in _TOO_FEW_DATABASES
            ):
                raise
            count *= 2


@contextmanager
def _as_store(path: Path, settings: dict[str, str]) -> Iterator[str]:
    with russet.Store._opened(path, settings, is_visit=True, is_newest=False) as store:
        yield store.socket_path


@contextmanager
def _without_log(path: Path, settings: dict[str, str]) -> Iterator[str]:
    """It is not shared, since an application that joined would lose the log that it counts on."""
    texts = settings | {"port": "0", "dir": str(path.absolute())}
    owner = Owner(standard_catalog().parse(texts), None)
    persistence, socket = owner.engine.part(Persistence), MemorySocket()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):  # They unwind, so that the data is saved.
            former = signal.signal(number, lambda number, frame: sys.exit(128 + number))
            stack.callback(signal.signal, number, former)
        stack.callback(
            lambda: owner.close(save=persistence.is_open and persistence.saver.unsaved_changes > 0)
        )
        with closing(Directory(path)) as data:
            data.user = User.behind(data / OWN_FILES, data / ".")
            persistence.open(directory=data, embedded=True)
        owner.listen(socket)
        yield str(socket.path)
