"""What the log's files were like when we last changed them, to tell what others have done since."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from russet.kernel.directory import Entry
from russet.persistence.manifest import Manifest


@dataclass(frozen=True, slots=True)
class Fault:
    cause: str
    is_foreign: bool = False
    """What lies there may be somebody's data, and must not be written over."""


class Inventory:
    def __init__(self) -> None:
        self.manifest = Manifest()
        self.manifest_text: bytes | None = None
        self._files: dict[str, os.stat_result] = {}

    def note(self, files: Iterable[Entry]) -> None:
        """Count these as ours, as they are now."""
        self._files |= {file.name: found for file in files if (found := file.find())}

    def note_manifest(self, manifest: Manifest, text: bytes | None) -> None:
        self.manifest, self.manifest_text = manifest, text

    def forget(self, name: str) -> None:
        self._files.pop(name, None)

    def knows(self, name: str) -> bool:
        return name in self._files

    def compare_manifest(self, file: Entry) -> Fault | None:
        try:
            text = file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None if self.manifest_text is None else Fault(f"{file} was removed")
        if text == self.manifest_text:
            return None
        return Fault(f"{file} was replaced", is_foreign=bool(text))

    def compare(self, file: Entry, *, is_last: bool, size: int | None) -> Fault | None:
        """The last file grows, so it is held only to the `size` that its writer gives, if any."""
        known, found = self._files.get(file.name), file.find()
        if not found:
            return Fault(f"{file} was removed")
        if not (known and os.path.samestat(known, found)):
            return Fault(f"{file} was replaced", is_foreign=found.st_size > 0)
        expected = size if is_last else known.st_size
        if expected is not None and found.st_size > expected:
            return Fault(f"another program has written to {file}", is_foreign=True)
        if expected is not None and found.st_size < expected:
            return Fault(f"{file} was cut short")
        if not is_last and found.st_mtime_ns != known.st_mtime_ns:
            return Fault(f"{file} was changed")
        return None
