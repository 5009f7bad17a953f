"""The append-only log: turning it on and off, and rewriting it.

A rewrite takes a snapshot and, at the same instant, moves on to a new incremental file. If the log
is whole, that file joins it at once, so nothing depends on the rewrite's success. If it is not,
because it is new or has missed something, the file joins it only together with the new base.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

from russet.kernel.atomic_file import discard
from russet.kernel.directory import Directory
from russet.kernel.engine import Engine
from russet.persistence import lineage
from russet.persistence.errors import DataError, DataInUseError, explained
from russet.persistence.files import whole_file
from russet.persistence.inventory import Fault
from russet.persistence.jobs import Job, Track
from russet.persistence.lineage import Mark
from russet.persistence.locks import WriterLock
from russet.persistence.log_directory import LogDirectory
from russet.persistence.log_writer import LogWriter
from russet.persistence.settings import (
    AOF_DISABLE_AUTO_GC,
    AOF_REWRITE_INCREMENTAL_FSYNC,
    AOF_USE_RDB_PREAMBLE,
    APPENDDIRNAME,
    APPENDFILENAME,
    APPENDONLY,
    AUTO_AOF_REWRITE_MIN_SIZE,
    AUTO_AOF_REWRITE_PERCENTAGE,
    RDB_KEY_SAVE_DELAY,
)
from russet.persistence.snapshots import take_snapshot
from russet.platform.files import sync_file

log = logging.getLogger("russet")

_LARGEST_WRITTEN_AT_ONCE = 8 << 20
"""With no more data than this, the log is complete by the time that it has been turned on."""
_LONGEST_PAUSE, _LONGEST_PAUSE_WHILE_REFUSING = 3600.0, 4.0


class AppendOnlyLog:
    directory: LogDirectory
    """Set by `move_to`, when the data is opened."""

    def __init__(self, engine: Engine) -> None:
        self.writer: LogWriter | None = None
        """There while the log is on."""
        self.job: Job | None = None
        self.track = Track()
        self.is_scheduled = False
        self.size_after_rewrite = 0
        self.is_embedded = False
        self.is_followed = False
        """Another process is reading the files, so their size alone starts no rewrite."""
        self.restarts = 0
        """How often the data has been replaced without any effects."""
        self.obstacle: str | None = None
        """Why the log's files are gone and cannot be put back."""
        self.left_at: Mark | None = None
        """While the log is off: the state of its files whose writes the data in memory has."""
        self.snapshots: list[str] = []
        """The names of those whose writes the data in memory has, which a new base repeats."""
        self.head_annotations: Callable[[], bytes] = bytes
        self.on_synced: list[Callable[[], object]] = []
        """Called when more may be on disk, and when the log is turned off."""
        self._engine = engine
        self._earlier_size = self._head_size = 0
        self._lock: WriterLock | None = None
        engine.settings.watch(self._follow_retention, AOF_DISABLE_AUTO_GC)

    @property
    def size(self) -> int:
        return self._earlier_size + (self.writer.size if self.writer else 0)

    def is_synced(self, offset: int) -> bool:
        return self.writer is not None and self.writer.is_listed and self.writer.synced >= offset

    @property
    def can_move(self) -> bool:
        return not self._lock or self.obstacle is not None

    def move_to(self, data: Directory) -> None:
        self.cancel()
        self._release()
        settings = self._engine.settings
        self.directory = LogDirectory(data, settings[APPENDDIRNAME], settings[APPENDFILENAME])
        self.directory.keeps_replaced = lambda: settings[AOF_DISABLE_AUTO_GC]
        self.left_at = None

    def _follow_retention(self) -> None:
        if self.writer:
            try:
                self.directory.remove_replaced_now()
            except OSError as error:
                log.warning("Cannot remove the log's replaced files: %s", error)

    def claim(self) -> None:
        self._lock = self._lock or self.directory.lock()
        self._lock.renew()

    def find_fault(self) -> Fault | None:
        """What keeps the log's files from being ours and in place, if anything."""
        if not (writer := self.writer):
            return None
        if self.directory.data.is_removed:
            return Fault(f"{self.directory.data.path} was removed", is_foreign=True)
        try:
            self.claim()
            return self.directory.fault(writer.size if writer.is_whole else None)
        except DataInUseError as error:
            return Fault(str(error), is_foreign=True)
        except OSError:  # Such as a lack of descriptors, which says nothing of the files.
            return None

    def check_files(self) -> None:
        """If the files have gone, write the log anew; if others lie there, refuse writes."""
        if self._leave_lost_files():
            with suppress(DataError):  # Writes are refused until a later try succeeds.
                self.rewrite(at_once=True)

    def remove_leftovers(self) -> None:
        """With the log off, after a crash in the rewrite that was to turn it on."""
        if self.directory.has_drafts():
            with suppress(OSError):  # They may be the work of another process, under way.
                self.claim()
                self.directory.tidy()
            self._release_if_idle()

    def resume(self) -> None:
        """Go on with a log that has just been loaded."""
        with explained("write to", self.directory.path):
            descriptor = self.directory.open_last()
        writer = self._new_writer()
        writer.switch(descriptor, is_listed=True)
        writer.note_listed()
        self._measure()

    def name_snapshot(self, name: str, *, beside: str | None = None) -> Callable[[], None]:
        """Note that the log has a snapshot's writes, as it may have those of the one `beside` it.

        What this returns brings the log to disk up to here, on any thread.
        """
        self.snapshots = [*(each for each in self.snapshots if each == beside), name]
        if writer := self.writer:
            writer.annotate(lineage.as_lines([name]))
        if not (writer and writer.is_listed) or writer.needs_rewrite:
            return lambda: None
        offset, path = writer.written, self.directory.last_file

        def sync() -> None:
            writer.sync(offset)
            if error := writer.sync_error:
                raise error
            try:  # The writer counts effects alone, and may see no need to sync the line.
                with suppress(FileNotFoundError), path.open("rb") as file:
                    sync_file(file.fileno())
            except OSError:
                self._engine.timers.post(self.restart)
                raise

        return sync

    def configure(self) -> None:
        """Follow the settings, or raise `DataError` and change nothing."""
        if self._engine.settings[APPENDONLY] and not self.writer:
            self._turn_on()
        elif self.writer and not self._engine.settings[APPENDONLY]:
            self._turn_off()
        elif self.writer:
            self.writer.configure()

    def restart(self) -> None:
        """Begin the log anew, because the data has been replaced without any effects."""
        self.restarts += 1
        self.cancel()
        if self.writer:
            self._engine.flush_effects()
            self.writer.sync(self.writer.written)
            self.writer.switch(-1, is_listed=False)
            with suppress(DataError):  # Writes are refused until a later try succeeds.
                self.rewrite()

    def install_draft(self) -> None:
        """Make a draft base of other data the whole log, or raise `OSError` and change nothing."""
        if not (writer := self.writer) or self.obstacle:
            raise DataError(self.obstacle or "the log is off")
        self._engine.flush_effects()
        head = self.head_annotations() + lineage.as_lines(self.snapshots)
        writer.switch(self.directory.start_afresh(head), is_listed=True)
        writer.note_listed()
        self._head_size = len(head)
        self._measure()

    def rewrite(self, *, at_once: bool = False) -> None:
        """Begin a rewrite or, within a transaction, schedule one."""
        self.is_scheduled = self._engine.is_nested
        if self.is_scheduled:
            return
        self.track.started += 1
        try:
            with explained("rewrite", self.directory.path):
                job = self.job = self._prepare()
        except DataError as error:
            self._note_failure(error)
            raise
        if not at_once:
            job.start()
            return
        job.run()
        if job.error:
            raise job.error

    def complete(self) -> None:
        """Make the log hold all that was acknowledged, or raise `DataError`."""
        if self.writer and not self.writer.is_listed and self.job:
            self.job.wait()
        self._leave_lost_files()
        if self.writer and not self.obstacle:
            self._engine.flush_effects()
            self.writer.retry()
            self.writer.sync(self.writer.written)
            if self.writer.needs_rewrite:
                self.cancel()
                self.rewrite(at_once=True)
            self.writer.release_replies()

    def tick(self, is_saving: bool) -> None:
        if self.writer:
            self.writer.retry()
        if not (self.job or self.obstacle) and self._is_due(is_saving):
            with suppress(DataError):  # It has been logged, and will be tried again.
                self.rewrite()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def yield_to_a_save(self) -> None:
        """With the log off, a rewrite that ended after a later save would seem the newer."""
        if (job := self.job) and not self.writer:
            job.cancel()
            self.is_scheduled = job.error is not None

    def close(self) -> None:
        self._turn_off(is_final=True)
        self._release()

    def disown(self) -> None:
        for inherited in (self.job, self.writer, self._lock):
            if inherited:
                inherited.disown()
        self.job = self.writer = self._lock = None

    def _turn_on(self) -> None:
        self.cancel()
        self.claim()
        try:
            with explained("open", self.directory.path):
                self._adopt_own_files()
        except DataError:
            self._release_if_idle()
            raise
        self._new_writer()
        engine = self._engine
        is_quick = engine.keyspace.used_memory <= _LARGEST_WRITTEN_AT_ONCE
        try:
            self.rewrite(at_once=is_quick and not engine.settings[RDB_KEY_SAVE_DELAY])
        except DataError:
            self._turn_off()
            raise

    def _turn_off(self, *, is_final: bool = False) -> None:
        self.is_scheduled, self.obstacle = False, None
        self.cancel()
        writer, self.writer = self.writer, None
        if writer:
            writer.close(is_final=is_final)
            self._note_left()
        self._release_if_idle()

    def _adopt_own_files(self) -> None:
        """Before a log that is off is replaced."""
        if self.directory.mark() not in (None, self.left_at):
            place = self.directory.place
            raise DataError(
                f"the log in {place} has writes that were not loaded: move {place.name} away, "
                "or start again with `appendonly yes`"
            )
        self.directory.adopt()

    def _note_left(self) -> None:
        with suppress(OSError):
            fault = self.directory.fault()
            self.left_at = None if fault and fault.is_foreign else self.directory.mark()

    def _leave_lost_files(self) -> bool:
        """Stop writing to files that are not ours in place. Say whether a rewrite should begin."""
        fault, writer = self.find_fault(), self.writer
        if not writer or not (fault or self.obstacle):
            return False
        is_barred = fault is not None and fault.is_foreign
        if fault and (writer.is_listed or (is_barred and not self.obstacle)):
            self._engine.flush_effects()
            self.cancel()
            if writer.failure:  # It keeps the first cause.
                log.error("The log cannot be written: %s", fault.cause)
            writer.fail(DataError(fault.cause))
            writer.switch(-1, is_listed=False)
        elif is_barred or not self.obstacle:
            return False  # It is known, and a rewrite is under way, due or barred.
        self.obstacle = fault.cause if fault and is_barred else None
        if is_barred:
            self.directory.let_go()
        return not is_barred

    def _new_writer(self) -> LogWriter:
        self.writer = LogWriter(
            self._engine,
            embedded=self.is_embedded,
            on_synced=self._announce,
            watched=lambda: self.directory.watched(),
            check_files=self.check_files,
        )
        return self.writer

    def _announce(self) -> None:
        for notice in self.on_synced:
            notice()

    def _is_due(self, is_saving: bool) -> bool:
        if self.writer and self.writer.needs_rewrite:
            return self.track.may_try(_LONGEST_PAUSE_WHILE_REFUSING)
        if is_saving or self.is_scheduled or not self.writer:
            return self.is_scheduled and not is_saving
        settings = self._engine.settings
        growth = settings[AUTO_AOF_REWRITE_PERCENTAGE]
        return (
            growth > 0
            and not self.is_followed
            and self.size > settings[AUTO_AOF_REWRITE_MIN_SIZE]
            and self.size * 100 >= self.size_after_rewrite * (100 + growth)
            and self.track.may_try(_LONGEST_PAUSE)
        )

    def _prepare(self) -> Job:
        engine, directory = self._engine, self.directory
        self._leave_lost_files()
        if self.obstacle:
            raise DataError(self.obstacle)
        self.claim()
        if not self.writer:
            self._adopt_own_files()
        directory.create()
        keeps_last = adds_draft = False
        if self.writer:
            keeps_last = self._move_on(self.writer, directory)
            adds_draft = not keeps_last
        snapshot = take_snapshot(engine, {"aof-base": 1, **lineage.as_aux(self.snapshots)})
        names = lineage.as_lines(self.snapshots)
        is_rdb = engine.settings[AOF_USE_RDB_PREAMBLE]
        syncs = engine.settings[AOF_REWRITE_INCREMENTAL_FSYNC]

        def write() -> None:
            with explained("rewrite", directory.path):
                with whole_file(directory.draft_base) as file:
                    if is_rdb:
                        file.write(snapshot.write(file, portable=True, syncs=syncs))
                    else:
                        file.write(names)
                        file.flush()
                        snapshot.write_commands(file, syncs=syncs)
                suffix = "rdb" if is_rdb else "aof"
                directory.install_base(suffix, keeps_last=keeps_last, adds_draft=adds_draft)

        return Job(engine, snapshot, write, lambda job: self._note_end(job, directory))

    def _move_on(self, writer: LogWriter, directory: LogDirectory) -> bool:
        """Start a new incremental file, and say whether it has joined the log."""
        self._engine.flush_effects()
        # A power cut must not keep the start of the next file and lose the end of this one.
        writer.sync(writer.written)
        is_whole = writer.is_whole
        head, manifest = self.head_annotations(), directory.manifest
        try:
            descriptor = directory.open_next(head) if is_whole else directory.open_draft(head)
        except OSError:
            if directory.manifest != manifest:
                self._rejoin(writer, directory)
            raise
        self._earlier_size += writer.size
        self._head_size = len(head)
        writer.switch(descriptor, is_listed=is_whole)
        return is_whole

    def _rejoin(self, writer: LogWriter, directory: LogDirectory) -> None:
        """After a failure that came once the manifest listed the next file."""
        try:
            writer.switch(directory.open_last(), is_listed=True)
        except OSError:
            writer.switch(-1, is_listed=False)

    def _note_end(self, job: Job, directory: LogDirectory) -> None:
        self.job = None
        if not job.error:
            log.info("Rewrote the log in %s, with %d keys", directory.path, job.snapshot.keys)
            self.track.note_success(job)
            if self.writer:
                self.writer.note_listed()
            self._measure()
        else:
            discard(directory.draft_base)
            if self.writer and not self.writer.is_listed:
                discard(directory.draft_incremental)
                self.writer.switch(-1, is_listed=False)
            if not job.is_cancelled:
                self._note_failure(job.error)
        if not self.writer:
            self._note_left()
        elif not job.is_cancelled:
            self._leave_lost_files()
        self._release_if_idle()

    def _note_failure(self, error: Exception) -> None:
        log.error("The rewrite failed: %s", error)
        self.track.note_failure()
        if self.writer and not self.writer.is_listed:
            self.writer.fail(error)
            self.writer.release_replies()
        self._release_if_idle()

    def _measure(self) -> None:
        with suppress(OSError):
            sizes = self.directory.sizes()
            self._earlier_size = sum(sizes[:-1] if self.writer else sizes)
            self.size_after_rewrite = sizes[0] + self._head_size

    def _release_if_idle(self) -> None:
        if not (self.writer or self.job or self.is_embedded):
            self._release()

    def _release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None
