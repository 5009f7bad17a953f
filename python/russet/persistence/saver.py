"""The snapshot file: when it is saved, and what happens if it cannot be."""

import itertools
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress

from russet._core import Snapshot, monotonic
from russet.engine.atomic_file import discard, sync_directory
from russet.engine.directory import Directory, Entry
from russet.engine.engine import Engine
from russet.persistence import lineage
from russet.persistence.errors import DataError, DataInUseError, explained
from russet.persistence.files import whole_file
from russet.persistence.jobs import Job, Track
from russet.persistence.locks import WriterLock
from russet.persistence.log import AppendOnlyLog
from russet.persistence.refusal import WriteRefusal
from russet.persistence.settings import (
    DBFILENAME,
    RDB_SAVE_INCREMENTAL_FSYNC,
    SAVE,
    STOP_WRITES_ON_BGSAVE_ERROR,
)
from russet.persistence.snapshots import take_snapshot

log = logging.getLogger("russet")

_LONGEST_PAUSE = 5.0
_MISCONF = (
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to "
    "disk. Commands that may modify the data set are disabled, because this instance is configured "
    "to report errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error "
    "option). Please check the Redis logs for details about the RDB error."
)


class Saver:
    directory: Directory
    """Set when the data is opened."""

    def __init__(self, engine: Engine, append_only: AppendOnlyLog) -> None:
        self.job: Job | None = None
        self.track = Track()
        self.is_scheduled = False
        self.last_save_time = engine.microseconds() // 1_000_000
        self.aux_fields: Callable[[], Mapping[str, object]] = dict
        """What else each file should say, such as where it stands in a master's stream."""
        self.keeps_lock = False
        """Whether the file stays locked even with no `save` rules."""
        self._engine, self._log = engine, append_only
        self._saved_at = monotonic()
        self._saved_dirty = 0
        self._lock: WriterLock | None = None
        self._refusal = WriteRefusal(engine)

    @property
    def path(self) -> Entry:
        return self.directory / self._engine.settings[DBFILENAME]

    @property
    def has_file(self) -> bool:
        is_named = bool(self._engine.settings[DBFILENAME])
        return is_named and self.path.exists(follow_symlinks=False)

    def find_name(self) -> str | None:
        """That of the snapshot on disk, if there is one that can be read."""
        with suppress(OSError):
            if self.has_file:
                return lineage.name_of(self._engine, self.path)
        return None

    @property
    def unsaved_changes(self) -> int:
        return self._engine.keyspace.dirty - self._saved_dirty

    def forget_changes(self, but: int = 0) -> None:
        self._saved_dirty = self._engine.keyspace.dirty - but

    def configure(self) -> None:
        """Follow the settings. A directory that cannot be written is left for a save to report."""
        if self.keeps_lock or self._engine.settings[SAVE]:
            try:
                self._claim()
            except DataError as error:
                if self.keeps_lock or isinstance(error, DataInUseError):
                    raise
                log.warning("Snapshots will fail: %s", error)
        self._update()

    def remove_leftovers(self) -> None:
        if _temporary(self.path).exists():
            with suppress(DataError):  # It may be the work of another process, under way.
                self._claim()
                discard(_temporary(self.path))
            self._update()

    def save(self, *, has_aux_fields: bool = True) -> None:
        """Save now, or raise `DataError`."""
        self.cancel()
        job = self._prepare(self.aux_fields() if has_aux_fields else {})
        job.run()
        if job.error:
            raise job.error

    def save_aside(self) -> Entry:
        """Save now, to a file that is nobody's yet, or raise `DataError`."""
        paths = (self.directory / f"displaced-{number}.rdb" for number in itertools.count(1))
        with explained("save in", self.directory.path):
            path = next(path for path in paths if not path.exists(follow_symlinks=False))
        _write(take_snapshot(self._engine, {"aof-base": 0}), path, syncs=False)
        return path

    def start(self) -> None:
        """Begin to save in the background."""
        self._prepare(self.aux_fields()).start()

    def tick(self) -> None:
        if not self.job and (self.is_scheduled or self._is_due()):
            self.start()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def close(self) -> None:
        self.cancel()
        self._release()

    def disown(self) -> None:
        for inherited in (self.job, self._lock):
            if inherited:
                inherited.disown()
        self.job = self._lock = None

    def _is_due(self) -> bool:
        rules = self._engine.settings[SAVE]
        if self.track.failures:
            return bool(rules) and self.track.may_try(_LONGEST_PAUSE)
        waited, changes = monotonic() - self._saved_at, self.unsaved_changes
        return any(waited >= seconds and changes >= least for seconds, least in rules)

    def _prepare(self, aux_fields: Mapping[str, object]) -> Job:
        engine, path, dirty = self._engine, self.path, self._engine.keyspace.dirty
        name = lineage.new_name()
        fields = {**aux_fields, "aof-base": 0, lineage.NAME_FIELD: name}
        if self._log.left_at and not self._log.writer:
            fields[lineage.MARK_FIELD] = self._log.left_at
        snapshot = take_snapshot(engine, fields)
        sync_log = self._log.name_snapshot(name, beside=self.find_name())
        syncs = engine.settings[RDB_SAVE_INCREMENTAL_FSYNC]
        try:
            self._claim()
            obstacle = None
        except DataError as error:
            obstacle = error

        def write() -> None:
            if obstacle:
                raise obstacle
            with explained("sync the log before saving", path):
                sync_log()  # A power cut must not leave the snapshot ahead of the log.
            _write(snapshot, path, syncs=syncs)

        self.is_scheduled = False
        self.track.started += 1
        self.job = Job(engine, snapshot, write, lambda job: self._note_end(job, dirty))
        return self.job

    def _note_end(self, job: Job, dirty: int) -> None:
        self.job = None
        if not job.error:
            log.info("Saved %d keys to %s", job.snapshot.keys, self.path)
            self.track.note_success(job)
            self.last_save_time = self._engine.microseconds() // 1_000_000
            self._saved_at, self._saved_dirty = monotonic(), dirty
        elif not job.is_cancelled:
            log.error("The snapshot failed: %s", job.error)
            self.track.note_failure()
        self._update()

    def _update(self) -> None:
        settings = self._engine.settings
        refuses = self.track.failures and settings[SAVE] and settings[STOP_WRITES_ON_BGSAVE_ERROR]
        self._refusal.set(_MISCONF if refuses else None)
        if not (self.job or self.keeps_lock or settings[SAVE]):
            self._release()

    def _claim(self) -> None:
        if not self._engine.settings[DBFILENAME]:
            raise DataError("a snapshot needs a name, and dbfilename is empty")
        if self._lock and self._lock.data == self.path:
            self._lock.renew()
            return
        lock = WriterLock(self.path, 'another `dir` or `dbfilename`, or `save ""`')
        self.close()
        self._lock = lock

    def _release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None


def _write(snapshot: Snapshot, path: Entry, *, syncs: bool) -> None:
    temporary = _temporary(path)
    with explained("save", path):
        with whole_file(temporary) as file:
            snapshot.write(file, syncs=syncs)
        try:
            temporary.replace(path)
        finally:
            discard(temporary)
        sync_directory(path.parent)


def _temporary(path: Entry) -> Entry:
    return path.parent / f"temp-russet-{path.name}"
