"""The names of the files in a data directory, for those who have no engine open on it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from glob import escape
from pathlib import Path

from russet.kernel.directory import Directory
from russet.persistence.errors import DataInUseError
from russet.persistence.locks import WriterLock
from russet.persistence.log_directory import LogDirectory
from russet.persistence.settings import APPENDDIRNAME, APPENDFILENAME, DBFILENAME
from russet.platform.processes import programs_working_in

OWN_FILES = ".russet"
"""Where an embedded store keeps its locks."""
USERS_LOCK = "users.lock"


@dataclass(frozen=True, slots=True)
class Layout:
    snapshot: str = DBFILENAME.default
    log: str = APPENDDIRNAME.default
    stem: str = APPENDFILENAME.default

    def log_in(self, data: Directory) -> LogDirectory:
        return LogDirectory(data, self.log, self.stem)

    def has_data(self, path: Path) -> bool:
        has_log = (path / self.log).is_dir() and any((path / self.log).iterdir())
        return has_log or (path / self.snapshot).exists() or (path / self.stem).exists()

    @contextmanager
    def locked(self, data: Directory) -> Iterator[None]:
        """Keep every russet from writing the files, or raise `DataInUseError`."""
        if has_peer(data.path):
            raise in_use(data.path)
        with ExitStack() as locks:
            try:
                locks.callback(WriterLock(data / self.snapshot, "").release)
                locks.callback(self.log_in(data).lock().release)
            except DataInUseError:
                raise in_use(data.path) from None
            yield


def has_peer(path: Path) -> bool:
    """Redis and Valkey take no lock, but they work in their `dir`."""
    return not programs_working_in(path).isdisjoint(("redis-server", "valkey-server"))


def in_use(path: Path) -> DataInUseError:
    return DataInUseError(f"{path} is in use: stop the server or the programs that have it open")


def stems_in(path: Path) -> list[str]:
    """The `appendfilename` of each log whose own directory this is."""
    stems = (manifest.stem for manifest in sorted(path.glob("*.manifest")))
    return [
        stem for stem in stems if stem == Layout().stem or any(path.glob(f"{escape(stem)}.*.aof"))
    ]


def is_data_file(path: Path) -> bool:
    """Whether a file of this name would be taken for part of a data directory."""
    parent, name, usual, users = path.parent, path.name, Layout(), Path(OWN_FILES, USERS_LOCK)
    if any(each.name == OWN_FILES and (each / USERS_LOCK).exists() for each in path.parents):
        return True
    if os.path.lexists(parent / f".{name}.lock"):
        return True
    if any(name.removeprefix("temp-").startswith(stem) for stem in stems_in(parent)):
        return True
    is_data_directory = any((parent / each).exists() for each in (users, usual.log))
    is_lock = name.startswith(".") and name.endswith(".lock")
    is_reserved = name in (usual.snapshot, usual.log, usual.stem, "russet.sock") or is_lock
    return name.startswith("temp-russet-") or (is_data_directory and is_reserved)
