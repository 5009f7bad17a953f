"""Where a store's Unix socket goes.

A directory's is `russet.sock` in it, if an address can hold that path. Otherwise there are two in
/tmp: one named after the path, for `Store.url`, and one named after the directory itself, for
guests, who must reach the same data when the directory has been renamed.
"""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from russet.kernel.directory import Directory, User
from russet.platform.files import short_path

if TYPE_CHECKING:
    from russet.server.server import Server

_NAME = "russet.sock"
_LONGEST = 100
"""A socket's address holds about this many bytes."""


class DirectorySockets:
    def __init__(self, directory: Directory) -> None:
        self._directory, self._user = directory, directory.user
        self._bound: list[Path] = []

    def for_url(self, path: Path) -> Path:
        """That of the directory at a path."""
        if _fits(path / _NAME):
            return path / _NAME
        return _private_path(self._user) / f"{hashlib.sha256(bytes(path)).hexdigest()[:32]}.sock"

    def to_owner(self) -> Path:
        """Where the owner listens, or `FileNotFoundError`."""
        directory = self._directory
        if (directory / _NAME).exists():
            path = directory.locate() / _NAME
            return path if _fits(path) else Path(short_path(directory.descriptor), _NAME)
        self._by_identity().stat()
        _make_private(self._user)
        return self._by_identity()

    def are_lost(self) -> bool:
        if self._directory.is_removed or (self._directory / _NAME).exists():
            return False
        return len(self._bound) < 2 or not all(path.exists() for path in self._bound)

    def bind(self, server: "Server") -> None:
        self._bound = self._paths()
        if len(self._bound) > 1:
            _make_private(self._user)
            (self._directory / _NAME).unlink(missing_ok=True)
        for path in self._bound:
            if not server.listens_at(path):
                # It is an earlier owner's, perhaps of another directory that had this path.
                path.unlink(missing_ok=True)
                server.listen_unix(path)
                if self._user:
                    self._user.take(path)

    def _paths(self) -> list[Path]:
        place = self._directory.locate()
        return [self.for_url(place), *([] if _fits(place / _NAME) else [self._by_identity()])]

    def _by_identity(self) -> Path:
        found = self._directory.stat()
        return _private_path(self._user) / f"{found.st_dev:x}-{found.st_ino:x}.sock"


class MemorySocket:
    def __init__(self) -> None:
        self.path = _private_path(None) / f"{os.urandom(12).hex()}.sock"

    def are_lost(self) -> bool:
        return not self.path.exists()

    def bind(self, server: "Server") -> None:
        _make_private(None)
        server.listen_unix(self.path)


def is_of_a_store(address: object) -> bool:
    """Whether it is the path of a socket that only a store would listen on."""
    path = Path(address) if isinstance(address, str) else None
    return path is not None and (path.name == _NAME or path.parent == _private_path(None))


def _fits(path: Path) -> bool:
    """Whether both a URL and a socket's address can hold it."""
    return str(path).isprintable() and len(bytes(path)) <= _LONGEST


def _private_path(user: User | None) -> Path:
    # Not TMPDIR, which may be long itself, and may differ between the processes of one store.
    return Path(f"/tmp/russet-{_uid(user)}")


def _make_private(user: User | None) -> None:
    directory = _private_path(user)
    with suppress(FileExistsError):
        directory.mkdir(mode=0o700)
        if user:
            user.take(directory)
    found = directory.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != _uid(user) or found.st_mode & 0o077:
        raise PermissionError(f"{directory} must be a directory that only its user can enter")


def _uid(user: User | None) -> int:
    return user.uid if user else os.geteuid()
