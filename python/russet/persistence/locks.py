"""The right to write a data file. The kernel takes it back from a process that dies."""

import errno
import fcntl
import logging
import os
from contextlib import suppress
from pathlib import Path

from russet.kernel.atomic_file import discard
from russet.kernel.directory import Directory, Entry
from russet.persistence.errors import DataInUseError, explained

log = logging.getLogger("russet")

_NO_LOCKS_HERE = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


class WriterLock:
    """A lock on a hidden file beside the data, which is itself replaced by renaming."""

    def __init__(self, data: Path | Entry, way_out: str, *, shown: object = None) -> None:
        if isinstance(data, Path):
            with explained("write to", data.parent):
                data = Directory(data.parent) / data.name
        self.data = data
        self._path = data.with_name(f".{data.name}.lock")
        self._descriptor = -1
        self._refusal = (
            f"another process is writing {shown or data}: stop that one, or give this one {way_out}"
        )
        self.renew()

    def renew(self) -> None:
        """Take it again if its file has been removed, or raise `DataError`."""
        with explained("write to", self.data.parent):
            try:
                while not self._is_held():
                    self._take()
            except BlockingIOError:
                raise DataInUseError(self._refusal) from None

    def release(self) -> None:
        with suppress(OSError):
            if self._is_held():
                discard(self._path)
                # Closing is not enough while a forked child has a copy of the descriptor.
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self.disown()

    def disown(self) -> None:
        """Close the descriptor, and leave the lock to whoever else has it."""
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _is_held(self) -> bool:
        found = self._path.find() if self._descriptor >= 0 else None
        return found is not None and os.path.samestat(found, os.fstat(self._descriptor))

    def _take(self) -> None:
        self.disown()
        try:
            # On NFS, an exclusive lock needs a descriptor that can write.
            self._descriptor = self._path.open_descriptor(os.O_RDWR | os.O_CREAT)
        except PermissionError:  # Another user may have left the file.
            self._descriptor = self._path.open_descriptor(os.O_RDONLY | os.O_CREAT)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in _NO_LOCKS_HERE:
                self.disown()
                raise
            log.warning("%s cannot be locked against a second writer: %s", self.data, error)
