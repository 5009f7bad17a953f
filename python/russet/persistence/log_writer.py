"""What it means when the log cannot be written or synced, and which replies wait for it.

The Rust half appends and syncs. A write that the disk has no room for is refused before it runs. If
a write has run and the log lacks it all the same, its reply is held until the log has it.

Offsets are those of the engine's stream of effects. All but the methods that wait for the disk need
the engine held. The thread that syncs never takes the engine, so it can be joined at any time.
"""

import errno
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import suppress

from russet._core import LogAppender, monotonic
from russet.kernel.engine import Connection, Engine
from russet.kernel.threads import Thread
from russet.kernel.unpatched import thread
from russet.persistence.refusal import WriteRefusal
from russet.persistence.settings import AOF_CHECKSUM, AOF_TIMESTAMP_ENABLED, APPENDFSYNC

log = logging.getLogger("russet")

_REFUSAL = "MISCONF Errors writing to the AOF file: "
_EVERYTHING = 2**64 - 1
_LONGEST_EMBEDDED_HOLD = 10.0
"""A server's clients have time-outs. A store's have none, and a broken disk may never recover."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""After these a reply is held without limit: the write will be logged, and may be a pop."""


class LogWriter(LogAppender):
    """In an `embedded` engine, `always` leaves the wait for the disk to callers, outside it."""

    def __init__(
        self,
        engine: Engine,
        *,
        embedded: bool,
        on_synced: Callable[[], object],
        watched: Callable[[], tuple[int, list[str]]],
        check_files: Callable[[], object],
    ) -> None:
        self.failure: str | None = None
        """Set while the log lacks something, or may have lost it."""
        self.check_files = check_files
        self._engine, self._keyspace = engine, engine.keyspace
        self._is_embedded = embedded
        self._on_synced, self._watched = on_synced, watched
        self._shortage: str | None = None
        self._holds_until = 0.0
        self._about_to_sync: int | None = None
        """The thread that is in `run_and_sync`."""
        self._promised = self._keyspace.effect_offset
        """Replies up to here need not wait for a sync."""
        self._policy, self._always, self._is_closed = "no", False, False
        self._gate = WriteRefusal(engine)
        self._thread = Thread("russet-sync", self._keep_synced)
        self.use_file(None, self._promised)
        self.configure()
        engine.set_log(self)

    @property
    def refusal(self) -> str | None:
        """The error that writes are given."""
        return self.failure or self._shortage

    @property
    def syncs_each_write(self) -> bool:
        return self._always

    @property
    def is_whole(self) -> bool:
        """Whether the files that the manifest lists have all that was handed to it."""
        return self.is_listed and not (self.backlog or self.needs_rewrite)

    @property
    def needs_rewrite(self) -> bool:
        """After a failed sync the kernel may have dropped the data, and yet report success."""
        return self.descriptor < 0 or self.sync_error is not None

    def configure(self) -> None:
        settings = self._engine.settings
        self.set_format(settings[AOF_TIMESTAMP_ENABLED], settings[AOF_CHECKSUM])
        if self._policy != settings[APPENDFSYNC]:
            self._engine.flush_effects()
            if not self.failure:
                self._promised = self.written
            self._policy = settings[APPENDFSYNC]
            self._always = self._policy == "always"
            self.report_writes(self._always)
            self.skip_timed_syncs(False)
            self.hurry()
            self.release_replies()

    def annotate(self, lines: bytes) -> None:
        """Append lines that start with `#`, after every unit so far."""
        if lines:
            self._engine.flush_effects()
            self.append_lines(lines, self._keyspace.effect_offset, self._keyspace.now)

    def skip_timed_syncs(self, skips: bool) -> None:
        self.sync_each_second(self._policy != "no" and not skips)

    def hurry(self) -> None:
        """Have the next sync happen now, if the policy has any."""
        if self._policy != "no":
            self.sync_soon()

    def sync_for_reply(self, offset: int) -> None:
        """If a reply waits for a sync, make it. Threads that come here together share one."""
        if self._always:
            self.sync(offset)

    def run_and_sync(self, work: Callable[[], object]) -> bool:
        """Do some work, then wait for the disk if a reply does, and say whether one did.

        The writer's own thread would sync too, but passing the GIL there and back takes longer.
        """
        self._about_to_sync = thread.get_ident()
        try:
            work()
        finally:
            self._about_to_sync = None
            if is_due := self._always and self.written > self._engine.acknowledged_offset:
                self.sync(self.written)
                with self._engine.lock:
                    self._release_replies_if_open()
        return is_due

    def fail(self, error: Exception) -> None:
        if not self.failure:
            if not self._always:
                self._promised = self.written
            is_full = isinstance(error, OSError) and error.errno in _NO_ROOM
            self._holds_until = math.inf if is_full else monotonic() + _LONGEST_EMBEDDED_HOLD
            self.failure = _refusal_for(error)

    def retry(self) -> None:
        self.look_for_room()
        if self.backlog and not self.needs_rewrite and self.write_backlog():
            self._recover()
        if self.failure or self.sync_error:
            self.release_replies()

    def switch(self, descriptor: int, *, is_listed: bool) -> None:
        """Go on in another file, or with -1 in none. What came before is synced, or being saved."""
        self._notice_failed_sync()
        self.use_file(None if descriptor < 0 else descriptor, self._keyspace.effect_offset)
        if is_listed:
            self._mark_listed()
        self._keyspace.forget_selection()
        self.release_replies()

    def note_listed(self) -> None:
        self._mark_listed()
        self._recover()

    def release_replies(self) -> None:
        """Let go of the replies that are now safe, and hold the others."""
        self._notice_failed_sync()
        holds = self.failure or (self._always and (self._is_embedded or not self.is_listed))
        self._acknowledge(max(self.synced, self._promised) if holds else _EVERYTHING)
        self._set_gate()
        is_overdue = self.failure and monotonic() > self._holds_until
        for connection in self._held() if is_overdue and self._is_embedded else ():
            connection.abort()
        self._on_synced()

    def close(self, *, is_final: bool) -> None:
        """When the log is only turned off, no reply waits for it any longer."""
        self._engine.set_log(None)
        self.retry()
        self._is_closed = True
        self.stop_syncing()
        self._thread.join()
        self.sync(self.written)
        self.release_replies()
        self.use_file(None, self._keyspace.effect_offset)
        self._gate.set(None)
        if not (is_final and self.failure):
            self._acknowledge(_EVERYTHING)
        self._on_synced()

    def disown(self) -> None:
        """For a forked child, in which any lock may be held by a thread that is not there."""
        self.close_inherited()

    # The Rust half calls these three, and `check_files`.

    def note_write(self) -> None:
        if not self._is_embedded:
            self.sync(self.written)
            self.release_replies()
        elif self._about_to_sync != thread.get_ident():
            self.sync_soon()

    def note_backlog(self, error: OSError | None) -> None:
        if error:
            self.fail(error)
        self.release_replies()

    def note_room(self, error: OSError | None) -> None:
        self._shortage = _refusal_for(error) if error else None
        self._set_gate()

    def _mark_listed(self) -> None:
        self.mark_listed()
        with suppress(OSError):  # With no descriptor to spare, the tick alone checks the files.
            self.watch(*self._watched())

    def _set_gate(self) -> None:
        if self.refusal == self._gate.error:
            return
        self._gate.set(self.refusal)
        if self.refusal:
            cause = self.refusal.removeprefix(_REFUSAL)
            log.error("Refusing writes, because the log cannot be written: %s", cause)
        else:
            log.warning("The log can be written again")

    def _notice_failed_sync(self) -> None:
        if error := self.sync_error:
            self.fail(error)

    def _recover(self) -> None:
        self.sync_for_reply(self.written)
        if self.is_whole:
            self.failure = None
        self.hurry()
        self.release_replies()

    def _acknowledge(self, offset: int) -> None:
        released = list(self._held()) if offset > self._engine.acknowledged_offset else []
        self._engine.acknowledged_offset = offset
        for connection in released:
            if connection.output_size and connection.effect_offset <= offset:
                connection.wake()

    def _held(self) -> Iterator[Connection]:
        acknowledged = self._engine.acknowledged_offset
        for connection in list(self._engine.connections.values()):
            if connection.effect_offset > acknowledged and not connection.replaying:
                yield connection

    def _keep_synced(self) -> None:
        while self.sync_when_due():
            self._engine.timers.post(self._release_replies_if_open)

    def _release_replies_if_open(self) -> None:
        if not self._is_closed:
            self.release_replies()


def _refusal_for(error: Exception) -> str:
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    return f"{_REFUSAL}{cause}"
