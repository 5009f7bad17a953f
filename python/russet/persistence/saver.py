"""The snapshot file: when it is saved, and what happens if it cannot be.

A *stranger* is a file that has taken its place, such as a backup that was put back by hand. No save
replaces one, so the next start finds it. A file with the same bytes is no stranger.
"""

import logging
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress

from russet._core import Snapshot, monotonic
from russet.kernel.atomic_file import discard, sync_directory
from russet.kernel.directory import Directory, Entry
from russet.kernel.engine import Engine
from russet.persistence import lineage
from russet.persistence.displaced import free_place, keep
from russet.persistence.errors import DataError, DataInUseError, explained
from russet.persistence.jobs import Job, Track
from russet.persistence.lineage import Placed, Witness
from russet.persistence.locks import WriterLock
from russet.persistence.log import AppendOnlyLog
from russet.persistence.refusal import WriteRefusal
from russet.persistence.settings import (
    DBFILENAME,
    RDB_SAVE_INCREMENTAL_FSYNC,
    SAVE,
    STOP_WRITES_ON_BGSAVE_ERROR,
)
from russet.persistence.snapshots import take_snapshot, write_draft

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
        self.placed: Placed | None = None
        """The file that this engine found at its start, or has saved since."""
        self._placed_at: Entry | None = None
        self._placed_content = ""
        self._vouched: object = None
        self._has_warned = False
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

    @property
    def draft(self) -> Entry:
        return draft_of(self.path)

    def adopt_file(self) -> None:
        """Count the file that is there now as this engine's to replace."""
        self.placed, self._placed_at, self._placed_content = None, self.path, ""
        with suppress(OSError):
            if self.has_file:
                self.placed = Placed("", lineage.stamp_of(self.path.stat()))
                self.placed = self.placed._replace(name=lineage.name_of(self._engine, self.path))
                self._placed_content = lineage.content_of(self.path)

    def find_stranger(self) -> DataError | None:
        """The error for a save, if there is one. Any thread may ask."""
        path, found = self.path, None
        with suppress(OSError):
            found = path.find()
        if not (found and stat.S_ISREG(found.st_mode) and found.st_size):
            return None
        if self.placed and self.placed.stamp == lineage.stamp_of(found):
            return None
        with suppress(OSError):
            if self.placed and self._placed_content == lineage.content_of(path):
                return None
        return DataError(
            f"{path} was put there by something else, and is not saved over: move it away to "
            "keep the present data, or load it with `russet restore`"
        )

    def move_stranger_aside(self) -> None:
        if self.find_stranger():
            self.path.replace(self._place_for_stranger())

    def vouch(self) -> None:
        """Have the log say which snapshot lies beside it, unless it does."""
        writer, placed = self._log.writer, self.placed
        if not (writer and writer.is_listed and placed and placed.name) or writer.refusal:
            return
        directory = self._log.directory
        chain = directory.manifest.chain
        if not self.job and self._vouched != (news := (chain[0], placed)):
            with suppress(OSError):  # The log's own checks look after its files.
                witness = Witness.of(directory.path / chain[0].name, self.path, placed)
                if self._vouched or witness != lineage.latest_witness(witness, directory.chain()):
                    writer.annotate(witness.as_line())
                self._vouched = news

    def own_fields(self, name: str) -> dict[str, object]:
        """What a snapshot says of itself and of the log."""
        fields: dict[str, object] = {"aof-base": 0, lineage.NAME_FIELD: name}
        writer = self._log.writer
        if self._log.left_at and not (writer and writer.is_listed):
            fields[lineage.MARK_FIELD] = self._log.left_at
        return fields

    def install_draft(self) -> None:
        """Make a draft of other data the snapshot, or raise `OSError` and change nothing."""
        if self.find_stranger():
            keep(self.path, self._place_for_stranger())
        self.draft.replace(self.path)
        self.adopt_file()
        self._log.snapshots = [self.placed.name] if self.placed else []
        self.track.failures = 0
        self._update()

    @property
    def unsaved_changes(self) -> int:
        return self._engine.keyspace.dirty - self._saved_dirty

    def forget_changes(self, but: int = 0) -> None:
        self._saved_dirty = self._engine.keyspace.dirty - but

    def configure(self) -> None:
        """Follow the settings. A directory that cannot be written is left for a save to report."""
        if self._placed_at not in (None, self.path):
            self.cancel()
            self.adopt_file()
        if self.keeps_lock or self._engine.settings[SAVE]:
            try:
                self.claim()
            except DataError as error:
                if self.keeps_lock or isinstance(error, DataInUseError):
                    raise
                log.warning("Snapshots will fail: %s", error)
        self._update()

    def remove_leftovers(self) -> None:
        if draft_of(self.path).exists():
            with suppress(DataError):  # It may be the work of another process, under way.
                self.claim()
                discard(draft_of(self.path))
            self._update()

    def save(self, *, has_aux_fields: bool = True) -> None:
        """Save now, or raise `DataError`."""
        self.cancel()
        self._log.yield_to_a_save()
        job = self._prepare(self.aux_fields() if has_aux_fields else {})
        job.run()
        if job.error:
            raise job.error

    def save_for_shutdown(self) -> None:
        """Beside a stranger, data that no log holds goes to a file of its own."""
        if not (stranger := self.find_stranger()):
            self.save()
        elif self._log.writer:
            self._warn(stranger)
        else:
            aside = self.save_aside()
            log.warning("The data is saved in %s, because another file is at %s", aside, self.path)

    def save_aside(self) -> Entry:
        """Save now, to a file that is nobody's yet, or raise `DataError`."""
        with explained("save in", self.directory.path):
            path = free_place(self.directory, ".rdb")
        snapshot = take_snapshot(self._engine, {"aof-base": 0})
        _write(snapshot, path, lambda draft: draft.replace(path), syncs=False)
        return path

    def start(self) -> None:
        """Begin to save in the background."""
        self._prepare(self.aux_fields()).start()

    def tick(self) -> None:
        self.vouch()
        if self.job or not (self.is_scheduled or self._is_due()):
            return
        if self._log.writer and (stranger := self.find_stranger()):
            self._warn(stranger)  # The log has the data, so nothing is at stake.
        else:
            self.start()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def close(self) -> None:
        self.cancel()
        self.vouch()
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
        snapshot = take_snapshot(engine, {**aux_fields, **self.own_fields(name)})
        sync_log = self._log.name_snapshot(name, beside=self.placed.name if self.placed else None)
        syncs = engine.settings[RDB_SAVE_INCREMENTAL_FSYNC]
        try:
            self.claim()
            obstacle = self.find_stranger()
        except DataError as error:
            obstacle = error

        def replace(draft: Entry) -> None:
            stamp, content = lineage.stamp_of(draft.stat()), lineage.content_of(draft)
            if stranger := self.find_stranger():
                raise stranger
            draft.replace(path)
            self.placed, self._placed_content = Placed(name, stamp), content

        def write() -> None:
            if obstacle:
                raise obstacle
            with explained("sync the log before saving", path):
                sync_log()  # A power cut must not leave the snapshot ahead of the log.
            _write(snapshot, path, replace, syncs=syncs)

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
            self._has_warned = False
            self.vouch()
        elif not job.is_cancelled:
            log.error("The snapshot failed: %s", job.error)
            self.track.note_failure()
        self._update()

    def _update(self) -> None:
        settings = self._engine.settings
        refuses = self.track.failures and settings[SAVE] and settings[STOP_WRITES_ON_BGSAVE_ERROR]
        is_harmless = refuses and self._log.writer and self.find_stranger()
        self._refusal.set(_MISCONF if refuses and not is_harmless else None)
        if not (self.job or self.keeps_lock or settings[SAVE]):
            self._release()

    def _warn(self, stranger: DataError) -> None:
        if not self._has_warned:
            log.warning("No snapshot is saved: %s", stranger)
        self._has_warned = True

    def _place_for_stranger(self) -> Entry:
        place = free_place(self.directory, ".rdb")
        log.warning("The file that was put at %s is kept as %s", self.path, place.name)
        return place

    def claim(self) -> None:
        if not self._engine.settings[DBFILENAME]:
            raise DataError("a snapshot needs a name, and dbfilename is empty")
        if self._lock and self._lock.data == self.path:
            self._lock.renew()
            return
        lock = WriterLock(self.path, 'another `dir` or `dbfilename`, or `save ""`')
        self.cancel()
        self._release()
        self._lock = lock

    def _release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None


def _write(
    snapshot: Snapshot, path: Entry, replace: Callable[[Entry], object], *, syncs: bool
) -> None:
    temporary = draft_of(path)
    with explained("save", path):
        write_draft(snapshot, temporary, syncs=syncs)
        try:
            replace(temporary)
        finally:
            discard(temporary)
        sync_directory(path.parent)


def draft_of(path: Entry) -> Entry:
    return path.parent / f"temp-russet-{path.name}"
