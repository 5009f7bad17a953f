"""Replacing a running engine's data with that of an RDB file, all or nothing.

Clients are served from the old data while a job writes the new as a draft of the log's base or,
with no log, of the snapshot. Then, with the engine held, one rename commits the draft and the keys
change places. The job stands where a rewrite or a save would, so none runs beside it, and whatever
stops one of those stops it.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from russet._core import DamageError, Keyspace, LoadedSnapshot, Snapshot
from russet.kernel.atomic_file import discard, sync_directory
from russet.kernel.directory import Entry
from russet.kernel.engine import Engine
from russet.persistence import lineage
from russet.persistence.data import Persistence
from russet.persistence.errors import DataError, explained
from russet.persistence.jobs import Job
from russet.persistence.side_engine import settings_like, side_engine
from russet.persistence.snapshots import adopt_snapshot, take_snapshot, write_base, write_draft

log = logging.getLogger("russet")


class InterruptedRestoreError(DataError):
    """Nothing has changed, and another try may succeed."""


class UnsyncedRestoreError(DataError):
    """The data has been replaced, but the disk has not confirmed it."""


def read_backup(engine: Engine, content: BinaryIO | bytes) -> LoadedSnapshot:
    """Load it on the side. Its checksum counts whatever `rdbchecksum` says."""
    loaded = LoadedSnapshot(engine.keyspace, content)
    if isinstance(content, bytes):
        follower = content[loaded.size : loaded.size + 1]
    else:
        content.seek(loaded.size)
        follower = content.read(1)
    if follower in (b"*", b"#"):
        raise DamageError("commands follow its snapshot, so it is part of an append-only log")
    return loaded


class Restoration:
    """All but the job's own work needs the engine held.

    `check` raises if it may not go on. `on_end` gets the error, if any, once `has_replaced` is set.
    """

    def __init__(
        self,
        engine: Engine,
        content: BinaryIO | bytes,
        check: Callable[[], object],
        on_end: Callable[[Exception | None], object],
    ) -> None:
        self.has_replaced = False
        self._engine, self._content = engine, content
        self._check, self._on_end = check, on_end
        self._persistence = engine.part(Persistence)
        self._log, self._saver = self._persistence.log, self._persistence.saver
        self._settings = settings_like(engine, "rdb-key-save-delay")
        self._now = engine.microseconds() / 1e6
        self._has_log = self._log.writer is not None
        self._draft: Entry | None = None
        self._aux: dict[str, object] = {}
        self._loaded: LoadedSnapshot | None = None
        nothing = Snapshot(Keyspace(1, 0), [], [], compresses=False, has_checksum=True, key_delay=0)
        self.job = Job(engine, nothing, self._prepare, self._end)

    def start(self) -> None:
        self._check()
        if self._has_log:
            self._log.check_files()
            if self._log.obstacle:
                raise DataError(self._log.obstacle)
            self._log.cancel()
            self._aux = {"aof-base": 1, **lineage.as_aux([])}
            self._draft, self._log.job = self._log.directory.draft_base, self.job
        elif self._persistence.is_open:
            self._saver.cancel()
            self._saver.claim()
            self._aux = self._saver.own_fields(lineage.new_name())
            self._draft, self._saver.job = self._saver.draft, self.job
        self.job.start()

    def _prepare(self) -> None:
        """The file is loaded twice, so that memory never holds two copies of its data."""
        if self._draft:
            with side_engine(self._settings, lambda: self._now) as side:
                adopt_snapshot(side, read_backup(side, self._content))
                snapshot = self.job.snapshot = take_snapshot(side, self._aux)
            if self.job.is_cancelled:
                return
            with explained("write", self._draft):
                (write_base if self._has_log else write_draft)(snapshot, self._draft)
        if not self.job.is_cancelled:
            self._loaded = read_backup(self._engine, self._content)

    def _end(self, job: Job) -> None:
        for owner in (self._log, self._saver):
            if owner.job is job:
                owner.job = None
        try:
            is_as_before = self._has_log == (self._log.writer is not None)
            if job.is_cancelled or self._engine.is_nested or not is_as_before:
                raise InterruptedRestoreError("other work on the files stopped it")
            if not self._loaded:
                raise job.error or DataError("the file was not loaded")
            self._check()
            self._commit(self._loaded)
        except Exception as error:
            if self._draft and not self.has_replaced:
                discard(self._draft)
            self._on_end(error)
        else:
            self._on_end(None)
        finally:
            self._loaded = None

    def _commit(self, loaded: LoadedSnapshot) -> None:
        if self._draft:
            with explained("write to", self._draft.parent):
                if self._has_log:
                    self._log.install_draft()
                else:
                    self._saver.install_draft()
        adopt_snapshot(self._engine, loaded)
        self.has_replaced = True
        self._log.restarts += 1  # A keeper that follows the old data must begin again.
        self._engine.keyspace.count_change()
        log.info("Restored %d keys", loaded.keys_loaded)
        if not self._draft:
            return
        self._saver.cancel()
        try:
            sync_directory(self._draft.parent)
        except OSError as error:
            self._log.restart()
            cause = f"the data is replaced, but a power cut may undo that: {error.strerror}"
            raise UnsyncedRestoreError(cause) from error
        with suppress(OSError):  # It then stays, and is still guarded.
            self._saver.move_stranger_aside()
