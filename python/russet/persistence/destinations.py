"""The file that a backup is written to."""

import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from russet.kernel.atomic_file import replacing
from russet.kernel.directory import Directory
from russet.persistence.errors import DataError, explained
from russet.persistence.layout import is_data_file


@contextmanager
def backup_file(name: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """It is its user's alone, and takes its name at the end of the block, whole and on disk."""
    with explained("write", Path(name)):
        path = Path(os.path.realpath(Path(name).expanduser()))
        if is_data_file(path) or is_data_file(Path(name).expanduser().absolute()):
            raise DataError(
                f"cannot write {name}: a store or a server keeps its own data there; "
                "choose another name"
            )
        directory = Directory(path.parent)
    with closing(directory):
        found = (directory / path.name).find()
        if found and not stat.S_ISREG(found.st_mode):
            raise DataError(f"cannot write {name}: it is not a regular file; give a file's name")
        try:
            with replacing(directory / path.name) as file:
                yield file
        except OSError as error:
            if isinstance(error, ConnectionError | TimeoutError) or not error.strerror:
                raise  # It is the source's.
            raise DataError(f"cannot write {name}: {error.strerror}") from error
