"""Where a store's Unix socket goes."""

import hashlib
import os
import secrets
import stat
from pathlib import Path

_LONGEST = 100
"""A socket's address holds about this many bytes."""


def for_directory(directory: Path) -> Path:
    path = directory / "russet.sock"
    fits_a_url = str(path).isprintable()
    if fits_a_url and len(bytes(path)) <= _LONGEST:
        return path
    return _private_directory() / f"{hashlib.sha256(bytes(directory)).hexdigest()[:32]}.sock"


def for_memory() -> Path:
    return _private_directory() / f"{secrets.token_hex(12)}.sock"


def _private_directory() -> Path:
    # Not TMPDIR, which may be long itself, and may differ between the processes of one store.
    directory = Path(f"/tmp/russet-{os.geteuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    found = directory.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(f"{directory} must be a directory that only this user can enter")
    return directory
