"""Writing files so that they survive a crash or a power cut."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def sync_file(descriptor: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync stops at the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def write_all(descriptor: int, data: bytes | bytearray) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        with memoryview(data) as view:
            written += os.write(descriptor, view[written:])


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A new file, which is on disk at the end of the block, or else is removed."""
    try:
        with path.open("wb") as file:
            yield file
            file.flush()
            sync_file(file.fileno())
    except BaseException:
        discard(path)
        raise


def discard(path: Path) -> None:
    """Remove a file that does no harm if it stays."""
    with suppress(OSError):
        path.unlink()
