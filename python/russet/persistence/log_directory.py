"""The files of the log, and the steps by which a crash at any moment leaves them loadable.

Only the manifest says what the log is, and it changes by one rename. Its next version is written
before any file takes a name that looks final. So a file of data that no manifest lists is ours to
remove if that draft is there, and otherwise means that the manifest has been damaged.
"""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from russet.engine.atomic_file import sync_directory
from russet.persistence.errors import DataError, explained
from russet.persistence.files import discard, sync_file, whole_file, write_all
from russet.persistence.manifest import Listing, Manifest, Role


class LogDirectory:
    def __init__(self, path: Path, stem: str) -> None:
        self.path = path
        self.single_file = path.parent / stem
        """Where Redis 6 kept the whole log."""
        self.manifest_path = path / f"{stem}.manifest"
        self.draft_base = path / f"temp-{stem}.base"
        self.draft_incremental = path / f"temp-{stem}.incr"
        self._draft_manifest = path / f"temp-{stem}.manifest"
        self._drafts = (self.draft_base, self.draft_incremental, self._draft_manifest)
        self._stem = stem

    def exists(self) -> bool:
        return self.manifest_path.exists() or self.single_file.exists()

    def create(self) -> None:
        if not self.path.is_dir():
            self.path.mkdir()
            sync_directory(self.path.parent)

    def read_manifest(self) -> Manifest:
        with explained("read", self.manifest_path):
            try:
                return Manifest.parse(self.manifest_path.read_bytes())
            except FileNotFoundError:
                return Manifest()

    def chain(self) -> list[Path]:
        """The files to load, in order; none if there is no log."""
        manifest = self.read_manifest()
        self._refuse_unlisted_data(manifest)
        if self._awaits_move(manifest):
            return [self.single_file]
        return [self.path / listing.name for listing in manifest.chain]

    def sizes(self) -> list[int]:
        return [(self.path / each.name).stat().st_size for each in self.read_manifest().chain]

    def discard_empty_single_file(self) -> None:
        """Redis 6 leaves one when it is started beside a snapshot, which it must not hide."""
        is_alone = self.single_file.is_file() and not self.manifest_path.exists()
        if is_alone and not self.single_file.stat().st_size:
            self.single_file.unlink()

    def has_drafts(self) -> bool:
        return any(draft.exists() for draft in self._drafts)

    def tidy(self) -> None:
        """Finish or undo whatever a crash interrupted. Due once the log has loaded."""
        manifest = self.read_manifest()
        if self._draft_manifest.exists():
            for listing in self._unlisted(manifest):
                (self.path / listing.name).unlink()
            sync_directory(self.path)
        for draft in self._drafts:
            discard(draft)
        if self._awaits_move(manifest):
            self.create()
            self._publish([Listing(self._stem, 1, Role.BASE)])
            self.single_file.rename(self.path / self._stem)
            sync_directory(self.path)
            sync_directory(self.path.parent)
        self._remove_replaced(manifest)

    def open_last(self) -> int:
        """A descriptor that appends to the log."""
        if incrementals := self.read_manifest().having(Role.INCREMENTAL):
            return os.open(self.path / incrementals[-1].name, os.O_WRONLY | os.O_APPEND)
        return self.open_next(b"")

    def open_next(self, head: bytes) -> int:
        """Add an incremental file to the log."""
        manifest = self.read_manifest()
        listing = self._next(manifest, Role.INCREMENTAL, "incr.aof")
        descriptor = self.open_draft(head)
        try:
            self._publish([*manifest, listing], self._mover(self.draft_incremental, listing))
        except BaseException:
            os.close(descriptor)
            discard(self.draft_incremental)
            raise
        return descriptor

    def open_draft(self, head: bytes) -> int:
        """Begin an incremental file that is not yet part of the log."""
        discard(self.draft_incremental)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
        descriptor = os.open(self.draft_incremental, flags, 0o666)
        try:
            if head:
                write_all(descriptor, head)
                sync_file(descriptor)
        except BaseException:
            os.close(descriptor)
            discard(self.draft_incremental)
            raise
        return descriptor

    def install_base(self, suffix: str, *, keeps_last: bool, adds_draft: bool) -> None:
        """Make the draft base the log, followed by the last incremental file or the draft one."""
        manifest = self.read_manifest()
        kept = [self._next(manifest, Role.BASE, f"base.{suffix}")]
        moves = [self._mover(self.draft_base, kept[0])]
        if keeps_last:
            kept.append(manifest.having(Role.INCREMENTAL)[-1])
        if adds_draft:
            kept.append(self._next(manifest, Role.INCREMENTAL, "incr.aof"))
            moves.append(self._mover(self.draft_incremental, kept[-1]))
        others = [each for each in (*manifest, *self._unlisted(manifest)) if each not in kept]
        listings = (kept[0], *(replace(each, role=Role.REPLACED) for each in others), *kept[1:])
        self._publish(listings, *moves)
        self._remove_replaced(Manifest(listings))

    def _publish(self, listings: Iterable[Listing], *moves: Callable[[], object]) -> None:
        with whole_file(self._draft_manifest) as file:
            file.write(Manifest(tuple(listings)).render())
        for move in moves:
            move()
        if moves:
            sync_directory(self.path)
        self._draft_manifest.replace(self.manifest_path)
        sync_directory(self.path)

    def _mover(self, draft: Path, listing: Listing) -> Callable[[], object]:
        return lambda: draft.rename(self.path / listing.name)

    def _remove_replaced(self, manifest: Manifest) -> None:
        if replaced := manifest.having(Role.REPLACED):
            for name in {each.name for each in replaced} - {each.name for each in manifest.chain}:
                (self.path / name).unlink(missing_ok=True)
            self._publish(manifest.chain)

    def _next(self, manifest: Manifest, role: Role, suffix: str) -> Listing:
        known = (*manifest, *self._present())
        number = 1 + max((each.number for each in known if each.role is role), default=0)
        return Listing(f"{self._stem}.{number}.{suffix}", number, role)

    def _present(self) -> list[Listing]:
        pattern = re.compile(rf"{re.escape(self._stem)}\.([0-9]+)\.(base\.(?:rdb|aof)|incr\.aof)")
        names = sorted(path.name for path in self.path.iterdir()) if self.path.is_dir() else []
        matches = filter(None, map(pattern.fullmatch, names))
        return [Listing(found[0], int(found[1]), Role(found[2][0])) for found in matches]

    def _unlisted(self, manifest: Manifest) -> list[Listing]:
        listed = {listing.name for listing in manifest}
        return [listing for listing in self._present() if listing.name not in listed]

    def _awaits_move(self, manifest: Manifest) -> bool:
        names = [listing.name for listing in manifest.chain]
        is_listed_alone = names == [self._stem] and not (self.path / self._stem).exists()
        return (not names or is_listed_alone) and self.single_file.is_file()

    def _refuse_unlisted_data(self, manifest: Manifest) -> None:
        if self._draft_manifest.exists():
            return
        latest = max((each.number for each in manifest.having(Role.INCREMENTAL)), default=0)
        for listing in self._unlisted(manifest):
            is_base, path = listing.role is Role.BASE, self.path / listing.name
            is_needed = not manifest.having(Role.BASE) if is_base else listing.number > latest
            if is_needed and path.stat().st_size:
                raise DataError(
                    f"{path} holds data, but {self.manifest_path.name} does not list it: "
                    "restore the manifest, or move the file away"
                )
