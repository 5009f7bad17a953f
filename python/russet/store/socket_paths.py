"""Where a store's Unix socket goes.

A directory's is `russet.sock` in it, if an address can hold that path. Otherwise there are two in
/tmp: one named after the path, for `Store.url`, and one named after the directory itself, for
guests, who must reach the same data when the directory has been renamed.
"""

import hashlib
import os
import secrets
import stat
from pathlib import Path

from russet.engine.directory import Directory

_NAME = "russet.sock"
_LONGEST = 100
"""A socket's address holds about this many bytes."""


def for_directory(directory: Path) -> Path:
    if _fits(directory / _NAME):
        return directory / _NAME
    return _private_directory() / f"{hashlib.sha256(bytes(directory)).hexdigest()[:32]}.sock"


def make_way(directory: Directory) -> list[Path]:
    """For a new owner: remove the sockets of earlier ones, and give the paths to listen on."""
    (directory / _NAME).unlink(missing_ok=True)
    place = directory.locate()
    if _fits(place / _NAME):
        return [place / _NAME]
    # The owner of a directory that had this path before may be listening still.
    for_directory(place).unlink(missing_ok=True)
    return [for_directory(place), _private_directory() / _name_by_identity(directory)]


def to_owner(directory: Directory) -> Path:
    """Where its owner listens, or `FileNotFoundError`."""
    if (directory / _NAME).exists():
        path = directory.locate() / _NAME
        return path if _fits(path) else Path(f"/proc/self/fd/{directory.descriptor}", _NAME)
    name = _name_by_identity(directory)
    (_private_path() / name).stat()
    return _private_directory() / name


def for_memory() -> Path:
    return _private_directory() / f"{secrets.token_hex(12)}.sock"


def _fits(path: Path) -> bool:
    """Whether both a URL and a socket's address can hold it."""
    return str(path).isprintable() and len(bytes(path)) <= _LONGEST


def _name_by_identity(directory: Directory) -> str:
    found = directory.stat()
    return f"{found.st_dev:x}-{found.st_ino:x}.sock"


def _private_path() -> Path:
    # Not TMPDIR, which may be long itself, and may differ between the processes of one store.
    return Path(f"/tmp/russet-{os.geteuid()}")


def _private_directory() -> Path:
    directory = _private_path()
    directory.mkdir(mode=0o700, exist_ok=True)
    found = directory.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(f"{directory} must be a directory that only this user can enter")
    return directory
