"""A store's directory, and the locks by which its processes know of each other.

| In `.russet`  | Who holds it                                                               |
|---------------|----------------------------------------------------------------------------|
| `users.lock`  | Every process, shared, so an opener can tell a takeover from a cold start  |
| `owner.lock`  | The process that runs the engine                                           |
| `guests.lock` | Each guest, shared, apart from a tool and an idle forked child             |
| `keeper.lock` | The keeper, from before it starts. No other process becomes the owner then |

The kernel lets go of all of them when a process dies.
"""

import fcntl
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from russet._core import monotonic
from russet.kernel.atomic_file import make_private_directory
from russet.kernel.directory import Directory, User
from russet.kernel.standard_streams import occupy_standard_streams
from russet.persistence.errors import explained
from russet.persistence.layout import OWN_FILES, USERS_LOCK
from russet.store.handover import Handover
from russet.store.inheritance import NO_FORK, close_in_children
from russet.store.socket_paths import DirectorySockets

_LEAST_PATIENCE, _BYTES_A_SECOND = 30, 5_000_000
_SECONDS_FOR_A_REMOVAL = 0.5


class SharedDirectory:
    def __init__(self, path: Path) -> None:
        """Become a user of the directory that is at the path now."""
        self.path = path
        self._owner_lock: BinaryIO | None = None
        self._guest_lock: BinaryIO | None = None
        self._last_opened: dict[str, float] = {}
        occupy_standard_streams()
        with explained("keep a store in", path):
            if not path.exists():
                make_private_directory(path)
            self.data = Directory(path)
            self.data.user = User.behind(self.data / OWN_FILES, self.data / ".")
            (self.data / OWN_FILES).mkdir(0o700, exist_ok=True)
            self.own_files = Directory(self.data / OWN_FILES)
            self.handover = Handover(self.own_files / "handover")
            self.sockets = DirectorySockets(self.data)
            self._presence = self._open(USERS_LOCK)
            self.forget_terms_if_alone()
        close_in_children(self)

    @property
    def is_orphaned(self) -> bool:
        """Whether the files that it has open were moved or removed from the path."""
        return not self.own_files.is_at(self.path / OWN_FILES)

    @property
    def has_ownership(self) -> bool:
        return self._owner_lock is not None

    def forget_terms_if_alone(self) -> None:
        if _try_to_lock(self._presence, fcntl.LOCK_EX):
            self.handover.discard()
        fcntl.flock(self._presence, fcntl.LOCK_SH)

    def take_ownership(self) -> bool:
        with NO_FORK:
            self._owner_lock = self._claim("owner.lock", fcntl.LOCK_EX)
        return self.has_ownership

    def give_up_ownership(self) -> None:
        held, self._owner_lock = self._owner_lock, None
        _release(held)

    def take_guest_lock(self) -> bool:
        """It fails while a keeper is ending, and for the moment that another process looks."""
        with NO_FORK:
            self._guest_lock = self._guest_lock or self._claim("guests.lock", fcntl.LOCK_SH)
        return self._guest_lock is not None

    def give_up_guest_lock(self) -> None:
        held, self._guest_lock = self._guest_lock, None
        _release(held)

    def has_guests(self) -> bool:
        """Of several that leave at once and then ask, one is told that there is none."""

        def test(probe: BinaryIO) -> bool:
            # A conversion that fails gives up the shared lock in the same step.
            return _try_to_lock(probe, fcntl.LOCK_SH) and not _try_to_lock(probe, fcntl.LOCK_EX)

        return self._look("guests.lock", test)

    def outlast_guests(self) -> None:
        """For the keeper: wait until the last one has gone, and let no other register."""
        self._guest_lock = self._open("guests.lock")
        fcntl.flock(self._guest_lock, fcntl.LOCK_EX)

    def has_keeper(self) -> bool:
        return self._look("keeper.lock", lambda probe: not _try_to_lock(probe, fcntl.LOCK_SH))

    def claim_for_keeper(self) -> BinaryIO | None:
        """The caller holds `NO_FORK` until it has passed the file on, and closed it."""
        return self._claim("keeper.lock", fcntl.LOCK_EX)

    def patience(self) -> float:
        """The seconds after which a process that loads or saves the data counts as stuck."""
        size, top = 0, self.data / "."
        with suppress(OSError):
            for entry in (top / name for name in top.names()):
                for file in [entry / name for name in entry.names()] or [entry]:
                    size += file.stat().st_size
        return _LEAST_PATIENCE + size / _BYTES_A_SECOND

    def close(self) -> None:
        self.give_up_guest_lock()
        self.give_up_ownership()
        for opened in (self._presence, self.own_files, self.data):
            opened.close()

    def disown(self) -> None:
        """A forked child is a user too, but neither the owner nor yet a guest."""
        for inherited in filter(None, (self._owner_lock, self._guest_lock)):
            inherited.close()
        self._owner_lock = self._guest_lock = None

    def _open(self, name: str) -> BinaryIO:
        # On NFS, a shared lock needs a descriptor that can read, and an exclusive one, write.
        return (self.own_files / name).open("a+b")

    def _look(self, name: str, test: Callable[[BinaryIO], bool]) -> bool:
        """It makes no file, which would get in the way of `rm -r`."""
        with NO_FORK, suppress(OSError), (self.own_files / name).open("r+b") as probe:
            return test(probe)
        return False

    def _is_being_removed(self, name: str) -> bool:
        """A lock's file that has just gone is not made again yet, or `rm -r` would fail."""
        was_there = monotonic() < self._last_opened.get(name, -math.inf) + _SECONDS_FOR_A_REMOVAL
        return was_there and not (self.own_files / name).exists()

    def _claim(self, name: str, kind: int) -> BinaryIO | None:
        with explained("keep a store in", self.path):
            if self._is_being_removed(name):
                return None
            file, self._last_opened[name] = self._open(name), monotonic()
            if _try_to_lock(file, kind):
                return file
            file.close()
            return None


def _try_to_lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _release(file: BinaryIO | None) -> None:
    if file:
        # Closing is not enough while a child that is being forked has a copy of the descriptor.
        fcntl.flock(file, fcntl.LOCK_UN)
        file.close()
