"""Putting other data in a directory that nothing has open, however damaged its files are.

The old files get second names in `displaced-N` first. The log changes by the rename of its
manifest, and the snapshot by its own. The log goes first and names both snapshots, so a crash
between the two leaves a directory that opens with the new data.
"""

import os
import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from russet.kernel.atomic_file import discard, make_private_directory, sync_directory
from russet.kernel.directory import Directory, Entry, User
from russet.kernel.engine import Engine
from russet.persistence import lineage
from russet.persistence.displaced import free_place, keep
from russet.persistence.errors import explained
from russet.persistence.layout import OWN_FILES, Layout
from russet.persistence.lineage import Placed, Witness
from russet.persistence.log_directory import LogDirectory
from russet.persistence.saver import draft_of
from russet.persistence.snapshots import take_snapshot, write_base, write_draft
from russet.platform.files import sync_file


def replant(engine: Engine, path: Path, layout: Layout) -> Path | None:
    """Write an engine's data there, and give the directory that keeps the old files, if any."""
    with explained("restore into", path):
        make_private_directory(path)
        with closing(Directory(path)) as data:
            data.user = User.behind(data / OWN_FILES, data / ".")
            with layout.locked(data):
                return _Replanting(engine, data, layout).run()


class _Replanting:
    def __init__(self, engine: Engine, data: Directory, layout: Layout) -> None:
        self._engine, self._data = engine, data
        self._log: LogDirectory = layout.log_in(data)
        self._snapshot = data / layout.snapshot
        self._name = lineage.new_name()
        in_log = (self._log.place / name for name in self._log.place.names())
        files = (self._snapshot, self._log.single_file, *in_log)
        self._old = [file for file in files if _is_file(file)]
        self._has_log = self._old != [self._snapshot]
        """A server that has done without a log goes on so."""

    def run(self) -> Path | None:
        draft, aux = draft_of(self._snapshot), {"aof-base": 0, lineage.NAME_FIELD: self._name}
        place = free_place(self._data) if self._old else None
        with ExitStack() as unless_committed:
            unless_committed.callback(discard, draft)
            write_draft(take_snapshot(self._engine, aux), draft)
            if place:
                unless_committed.callback(_remove, place)
                self._keep_old_files(place)
            if self._has_log:
                self._replace_log()
            else:
                draft.replace(self._snapshot)
            unless_committed.pop_all()
        with explained("finish the restore, whose data is in place, in", self._data.path):
            if self._has_log:
                sync_directory(self._log.path)
                draft.replace(self._snapshot)
                if self._log.single_file in self._old:
                    self._log.single_file.unlink()
            sync_directory(self._snapshot.parent)
            if self._has_log:
                self._vouch()
        return place.path if place else None

    def _keep_old_files(self, place: Entry) -> None:
        folders = sorted(
            {place / str(file.relative.parent) for file in self._old} | {place}, key=str
        )
        for folder in folders:
            folder.mkdir(0o700)
        for file in self._old:
            keep(file, place / str(file.relative))
        for folder in (*folders, place.parent):
            sync_directory(folder)

    def _replace_log(self) -> None:
        log, names = self._log, [self._name]
        if self._snapshot in self._old:
            names.append(lineage.name_of(self._engine, self._snapshot))
        is_new = not log.place.exists()
        log.adopt(even_if_damaged=True)
        log.create()
        try:
            # Not written over, since what a crash left under this name has a second name by now.
            log.draft_base.unlink(missing_ok=True)
            aux = {"aof-base": 1, **lineage.as_aux(names)}
            write_base(take_snapshot(self._engine, aux), log.draft_base)
            os.close(log.start_afresh(b""))
        except BaseException:
            discard(log.draft_base)
            if is_new:
                _remove(log.place)
            raise

    def _vouch(self) -> None:
        log = self._log
        placed = Placed(self._name, lineage.stamp_of(self._snapshot.stat()))
        # The log is whole without the line, and with any part of it.
        with suppress(OSError), log.last_file.open("a+b") as file:
            file.write(Witness.of(log.chain()[0], self._snapshot, placed).as_line())
            file.flush()
            sync_file(file.fileno())


def _is_file(file: Entry) -> bool:
    return file.path.is_file()


def _remove(folder: Entry) -> None:
    shutil.rmtree(folder.relative, ignore_errors=True, dir_fd=folder.directory.descriptor)
