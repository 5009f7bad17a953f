"""Appending effects to the log, syncing them, and acknowledging nothing that the log lacks.

Offsets are those of the engine's stream of effects. All but the methods that wait for the disk need
the engine held. The thread that syncs never takes the engine, so it can be joined at any time.
"""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from russet._core import replace_replies
from russet.engine.atomic_file import sync_file
from russet.engine.engine import Engine
from russet.engine.replies import CommandError, raw
from russet.persistence.files import write_all
from russet.persistence.refusal import WriteRefusal
from russet.persistence.settings import AOF_TIMESTAMP_ENABLED, APPENDFSYNC

log = logging.getLogger("russet")

_EVERYTHING = 2**64 - 1
_SYNC_SECONDS = 1.0


class LogWriter:
    """With `callers_sync`, `always` leaves the wait for the disk to callers, outside the engine."""

    def __init__(self, engine: Engine, callers_sync: bool, on_synced: Callable[[], object]) -> None:
        self.size = 0
        """Of the file."""
        self.written = engine.keyspace.effect_offset
        self.synced = -1
        self.backlog = bytearray()
        """Effects that the file has refused."""
        self.failure: str | None = None
        """The error that writes are given."""
        self.skips_timed_syncs = False
        self._engine, self._keyspace = engine, engine.keyspace
        self._callers_sync = callers_sync
        self._about_to_sync: int | None = None
        """The thread that is in `run_and_sync`."""
        self._on_synced = on_synced
        self._descriptor = -1
        self._is_listed = threading.Event()
        """Set while the manifest lists the file; until then, it would not be loaded."""
        self._is_suspect = False
        self._backlog_end = 0
        self._promised = self.written
        """Replies up to here need not wait for a sync."""
        self._policy, self._always = "no", False
        self._stamps, self._stamped_second = False, 0
        self._refusal = WriteRefusal(engine)
        self._sync_lock = threading.Lock()
        self._wake, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_synced, name="russet-sync", daemon=True)
        self._thread.start()
        self.configure()
        engine.set_effect_sink(self.append, True)

    @property
    def is_listed(self) -> bool:
        return self._is_listed.is_set()

    @property
    def needs_rewrite(self) -> bool:
        """After a failed sync the kernel may have dropped the data, and yet report success."""
        return self._is_suspect or self._descriptor < 0

    def configure(self) -> None:
        settings = self._engine.settings
        self._stamps = settings[AOF_TIMESTAMP_ENABLED]
        if self._policy != settings[APPENDFSYNC]:
            self._engine.flush_effects()
            if not self.failure:
                self._promised = self.written
            self._policy = settings[APPENDFSYNC]
            self._always = self._policy == "always"
            self.hurry()
            self.settle()

    def append(self, effects: bytes) -> None:
        if self._stamps:
            effects = self._stamp() + effects
        if self.backlog or self._descriptor < 0:
            self._set_aside(effects)
            return
        try:
            write_all(self._descriptor, effects)
        except OSError as error:
            self.fail(error)
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.size)
            self._set_aside(effects)
            return
        self.size += len(effects)
        self.written = self._keyspace.effect_offset
        if self._always:
            self._sync_before_replies()

    def sync(self, offset: int) -> None:
        """Bring the log to disk up to an offset. Threads that wait here share a sync."""
        if self.synced >= offset:
            return
        with self._sync_lock:
            written = self.written
            if self.synced >= min(offset, written) or self.needs_rewrite or not self.is_listed:
                return
            try:
                sync_file(self._descriptor)
            except OSError as error:
                self._is_suspect = True
                self.fail(error)
            else:
                self.synced = written

    def run_and_sync(self, work: Callable[[], object]) -> bool:
        """Do some work, then wait for the disk if a reply does, and say whether one did.

        The writer's own thread would sync too, but passing the GIL there and back takes longer.
        """
        self._about_to_sync = threading.get_ident()
        try:
            work()
        finally:
            self._about_to_sync = None
            if is_due := self._always and self.written > self._engine.acknowledged_offset:
                self.sync(self.written)
                with self._engine.lock:
                    self._settle_if_open()
        return is_due

    def hurry(self) -> None:
        """Have the next sync happen now, if the policy has any."""
        if self._policy != "no":
            self._wake.set()

    def wait_until_durable(self, offset: int) -> None:
        if self._always:
            while not (self.failure or self._is_closed or self._is_listed.wait(0.02)):
                pass
            self.sync(offset)
        if (failure := self.failure) and offset > max(self.synced, self._promised):
            raise CommandError(failure)

    def fail(self, error: Exception) -> None:
        if not self.failure:
            if not self._always:
                self._promised = self.written
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            self.failure = f"MISCONF Errors writing to the AOF file: {cause}"
            log.error("Refusing writes, because the log cannot be written: %s", cause)

    def retry(self) -> None:
        if self.backlog and not self.needs_rewrite:
            try:
                os.ftruncate(self._descriptor, self.size)
                write_all(self._descriptor, self.backlog)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(self._descriptor, self.size)
            else:
                self.size += len(self.backlog)
                self.written, self.backlog = self._backlog_end, bytearray()
                self._recover()
        if self.failure:
            self.settle()

    def switch(self, descriptor: int, *, is_listed: bool) -> None:
        """Go on in another file, or with -1 in none. What came before is synced, or being saved."""
        with self._sync_lock:
            previous, self._descriptor = self._descriptor, descriptor
            self.size = os.fstat(descriptor).st_size if descriptor >= 0 else 0
            self.written, self.backlog = self._keyspace.effect_offset, bytearray()
            self._is_suspect, self._stamped_second = False, 0
            (self._is_listed.set if is_listed else self._is_listed.clear)()
        self._keyspace.forget_selection()
        if previous >= 0:
            with suppress(OSError):
                os.close(previous)
        self.settle()

    def note_listed(self) -> None:
        self._is_listed.set()
        self._recover()

    def settle(self) -> None:
        """Let go of the replies that are now safe, and refuse those that will not be."""
        engine, before = self._engine, self._engine.acknowledged_offset
        holds = self.failure or (self._always and (self._callers_sync or not self.is_listed))
        limit = max(self.synced, self._promised) if holds else _EVERYTHING
        engine.acknowledged_offset = limit
        self._refusal.set(self.failure)
        if self.failure or limit > before:
            self._answer_held(min(before, limit), limit)
        self._on_synced()

    def close(self) -> None:
        self._engine.set_effect_sink(self.append, False)
        self.retry()
        self._is_closed = True
        self._wake.set()
        self._thread.join()
        self.sync(self.written)
        self._always = False
        self.switch(-1, is_listed=False)
        self._refusal.set(None)
        before, self._engine.acknowledged_offset = self._engine.acknowledged_offset, _EVERYTHING
        self._answer_held(before, _EVERYTHING)

    def disown(self) -> None:
        """For a forked child, in which any lock may be held by a thread that is not there."""
        descriptor, self._descriptor = self._descriptor, -1
        self.failure = "MISCONF The log belongs to the parent of this process"
        self._always, self._promised = False, self.written
        if descriptor >= 0:
            os.close(descriptor)

    def _stamp(self) -> bytes:
        second = self._keyspace.now // 1000
        if second <= self._stamped_second:
            return b""
        self._stamped_second = second
        return b"#TS:%d\r\n" % second

    def _set_aside(self, effects: bytes) -> None:
        if not self.needs_rewrite:
            self.backlog += effects
            self._backlog_end = self._keyspace.effect_offset
        self.settle()

    def _sync_before_replies(self) -> None:
        if not self._callers_sync:
            self.sync(self.written)
            self.settle()
        elif self._about_to_sync != threading.get_ident():
            self._wake.set()

    def _recover(self) -> None:
        if self._always:
            self.sync(self.written)
        if self.failure and self.is_listed and not (self.backlog or self.needs_rewrite):
            self.failure = None
            log.warning("The log can be written again")
        self.hurry()
        self.settle()

    def _answer_held(self, held_after: int, limit: int) -> None:
        for connection in list(self._engine.connections.values()):
            if connection.effect_offset <= held_after or not connection.output_size:
                continue
            if connection.effect_offset <= limit:
                connection.wake()
            elif self.failure and not (connection.running or connection.replaying):
                connection.effect_offset = limit
                refusals = replace_replies(connection.take_output(), raw(self.failure))
                connection.send_encoded(refusals)

    def _keep_synced(self) -> None:
        reported = self.synced, self.failure
        while not self._is_closed:
            is_asked = self._wake.wait(_SYNC_SECONDS)
            self._wake.clear()
            if is_asked or (self._policy != "no" and not self.skips_timed_syncs):
                self.sync(self.written)
            if reported != (self.synced, self.failure) and not self._is_closed:
                reported = self.synced, self.failure
                self._engine.timers.post(self._settle_if_open)

    def _settle_if_open(self) -> None:
        if not self._is_closed:
            self.settle()
