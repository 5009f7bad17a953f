"""Writing all of a file, or none of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from russet.kernel.atomic_file import discard
from russet.kernel.directory import Entry
from russet.platform.files import sync_file


def write_all(descriptor: int, data: bytes | bytearray) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        with memoryview(data) as view:
            written += os.write(descriptor, view[written:])


@contextmanager
def whole_file(path: Entry) -> Iterator[BinaryIO]:
    """A new file, which is on disk at the end of the block, or else is removed."""
    try:
        with path.open("wb") as file:
            yield file
            file.flush()
            sync_file(file.fileno())
    except BaseException:
        discard(path)
        raise
