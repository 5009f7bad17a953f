"""The owner's half of a restore. The file's bytes come over the connection, and never its name."""

import io
from contextlib import suppress
from typing import BinaryIO

from russet._core import DamageError
from russet.declare.declaration import Family
from russet.declare.replies import NO_REPLY, OK, CommandError, Value
from russet.features.blocking.waits import WAIT, Wait
from russet.kernel.engine import Connection, Engine, Part
from russet.persistence.restoring import InterruptedRestoreError, Restoration, UnsyncedRestoreError
from russet.replication.feed import Feed
from russet.replication.scratch import has_directory, scratch_file
from russet.store.openers import Openers

TRY_AGAIN, UNSYNCED = "TRYAGAIN", "UNSYNCED"
_CODES: dict[type, str] = {InterruptedRestoreError: TRY_AGAIN, UnsyncedRestoreError: UNSYNCED}


class Restores(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._uploads: dict[Connection, BinaryIO] = {}
        self._running: Restoration | None = None
        self._next: list[Wait] = []
        """Those who try again when the running one has ended."""

    def add(self, connection: Connection, piece: bytes) -> None:
        _refuse_on_replica(self.engine)
        if connection not in self._uploads:
            is_on_disk = has_directory(self.engine)
            self._uploads[connection] = scratch_file(self.engine) if is_on_disk else io.BytesIO()
        self._uploads[connection].write(piece)
        self._uploads[connection].flush()

    def start(self, connection: Connection) -> None:
        """The connection waits for the outcome."""
        file, wait = self._uploads.pop(connection, io.BytesIO()), Wait(connection, 0)
        if self._running:
            file.close()
            self._next.append(wait)
            return

        def check() -> None:
            _refuse_on_replica(self.engine)
            if WAIT.of(connection) is not wait:
                raise InterruptedRestoreError("its caller has gone")

        def end(error: Exception | None) -> None:
            self._running = None
            file.close()
            if restoration.has_replaced and (feed := self.engine.existing(Feed)):
                feed.forget_history()
            _answer(wait, error)
            while self._next:
                _answer(self._next.pop(), InterruptedRestoreError("another restore came first"))

        content = file.getvalue() if isinstance(file, io.BytesIO) else file
        restoration = self._running = Restoration(self.engine, content, check, end)
        try:
            restoration.start()
        except OSError as error:
            end(error)

    def release_connection(self, connection: Connection) -> None:
        if file := self._uploads.pop(connection, None):
            with suppress(OSError):  # It tries once more to write what a full disk refused.
                file.close()

    def close(self) -> None:
        if self._running:
            self._running.job.cancel()


def _refuse_on_replica(engine: Engine) -> None:
    if engine.role != "master":
        raise PermissionError("the store is a replica; restore its master")


def _answer(wait: Wait, error: Exception | None) -> None:
    if WAIT.of(wait.connection) is wait:
        wait.fail(_as_error(error)) if error else wait.end(OK)


def _as_error(error: Exception) -> str:
    cause = str((isinstance(error, OSError) and error.strerror) or error).removeprefix("ERR ")
    if not isinstance(error, OSError | DamageError | CommandError):
        cause = repr(error)
    return f"{_CODES.get(type(error), 'ERR')} {' '.join(cause.splitlines())}"


def _restores_for(call: Connection) -> Restores:
    if call not in call.engine.part(Openers).admitted:
        raise CommandError("ERR only Store.restore and `russet restore` can restore a store")
    return call.engine.part(Restores)


subcommand = Family("connection", "@connection").within("client")
_INTERNAL = "admin noscript stale no_multi skip_slowlog"


@subcommand(f"{_INTERNAL} skip_monitor")
def client_upload(call: Connection, piece: bytes) -> Value:
    """Add to the RDB file that CLIENT RESTORE loads; for russet's own use."""
    try:
        _restores_for(call).add(call, piece)
    except OSError as error:
        raise CommandError(_as_error(error)) from None
    return OK


@subcommand(f"{_INTERNAL} blocking may_replicate")
def client_restore(call: Connection) -> Value:
    """Replace an embedded store's data with the file that was uploaded; for russet's own use."""
    _restores_for(call).start(call)
    return NO_REPLY
