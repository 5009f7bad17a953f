"""Keeping data that must make way for other data."""

import itertools
import os

from russet.kernel.directory import Directory, Entry
from russet.persistence.files import whole_file


def free_place(directory: Directory, suffix: str = "") -> Entry:
    """The first of `displaced-1`, `displaced-2` and so on that does not exist."""
    places = (directory / f"displaced-{number}{suffix}" for number in itertools.count(1))
    return next(place for place in places if not place.exists(follow_symlinks=False))


def keep(file: Entry, place: Entry) -> None:
    """Give a file a second name, which takes no room, or else a copy."""
    try:
        os.link(
            file.relative,
            place.relative,
            src_dir_fd=file.directory.descriptor,
            dst_dir_fd=place.directory.descriptor,
        )
    except OSError:
        copy_file(file, place)


def copy_file(file: Entry, place: Entry) -> None:
    import shutil  # It loads three libraries for compression.

    with file.open("rb") as original, whole_file(place) as copy:
        shutil.copyfileobj(original, copy)
