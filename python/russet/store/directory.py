"""A store on disk, which any number of processes share.

Whoever holds `owner.lock` runs the engine and serves the others, its guests. Every process also
holds `users.lock`, shared, so an opener can tell a takeover from a cold start. The kernel lets go
of both when a process dies.

A process stays with the directory that it opened, wherever that is moved, until it opens the path
again.
"""

import contextlib
import fcntl
import logging
import threading
import time
from pathlib import Path
from typing import BinaryIO

from russet._core import ShieldedLock, monotonic
from russet.engine.atomic_file import make_private_directory
from russet.engine.directory import Directory
from russet.engine.settings import ConfigError, Settings
from russet.engine.threads import join
from russet.persistence.data import Persistence, ignore_annotation
from russet.persistence.errors import DataError, DataInUseError, explained
from russet.store import socket_paths
from russet.store.handover import Handover, Terms, current_settings
from russet.store.home import Home, close_all
from russet.store.host import Clock, Host
from russet.store.keywords import Texts, conflicts
from russet.store.link import Link
from russet.store.local_link import LocalLink
from russet.store.receipts import Receipts
from russet.store.resuming_link import ResumingLink
from russet.store.socket_link import SocketLink

log = logging.getLogger("russet")

_DEFAULTS = {"port": "0", "appendonly": "yes"}
_OWN_FILES = ".russet"
_RETRY_SECONDS = 0.002
_WATCH_SECONDS = 0.05
_SILENT_WAIT_SECONDS = 10
_SECONDS_TO_DIE = 1
"""A killed owner's locks go one by one, so its data may stay locked a moment after its seat."""


class DirectoryHome(Home):
    _held: Directory
    _own_files: Directory
    _handover: Handover
    """These three are open along with `_presence`."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory
        self.users = 0
        """How many stores of this process have it open."""
        self._texts: Texts = {}
        self._clock: Clock | None = None
        self._presence: BinaryIO | None = None
        self._seat: BinaryIO | None = None
        self._watcher: threading.Thread | None = None
        self._closed = threading.Event()
        self._resubscribing = ShieldedLock()
        self._is_resubscribing = False

    def join(self, texts: Texts, clock: Clock | None) -> None:
        """Open it for one more store, or raise and leave it as it was."""
        with self.lock:
            self._refuse_while_opening()
            try:
                if self._is_orphaned():
                    close_all(self._links)
                    self._release()
                if not self._presence:
                    self._open(texts, clock)
            except BaseException:
                if not self.users:
                    self._release()
                raise
            self.users += 1
            self._watch()

    def close(self) -> None:
        """Undo one `join`."""
        with self.lock:
            self.users -= 1
            if not self.users:
                self._release()

    @property
    def held_directory(self) -> Directory:
        return self._held

    def socket_path(self) -> Path:
        self._watch()
        if self._presence and not self._held.is_at(self.directory):
            with contextlib.suppress(OSError):
                return socket_paths.to_owner(self._held)
        return socket_paths.for_directory(self.directory)

    def continue_in_child(self) -> None:
        super().continue_in_child()
        self._watcher, self._closed = None, threading.Event()
        self._resubscribing, self._is_resubscribing = ShieldedLock(), False
        self._leave_seat()

    def _open(self, texts: Texts, clock: Clock | None) -> None:
        self._texts, self._clock, self._closed = texts, clock, threading.Event()
        self._enter()
        self._try_to_own()

    def _enter(self) -> None:
        """Become a user of the directory that is at the path now."""
        with explained("keep a store in", self.directory):
            if not self.directory.exists():
                make_private_directory(self.directory)
            held = Directory(self.directory)
            (held / _OWN_FILES).mkdir(0o700, exist_ok=True)
            own_files = Directory(held / _OWN_FILES)
            # On NFS, a shared lock needs a descriptor that can read, and an exclusive one, write.
            presence = (own_files / "users.lock").open("a+b")
            if self._presence:
                self._presence.close()
            self._held, self._own_files, self._presence = held, own_files, presence
            self._handover = Handover(own_files / "handover")
            if _try_to_lock(presence):
                self._handover.discard()
            fcntl.flock(presence, fcntl.LOCK_SH)

    def _release(self) -> None:
        self._closed.set()
        try:
            if self._watcher:
                join(self._watcher)
            if self.host:
                self.host.close(save=not self._held.is_removed)
        finally:
            if self._presence:
                for opened in (self._presence, self._own_files, self._held):
                    opened.close()
            self.host = self._watcher = self._presence = None

    def _is_orphaned(self) -> bool:
        """Whether the files that it has open were moved or removed from the path."""
        return bool(self._presence) and not self._own_files.is_at(self.directory / _OWN_FILES)

    def agree_with_owner(self, texts: Texts, clock: Clock | None) -> None:
        """Wait for an owner, and raise unless its settings allow these."""
        self._find_owner().close()
        terms = self._handover.read() or Terms({})
        current = current_settings(self.host.engine) if self.host else terms.current
        found = conflicts(texts, terms.opened, current)
        if clock and not (self.host and clock == self._clock):
            found.append("clock is the first opener's")
        if found:
            raise ConfigError(f"{self.directory} is open with other settings: {'; '.join(found)}")

    def _resubscribe(self) -> None:
        """It comes before any other request to a new owner, which might publish."""
        with self._resubscribing:
            if self._is_resubscribing:
                return
            try:
                self._is_resubscribing = True
                for link in self._links:
                    if isinstance(link, ResumingLink):
                        link.follow_takeover()
            finally:
                self._is_resubscribing = False

    def _reach_owner(self) -> Link:
        self._watch()
        with contextlib.ExitStack() as unless_done:
            try:
                link = self._find_owner()
                unless_done.callback(link.close)
                self._resubscribe()  # Only now, since no signal interrupts it.
            except (DataError, ConfigError) as error:
                cause = f"cannot take over {self.directory}: {error}"
                raise ConnectionRefusedError(cause) from error
            unless_done.pop_all()
        return link

    def _find_owner(self) -> Link:
        closed, speak_at = self._closed, monotonic() + _SILENT_WAIT_SECONDS
        while not closed.is_set():
            if self.host:
                return LocalLink(self.host)
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                return SocketLink(str(socket_paths.to_owner(self._held)))
            if not self._try_to_own():
                closed.wait(_RETRY_SECONDS)
            if not self.host and monotonic() > speak_at:
                speak_at += 6 * _SILENT_WAIT_SECONDS
                log.warning(
                    "Waiting for the owner of %s: it is loading or saving, or %s was removed",
                    self.directory,
                    self.socket_path(),
                )
        raise ConnectionRefusedError("the store is closed")

    def _watch(self) -> None:
        """Stand by to take over even while idle, for the sake of those who only know the socket."""
        if not (self.host or self._watcher):
            self.lock.run_within(0, self._start_watcher)

    def _start_watcher(self) -> None:
        if self.users and not (self.host or self._watcher):
            self._watcher = threading.Thread(
                target=self._stand_by, name="russet-guest", daemon=True
            )
            self._watcher.start()

    def _stand_by(self) -> None:
        try:
            is_owner = False
            while not (is_owner or self._closed.wait(_WATCH_SECONDS)):
                is_owner = self._try_to_own()
                self._resubscribe()
        except (DataError, ConfigError, OSError) as error:
            log.error("Cannot take over %s: %s", self.directory, error)

    def _try_to_own(self) -> bool:
        return self.lock.run_within(0, self._take_seat) and self.host is not None

    def _refuse_while_opening(self) -> None:
        """For the thread that holds the lock. The clock is all the host's code that runs then."""
        if self._seat and not self.host:
            raise ConnectionRefusedError("the store's clock called it while it was opening")

    def _take_seat(self) -> None:
        self._refuse_while_opening()
        try:
            if not (self.host or self._closed.is_set()):
                if self._own_files.is_removed and (self.directory / _OWN_FILES).exists():
                    self._enter()  # Another process has opened the path afresh.
                with explained("keep a store in", self.directory):
                    self._seat = (self._own_files / "owner.lock").open("a+b")
                if _try_to_lock(self._seat):
                    self.host = self._start_host()
        finally:
            if not self.host:
                self._leave_seat()

    def _leave_seat(self) -> None:
        seat, self._seat = self._seat, None
        if seat:
            seat.close()

    def _start_host(self) -> Host:
        left = self._handover.read()
        terms = left or Terms(_DEFAULTS | self._texts)
        settings = Settings.parse(terms.opened | terms.current | {"dir": str(self._held.locate())})
        host = Host(settings, self._clock)
        try:
            self._load(host, is_takeover=left is not None)
            self._handover.take_over(host.engine, terms)
            host.engine.tick()  # So that no caller counts fields that expired on disk.
            for path in socket_paths.make_way(self._held):
                host.start().server().listen_unix(path)
        except BaseException:
            host.close(save=False)
            raise
        host.on_close = self._leave_seat
        return host

    def _load(self, host: Host, is_takeover: bool) -> None:
        receipts, deadline = host.engine.part(Receipts), monotonic() + _SECONDS_TO_DIE
        while True:
            try:
                host.engine.part(Persistence).open(
                    directory=self._held,
                    embedded=True,
                    takes_newer=is_takeover,
                    on_annotation=receipts.recovered.read_annotation
                    if is_takeover
                    else ignore_annotation,
                    head_annotations=receipts.lines,
                )
                return
            except DataInUseError:
                if not is_takeover or monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)


def _try_to_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
