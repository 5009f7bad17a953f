"""The right to write a data file. The kernel takes it back from a process that dies."""

import fcntl
import os
from pathlib import Path

from russet.persistence.errors import DataInUseError, explained
from russet.persistence.files import discard


class WriterLock:
    """A lock on a hidden file beside the data, which is itself replaced by renaming."""

    def __init__(self, data: Path, way_out: str, *, shown: Path | None = None) -> None:
        self.data = data
        self._path = data.with_name(f".{data.name}.lock")
        self._descriptor = -1
        with explained("write to", data.parent):
            try:
                while not self._take():
                    pass
            except BlockingIOError:
                raise DataInUseError(
                    f"another process is writing {shown or data}: "
                    f"stop that one, or give this one {way_out}"
                ) from None

    def release(self) -> None:
        if self._descriptor >= 0:
            discard(self._path)
            # Closing is not enough while a forked child has a copy of the descriptor.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self.disown()

    def disown(self) -> None:
        """Close the descriptor, and leave the lock to whoever else has it."""
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _take(self) -> bool:
        """Lock the file, unless its last holder removes it meanwhile."""
        self._descriptor = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o666)
        is_held = False
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = os.path.samestat(os.fstat(self._descriptor), self._path.stat())
        except FileNotFoundError:
            pass
        finally:
            if not is_held:
                self.disown()
        return is_held
