"""Backing a store up, and restoring it, from any process that has it open.

Each try has a connection of its own to the owner of the moment. If that owner goes, the next try
starts from the beginning.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from russet.kernel.progress import OnProgress, ignore_progress
from russet.persistence.destinations import backup_file
from russet.persistence.errors import DataError, explained
from russet.persistence.restoring import UnsyncedRestoreError
from russet.replication.dialogue import Dialogue, RefusedError
from russet.replication.fetching import fetch_snapshot
from russet.store.backend import Backend
from russet.store.link import Link
from russet.store.local_link import LocalLink
from russet.store.restores import TRY_AGAIN, UNSYNCED
from russet.store.targets import FileName
from russet.store.waiting import pause

T = TypeVar("T")

_MOST_OWNERS = 10
"""A store that hangs up this often in a row is not changing hands: it is turning clients away."""
_MOST_INTERRUPTIONS = 100
_PIECE_SIZE = 256 << 10
"""Less than the lowest limit that a store can put on a request."""
_SECONDS_BETWEEN_TRIES = 0.05


def back_up(
    open_backend: Callable[[], Backend], name: FileName, on_progress: OnProgress = ignore_progress
) -> int:
    """Give the file's size."""
    with backup_file(name) as file:

        def attempt(owner: Dialogue) -> int:
            file.seek(0)
            file.truncate()
            return fetch_snapshot(owner, file, on_progress)

        return _with_owner(open_backend, attempt)


def restore(
    open_backend: Callable[[], Backend], name: FileName, on_progress: OnProgress = ignore_progress
) -> None:
    with open_backup(name) as file:
        _with_owner(open_backend, lambda owner: _send(file, name, owner, on_progress))


def open_backup(name: FileName) -> BinaryIO:
    path = Path(name).expanduser()
    with explained("restore", path):
        if path.exists() and not path.is_file():
            raise DataError(f"cannot restore {name}: it is not a regular file; give an RDB file")
        return path.open("rb")


def _send(file: BinaryIO, name: FileName, owner: Dialogue, on_progress: OnProgress) -> None:
    def ask(*words: object) -> bool:
        owner.send("CLIENT", *words)
        answer = owner.read_reply()
        code, _, cause = str(answer).partition(" ")
        if not isinstance(answer, RefusedError) or code == TRY_AGAIN:
            return code != TRY_AGAIN
        if code == UNSYNCED:
            raise UnsyncedRestoreError(cause)
        raise DataError(f"cannot restore {name}: {cause}. The store is unchanged")

    size = os.fstat(file.fileno()).st_size
    for _ in range(_MOST_INTERRUPTIONS):
        file.seek(0)
        while piece := file.read(_PIECE_SIZE):
            ask("UPLOAD", piece)
            on_progress(file.tell(), size)
        if ask("RESTORE"):
            return
    raise DataError(f"cannot restore {name}: other work on the store's files keeps stopping it")


def _with_owner(open_backend: Callable[[], Backend], attempt: Callable[[Dialogue], T]) -> T:
    for _ in range(_MOST_OWNERS):
        try:
            with _admitted(open_backend()) as owner:
                return attempt(owner)
        except (ConnectionResetError, ConnectionAbortedError, BrokenPipeError):
            pause(_SECONDS_BETWEEN_TRIES)
    raise ConnectionResetError(f"the store closed the connection {_MOST_OWNERS} times in a row")


@contextmanager
def _admitted(backend: Backend) -> Iterator[Dialogue]:
    with closing(backend.open_plain_link()) as link:
        owner = _Owner(link)
        owner.ask("CLIENT", "ADMIT", backend.key)
        # Once it is admitted, a move to a keeper ends the connection and does not take it along.
        if isinstance(link, LocalLink) and link.successor:
            raise ConnectionResetError("the store's data has moved")
        yield owner


class _Owner(Dialogue):
    def __init__(self, link: Link) -> None:
        super().__init__("the store")
        self._link = link

    def _transmit(self, data: bytes) -> None:
        self._link.send(data)

    def _receive(self) -> bytes:
        if not (data := self._link.receive()):
            self._link.wait(None)
        return data
