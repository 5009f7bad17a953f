"""Why data could not be opened or saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from russet._core import CommandError, DamageError
from russet.kernel.directory import Entry


class DataError(OSError):
    """The message is one line, which names the file and the cause."""


class DataInUseError(DataError):
    """Another process, or another engine, writes the same files."""


def is_unsupported(error: Exception) -> bool:
    """Whether a file failed to load for what this engine lacks, and not for damage."""
    return any(words in str(error) for words in ("russet does not", "`databases` setting"))


@contextmanager
def explained(action: str, path: Path | Entry) -> Iterator[None]:
    """Turn a failure into a `DataError` that reads "cannot `action` `path`: cause"."""
    try:
        yield
    except DataError:
        raise
    except (OSError, DamageError, CommandError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise DataError(f"cannot {action} {path}: {cause}") from error
