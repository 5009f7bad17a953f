"""A directory that is held open, and paths that start at it.

A path may come to mean another directory at any moment, as when `data` is renamed and made anew.
Whatever is reached through the descriptor stays in the directory that was opened.
"""

import errno
import mmap
import os
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import BinaryIO, Literal, NamedTuple

from russet.kernel.standard_streams import occupy_standard_streams
from russet.platform.files import HOLD_DIRECTORY, current_path

_NOT_THERE = (FileNotFoundError, NotADirectoryError)


class User(NamedTuple):
    uid: int
    gid: int

    @classmethod
    def behind(cls, *places: "Path | Entry") -> "User | None":
        """For root: the owner of the first of some places that exists and is not root's."""
        for place in places if os.geteuid() == 0 else ():
            with suppress(*_NOT_THERE):
                if (found := place.stat()).st_uid:
                    return cls(found.st_uid, found.st_gid)
        return None

    def take(self, path: Path | str, directory: int | None = None) -> None:
        """Become the owner of what root has just made."""
        with suppress(PermissionError):  # The file system keeps no owners, or squashes root.
            os.chown(path, *self, dir_fd=directory, follow_symlinks=False)


class Directory:
    descriptor = -1
    user: User | None = None
    """For root: whose the new files must be. It holds for that user's directories within, too."""

    def __init__(self, place: "Path | Entry") -> None:
        if isinstance(place, Entry):
            self.path, self.descriptor = place.path, place.open_descriptor(HOLD_DIRECTORY)
            user = place.directory.user
            # A link must not lead root to give the user a file in somebody else's directory.
            if user and (self.stat().st_uid == user.uid or self.is_at(place.directory / ".")):
                self.user = user
        else:
            self.path, self.descriptor = place.absolute(), os.open(place, HOLD_DIRECTORY)

    def __truediv__(self, name: str) -> "Entry":
        return Entry(self, PurePath(name))

    def __del__(self) -> None:
        self.close()

    @property
    def is_removed(self) -> bool:
        return not self.stat().st_nlink

    def stat(self) -> os.stat_result:
        return os.fstat(self.descriptor)

    def is_at(self, place: "Path | Entry") -> bool:
        try:
            return os.path.samestat(place.stat(), self.stat())
        except (*_NOT_THERE, PermissionError):
            return False

    def locate(self) -> Path:
        """Where it is now, for what takes no descriptor. `path` is where it was when opened."""
        return self.path if self.is_at(self.path) else Path(current_path(self.descriptor))

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


@dataclass(frozen=True, slots=True)
class Entry:
    """A path within a `Directory`. What it shares with `Path` has the same meaning."""

    directory: Directory
    relative: PurePath

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "Entry":
        return Entry(self.directory, self.relative / name)

    @property
    def path(self) -> Path:
        """For messages alone."""
        return self.directory.path / self.relative

    @property
    def name(self) -> str:
        return self.relative.name

    @property
    def suffix(self) -> str:
        return self.relative.suffix

    @property
    def parent(self) -> "Entry":
        return Entry(self.directory, self.relative.parent)

    def with_name(self, name: str) -> "Entry":
        return self.parent / name

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.relative, dir_fd=self._start, follow_symlinks=follow_symlinks)

    def find(self, *, follow_symlinks: bool = True) -> os.stat_result | None:
        """Its status, if it exists."""
        try:
            return self.stat(follow_symlinks=follow_symlinks)
        except _NOT_THERE:
            return None

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return self.find(follow_symlinks=follow_symlinks) is not None

    def names(self) -> list[str]:
        """Those in the directory that it names, in order; none if there is no such directory."""
        try:
            descriptor = self.open_descriptor(os.O_RDONLY | os.O_DIRECTORY)
        except _NOT_THERE:
            return []
        try:
            return sorted(os.listdir(descriptor))  # noqa: PTH208
        finally:
            os.close(descriptor)

    def open_descriptor(self, flags: int, mode: int = 0o666) -> int:
        if flags & os.O_CREAT:
            occupy_standard_streams()
            if self.directory.user:
                with suppress(*[] if flags & os.O_EXCL else [FileExistsError]):
                    return self._create_for_user(flags, mode)
                flags &= ~os.O_CREAT
        return os.open(self.relative, flags, mode, dir_fd=self._start)

    def open(self, mode: Literal["rb", "wb", "r+b", "a+b"]) -> BinaryIO:
        return open(self.path, mode, opener=lambda _, flags: self.open_descriptor(flags))

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def mkdir(self, mode: int = 0o777, *, exist_ok: bool = False) -> None:
        with suppress(*[FileExistsError] * exist_ok), closing(Directory(self.parent)) as parent:
            os.mkdir(self.name, mode, dir_fd=parent.descriptor)
            if parent.user:
                parent.user.take(self.name, parent.descriptor)

    def replace(self, target: "Entry") -> None:
        os.replace(self.relative, target.relative, src_dir_fd=self._start, dst_dir_fd=target._start)

    def unlink(self, *, missing_ok: bool = False) -> None:
        with suppress(*[FileNotFoundError] * missing_ok):
            os.unlink(self.relative, dir_fd=self._start)

    def _create_for_user(self, flags: int, mode: int) -> int:
        with closing(Directory(self.parent)) as parent:
            descriptor = os.open(self.name, flags | os.O_EXCL, mode, dir_fd=parent.descriptor)
        if parent.user:
            with suppress(PermissionError):
                os.fchown(descriptor, *parent.user)
        return descriptor

    @property
    def _start(self) -> int:
        if self.directory.descriptor < 0:
            raise OSError(errno.EBADF, "the directory has been closed")
        return self.directory.descriptor


def map_for_reading(file: BinaryIO, length: int) -> mmap.mmap:
    """It is here since every store imports this module at its start, while it surely can."""
    return mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ)
