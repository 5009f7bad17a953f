"""A store on disk, which any number of processes share, as one of them sees it.

One process, the owner, runs the engine and serves the others, its guests. Once a guest has been
there for a moment, the owner moves the data to a keeper and becomes a guest itself. If an owner
dies, a guest starts another keeper or takes over.

A process stays with the directory that it opened, wherever that is moved, until it opens the path
again.
"""

import contextlib
import logging
import os
from pathlib import Path

from russet._core import ShieldedLock, monotonic
from russet.declare.settings import ConfigError
from russet.kernel.threads import Event, Thread
from russet.persistence.errors import DataError
from russet.persistence.layout import OWN_FILES
from russet.store.backend import Backend, close_all
from russet.store.exits import rest_at_worker_exit
from russet.store.handover import Tenure, Terms
from russet.store.keeper.launch import can_launch, launch_as_first_owner
from russet.store.keeper.lookout import Lookout
from russet.store.keeper.move import move_to_keeper
from russet.store.keywords import Texts, compare
from russet.store.link import Link
from russet.store.owner import Clock, Owner
from russet.store.resuming_link import ResumingLink
from russet.store.shared_directory import SharedDirectory
from russet.store.socket_link import SocketLink
from russet.store.takeover import RETRY_SECONDS, start_owner
from russet.store.waiting import pause

log = logging.getLogger("russet")

_WATCH_SECONDS = 0.05
_SILENT_WAIT_SECONDS = 10
_MOVES_AT_CLOSE = 3
_SECONDS_TO_RETRY_A_MOVE = 4


class DirectoryBackend(Backend):
    _shared: SharedDirectory
    """Open while `_is_open`."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory
        self.users = 0
        """How many stores of this process have it open."""
        self._is_open = False
        self._texts: Texts = {}
        self._clock: Clock | None = None
        self._keeper: bool | None = None
        """The keyword, as the newest store that gave one did."""
        self._is_visit = False
        self._had_keeper = self._has_launched = False
        """`_has_launched` holds until an owner is reached, so a keeper that fails has one try."""
        self._watcher: Thread | None = None
        self._closed = Event()
        self._resubscribing = ShieldedLock()
        self._is_resubscribing = False
        self._parent = 0

    @property
    def address(self) -> Path:
        shared = self._shared
        if self._is_open and not shared.data.is_at(self.directory):
            with contextlib.suppress(OSError):
                return shared.sockets.to_owner()
        return shared.sockets.for_url(self.directory)

    @property
    def key(self) -> str:
        return self._terms().key

    def join(self, texts: Texts, clock: Clock | None, keeper: bool | None, is_visit: bool) -> None:
        with self.lock:
            self._refuse_while_opening()
            try:
                if self._is_open and self._shared.is_orphaned:
                    close_all(self._links)
                    self._release()
                if not self._is_open:
                    self._open(texts, clock, keeper, is_visit)
            except BaseException:
                if not self.users:
                    self._release()
                raise
            self._keeper = self._keeper if keeper is None else keeper
            self._is_visit &= is_visit
            self.users += 1
            self._watch()

    def close(self) -> None:
        """Undo one `join`."""
        with self.lock:
            self.users -= 1
            if not self.users:
                self._release()

    def listen(self) -> None:
        self._watch()

    def continue_in_child(self) -> None:
        super().continue_in_child()
        self._watcher, self._closed, self._has_launched = None, Event(), False
        self._resubscribing, self._is_resubscribing = ShieldedLock(), False
        if self.is_advertised and self.users:
            Thread("russet-orphan", self._stand_by_once_orphaned)

    def prepare_for_fork(self) -> None:
        self._parent = os.getpid()

    def _stand_by_once_orphaned(self) -> None:
        """A daemon may know its store only by the URL, and nobody would serve that."""
        parent, closed = self._parent, self._closed
        while not (self.owner or self._is_watching or closed.wait(_WATCH_SECONDS)):
            if os.getppid() != parent:
                self._watch()

    def meet_owner(self, texts: Texts, clock: Clock | None, seconds: float | None) -> Texts:
        if not self.owner:
            seconds = self._shared.patience() if seconds is None else seconds
            self._find_owner(monotonic() + seconds).close()
        terms = self._terms()
        changes, conflicts = compare(texts, terms.opened, terms.current)
        if clock and not (self.owner and clock == self._clock):
            conflicts.append("clock is the first opener's")
        if conflicts:
            found = "; ".join(conflicts)
            raise ConfigError(f"{self.directory} is open with other settings: {found}")
        return changes

    def _terms(self) -> Terms:
        if owner := self.owner:
            with owner.engine.lock:
                return owner.engine.part(Tenure).terms()
        return self._shared.handover.read() or Terms(self._texts)

    # Opening and closing.

    def _open(self, texts: Texts, clock: Clock | None, keeper: bool | None, is_visit: bool) -> None:
        self._texts, self._clock, self._keeper, self._is_visit = texts, clock, keeper, is_visit
        self._closed, self._had_keeper, self._has_launched = Event(), False, False
        self._shared, self._is_open = SharedDirectory(self.directory), True
        self._ensure_owner()

    def _release(self) -> None:
        self._closed.set()
        try:
            if self._watcher:
                self._watcher.join()
            last_try = monotonic() + _SECONDS_TO_RETRY_A_MOVE
            for _ in range(_MOVES_AT_CLOSE):
                owner = self.owner
                if owner and monotonic() < last_try and self._may_move and self._has_guests():
                    self._move(owner)
            if self.owner:
                self.owner.close(save=not self._shared.data.is_removed)
        finally:
            was_open = self._is_open
            self.owner, self._watcher, self._is_open = None, None, False
            if was_open:
                with contextlib.closing(self._shared):
                    self._see_keeper_out()

    def _has_guests(self) -> bool:
        """Apart from this process, which is leaving."""
        self._shared.give_up_guest_lock()
        return self._shared.has_guests()

    def _see_keeper_out(self) -> None:
        """The last user waits for its end, and may then remove the directory."""
        shared = self._shared
        if not self._has_guests() and shared.has_keeper():
            deadline = monotonic() + shared.patience()
            while shared.has_keeper() and not shared.has_guests() and monotonic() < deadline:
                pause(RETRY_SECONDS)

    # As a guest.

    @property
    def _counts_as_guest(self) -> bool:
        return not (self._is_visit or self._keeper is False)

    def _reach_owner(self, deadline: float) -> Link:
        self._watch()
        with contextlib.ExitStack() as unless_done:
            try:
                link = self._find_owner(deadline)
                unless_done.callback(link.close)
                self._resubscribe()  # Only now, since no signal interrupts it.
            except (DataError, ConfigError) as error:
                cause = f"cannot take over {self.directory}: {error}"
                raise ConnectionRefusedError(cause) from error
            unless_done.pop_all()
        return link

    def _find_owner(self, deadline: float) -> Link:
        closed, speak_at = self._closed, monotonic() + _SILENT_WAIT_SECONDS
        while not closed.is_set:
            if link := self._connect():
                return link
            self._ensure_owner()
            if self.owner:
                continue
            if monotonic() > deadline:
                raise TimeoutError(
                    f"no process serves {self.directory}: the one that has its data is loading or "
                    "saving it, or has been stopped"
                )
            if monotonic() > speak_at:
                speak_at += 6 * _SILENT_WAIT_SECONDS
                log.warning("Waiting for the owner of %s to load or save it", self.directory)
            pause(RETRY_SECONDS)
        raise ConnectionRefusedError("the store is closed")

    def _connect(self) -> Link | None:
        if (owner := self.owner) and (local := owner.open_link()):
            return local
        shared = self._shared
        if (
            self._counts_as_guest
            and not shared.own_files.is_removed
            and not shared.take_guest_lock()
        ):
            return None
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            link = SocketLink.to(shared.sockets.to_owner())
            self._has_launched = False
            return link
        return None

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

    def _watch(self) -> None:
        """Stand by to take over even while idle, for the sake of those who only know the socket."""
        if not (self.owner or self._is_watching):
            self.lock.run_within(0, self._start_watcher)

    @property
    def _is_watching(self) -> bool:
        return self._watcher is not None and not self._watcher.ended.is_set

    def _start_watcher(self) -> None:
        if self.users and not self._is_watching:
            self._watcher = Thread("russet-guest", self._stand_by)

    def _stand_by(self) -> None:
        """An owner starts this to move the data, and goes on with it as a guest."""
        try:
            if owner := self.owner:
                self._move(owner)
            while not (self.owner or self._closed.wait(_WATCH_SECONDS)):
                if self._counts_as_guest and not self._shared.own_files.is_removed:
                    self._shared.take_guest_lock()
                if self._has_launched and (link := self._connect()):
                    link.close()
                self._ensure_owner()
                self._resubscribe()
        except (DataError, ConfigError, OSError) as error:
            log.error("Cannot take over %s: %s", self.directory, error)

    def _ensure_owner(self) -> None:
        """If the store has no owner, start a keeper or become the owner."""
        self.lock.run_within(0, self._ensure_owner_alone)

    def _refuse_while_opening(self) -> None:
        """For the thread that holds the lock. The clock is all the host's code that runs then."""
        if self._is_open and self._shared.has_ownership and not self.owner:
            raise ConnectionRefusedError("the store's clock called it while it was opening")

    def _ensure_owner_alone(self) -> None:
        self._refuse_while_opening()
        if self.owner or self._closed.is_set:
            return
        if self._shared.own_files.is_removed and (self.directory / OWN_FILES).exists():
            # Another process has opened the path afresh.
            former, self._shared = self._shared, SharedDirectory(self.directory)
            former.close()
        shared = self._shared
        try:
            is_free, has_keeper = shared.take_ownership(), shared.has_keeper()
            self._had_keeper |= has_keeper
            if is_free and not (has_keeper or self._starts_keeper()):
                self._own(start_owner(shared, self._texts, self._clock))
        finally:
            if not self.owner:
                shared.give_up_ownership()

    def _starts_keeper(self) -> bool:
        """Say whether the data is left to a keeper, now or at the next try."""
        is_wanted = self._keeper or (self._had_keeper and self._shared.handover.is_left)
        if self._has_launched or not (is_wanted and self._counts_as_guest and self._may_move):
            return False
        try:
            if self._shared.take_guest_lock():
                self._has_launched = launch_as_first_owner(self._shared, self._texts)
        except OSError as error:
            log.warning("Cannot start a keeper for %s: %s", self.directory, error)
            return False
        return True

    # As the owner.

    @property
    def _may_move(self) -> bool:
        return self._keeper is not False and self._clock is None and can_launch()

    def _own(self, owner: Owner) -> None:
        self.owner, self._had_keeper, self._has_launched = owner, False, False
        self._shared.give_up_guest_lock()
        rest_at_worker_exit()
        with owner.engine.lock:
            owner.engine.part(Lookout).begin(self._is_shared, self._begin_move)

    def _is_shared(self) -> bool:
        return self._may_move and bool(self._keeper or self._shared.has_guests())

    def _begin_move(self) -> None:
        self.lock.run_within(0, self._start_watcher)

    def _move(self, owner: Owner) -> None:
        if self._keeper and not self._closed.is_set:
            self._shared.take_guest_lock()
        if not move_to_keeper(owner, self._shared, self.new_guest_link, self._become_guest):
            self._shared.give_up_guest_lock()
            owner.engine.part(Lookout).note_failure()
        elif not self._counts_as_guest:
            self._shared.give_up_guest_lock()

    def _become_guest(self) -> None:
        self.owner, self._had_keeper = None, True
