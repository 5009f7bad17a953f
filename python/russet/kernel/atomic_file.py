"""Writing files so that they survive a crash or a power cut."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from russet.kernel.directory import Directory, Entry, User
from russet.platform.files import sync_file


def sync_directory(path: Entry) -> None:
    """Bring to disk the names that were made, changed or removed in it."""
    descriptor = path.open_descriptor(os.O_RDONLY)
    try:
        sync_file(descriptor, with_metadata=True)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EBADF):  # The file system has no such thing.
            raise
    finally:
        os.close(descriptor)


def discard(path: Entry) -> None:
    """Remove a file that does no harm if it stays."""
    with suppress(OSError):
        path.unlink()


def replace_file(path: Path | Entry, content: bytes) -> None:
    """A crash leaves either the old file or the whole of the new one.

    It may hold passwords, so it keeps its mode, and a new one is its owner's alone.
    """
    if isinstance(path, Path):
        path = path.resolve()
        with closing(Directory(path.parent)) as directory:
            replace_file(directory / path.name, content)
        return
    with replacing(path) as file:
        if former := path.find():
            os.fchmod(file.fileno(), stat.S_IMODE(former.st_mode))
        file.write(content)


@contextmanager
def replacing(path: Entry) -> Iterator[BinaryIO]:
    """A private file, which takes the place of `path` if the block ends well."""
    temporary = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    descriptor = temporary.open_descriptor(os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            sync_file(descriptor, with_metadata=True)
        temporary.replace(path)
    except BaseException:
        discard(temporary)
        raise
    sync_directory(path.parent)


def make_private_directory(path: Path) -> None:
    """Unless it exists, make it for this user alone, and any parents as `mkdir -p` does.

    Root makes them for the user in whose directory they lie.
    """
    missing = [each for each in (path, *path.parents) if not each.exists()]
    user = User.behind(missing[-1].parent) if missing else None
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    for made in missing:
        if user:
            user.take(made)
        # A parent may be open to writing and not to reading, which a sync needs.
        with suppress(PermissionError), closing(Directory(made.parent)) as parent:
            sync_directory(parent / ".")
