"""Whether any process has a directory open as a store."""

import fcntl
from pathlib import Path

from russet.persistence.layout import OWN_FILES, USERS_LOCK


def has_users(directory: Path) -> bool:
    """Each holds a shared lock, also while there is no owner. No file is made."""
    try:
        with (directory / OWN_FILES / USERS_LOCK).open("r+b") as presence:
            fcntl.flock(presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except BlockingIOError:
        return True
    return False
