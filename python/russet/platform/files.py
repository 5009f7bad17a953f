"""Syncing files, and reaching a directory through its descriptor."""

import fcntl
import os
import sys

HOLD_DIRECTORY = os.O_DIRECTORY | getattr(os, "O_PATH", os.O_RDONLY)
"""Flags that open a directory only to start paths at it. On Linux that needs no right to read."""
OPEN_DESCRIPTORS = "/proc/self/fd" if sys.platform == "linux" else "/dev/fd"
"""It lists them. Some builds of Python close a range one by one, so a range must be short."""
_FS_IOC_GETVERSION = 0x80087601 if sys.maxsize > 2**32 else 0x80047601


def sync_file(descriptor: int, *, with_metadata: bool = False) -> None:
    if sys.platform == "darwin":  # There, fsync stops at the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        (os.fsync if with_metadata else os.fdatasync)(descriptor)


def current_path(descriptor: int) -> str:
    """Where an open file or directory is now."""
    if sys.platform == "darwin":
        found = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
        return os.fsdecode(found.partition(b"\0")[0])
    return os.readlink(short_path(descriptor))


def short_path(descriptor: int) -> str:
    """A path that leads this process to an open directory, however deep that is. It needs Linux."""
    return f"/proc/self/fd/{descriptor}"


def inode_generation(descriptor: int) -> str:
    """What tells a file from an earlier one with its inode number. Some file systems raise."""
    if sys.platform != "linux":
        return ""
    return fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8)).rstrip(b"\0").hex()
