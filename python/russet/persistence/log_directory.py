"""The files of the log, and the steps by which a crash at any moment leaves them loadable.

Only the manifest says what the log is, and it changes by one rename. Its next version is written
before any file takes a name that looks final. So a file of data that no manifest lists is ours to
remove if that draft is there, and otherwise means that the manifest has been damaged.

A rewrite commits on its own thread, and holds `_changing` meanwhile. All else needs the engine.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from russet.kernel.atomic_file import discard, sync_directory
from russet.kernel.directory import Directory, Entry
from russet.kernel.unpatched import thread
from russet.persistence.errors import DataError, explained
from russet.persistence.files import whole_file, write_all
from russet.persistence.inventory import Fault, Inventory
from russet.persistence.lineage import Mark
from russet.persistence.locks import WriterLock
from russet.persistence.manifest import Listing, Manifest, Role
from russet.platform.files import sync_file


class LogDirectory:
    def __init__(self, data: Directory, name: str, stem: str) -> None:
        self.data = data
        self.place = data / name
        self.path = self.place
        """Once the log is ours, it starts at the log's own directory, wherever that is moved."""
        self.single_file = data / stem
        """Where Redis 6 kept the whole log."""
        self.keeps_replaced: Callable[[], bool] = lambda: False
        """Whether the files that a rewrite has replaced stay, and stay in the manifest."""
        self._stem = stem
        self._ours = Inventory()
        self._changing = thread.RLock()

    @property
    def manifest(self) -> Manifest:
        """As we last read or wrote it."""
        return self._ours.manifest

    @property
    def manifest_path(self) -> Entry:
        return self.path / f"{self._stem}.manifest"

    @property
    def draft_base(self) -> Entry:
        return self.path / f"temp-{self._stem}.base"

    @property
    def draft_incremental(self) -> Entry:
        return self.path / f"temp-{self._stem}.incr"

    def watched(self) -> tuple[int, list[str]]:
        """The data directory's descriptor, and the paths from it of the manifest and its files."""
        names = (self.manifest_path.name, *(each.name for each in self.manifest.chain))
        return self.data.descriptor, [f"{self.place.name}/{name}" for name in names]

    def lock(self) -> WriterLock:
        """It lies beside the directory or, if that is a link, beside where the link leads."""
        place: Entry | Path = self.place
        with explained("open", self.place):
            found = self.place.find(follow_symlinks=False)
            if found and stat.S_ISLNK(found.st_mode):
                place = (self.data.locate() / self.place.name).resolve()
        locked = place.with_name(f"{place.name}-{self._stem}")
        return WriterLock(locked, "another `dir` or `appenddirname`", shown=self.place)

    def exists(self) -> bool:
        return self.manifest_path.exists() or self.single_file.exists()

    def adopt(self, *, even_if_damaged: bool = False) -> None:
        """Count what is there as ours, to go on with or to replace."""
        self.let_go()
        if self.place.exists():
            self.path = Directory(self.place) / "."
        try:
            self._ours.note_manifest(*self._read_manifest())
        except DataError:
            if not even_if_damaged:
                raise
            self._ours.note_manifest(Manifest(), self.manifest_path.read_bytes())
        self._ours.note(self._files((*self.manifest, *self._present())))

    def let_go(self) -> None:
        """Count nothing that is there as ours."""
        self.path, self._ours = self.place, Inventory()

    def create(self) -> None:
        """Make the directory, if we have none or ours has gone. `fault` has found no obstacle."""
        if self.path is self.place or not self.path.directory.is_at(self.place):
            self.place.mkdir(exist_ok=True)
            sync_directory(self.place.parent)
            self.let_go()
            self.path = Directory(self.place) / "."

    def fault(self, size: int | None = None) -> Fault | None:
        """What keeps the files from being as we left them. `size` is that of the last one."""
        if not self._changing.acquire(blocking=False):
            return None  # A rewrite is committing, and the files are checked when it ends.
        try:
            faults = list(filter(None, self._faults(size)))
        finally:
            self._changing.release()
        return max(faults, key=lambda fault: fault.is_foreign, default=None)

    def chain(self) -> list[Entry]:
        """The files to load, in order; none if there is no log."""
        manifest, _ = self._read_manifest()
        self._refuse_unlisted_data(manifest)
        return [self.single_file] if self._awaits_move(manifest) else self._files(manifest.chain)

    def mark(self) -> Mark | None:
        """That of the log on disk, if there is one that can be read."""
        try:
            return Mark.of(chain) if (chain := self.chain()) else None
        except OSError:
            return None

    @property
    def last_file(self) -> Entry:
        return self.path / self.manifest.chain[-1].name

    def sizes(self) -> list[int]:
        return [file.stat().st_size for file in self._files(self.manifest.chain)]

    def discard_empty_single_file(self) -> None:
        """Redis 6 leaves one when it is started beside a snapshot, which it must not hide."""
        is_alone = self._has_single_file() and not self.manifest_path.exists()
        if is_alone and not self.single_file.stat().st_size:
            self.single_file.unlink()

    def has_drafts(self) -> bool:
        return any(draft.exists() for draft in self._drafts)

    def tidy(self) -> None:
        """Adopt the files, and finish or undo whatever a crash interrupted."""
        self.adopt()
        manifest = self.manifest
        if self.path.exists():
            # What a crash left may not be on disk yet, and must be before anything is removed.
            sync_directory(self.path)
            sync_directory(self.place.parent)
        if self._draft_manifest.exists():
            self._remove(each.name for each in self._unlisted(manifest))
            sync_directory(self.path)
        for draft in self._drafts:
            discard(draft)
        if self._awaits_move(manifest):
            self.create()
            self._publish([Listing(self._stem, 1, Role.BASE)])
            self._move(self.single_file, self._stem)
            sync_directory(self.path)
            sync_directory(self.place.parent)
        self._remove_replaced()

    def remove_replaced_now(self) -> None:
        """Unless they are to be kept, or the files are not as we left them."""
        with self._changing:
            if not self.fault():
                self._remove_replaced()

    def open_last(self) -> int:
        """A descriptor that appends to the log."""
        if incrementals := self._files(self.manifest.having(Role.INCREMENTAL)):
            sync_directory(self.path)  # The sync that followed the manifest may have failed.
            return incrementals[-1].open_descriptor(os.O_WRONLY | os.O_APPEND)
        return self.open_next(b"")

    def open_next(self, head: bytes) -> int:
        """Add an incremental file to the log."""
        manifest = self.manifest
        listing = self._next(Role.INCREMENTAL, "incr.aof")
        self._ours.note(self._files(manifest.chain[-1:]))  # It grows no more.
        descriptor = self.open_draft(head)
        try:
            self._publish([*manifest, listing], (self.draft_incremental, listing))
        except BaseException:
            os.close(descriptor)
            discard(self.draft_incremental)
            raise
        return descriptor

    def open_draft(self, head: bytes) -> int:
        """Begin an incremental file that is not yet part of the log."""
        self.draft_incremental.unlink(missing_ok=True)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
        descriptor = self.draft_incremental.open_descriptor(flags)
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
        with self._changing:
            if (fault := self.fault()) and (fault.is_foreign or keeps_last):
                raise DataError(fault.cause)
            manifest = self.manifest
            kept = [self._next(Role.BASE, f"base.{suffix}")]
            moves = [(self.draft_base, kept[0])]
            if keeps_last:
                kept.append(manifest.having(Role.INCREMENTAL)[-1])
            if adds_draft:
                kept.append(self._next(Role.INCREMENTAL, "incr.aof"))
                moves.append((self.draft_incremental, kept[-1]))
            strays = (each for each in self._unlisted(manifest) if self._ours.knows(each.name))
            others = [each for each in (*manifest, *strays) if each not in kept]
            replaced = (replace(each, role=Role.REPLACED) for each in others)
            self._publish((kept[0], *replaced, *kept[1:]), *moves)
            self._remove_replaced()

    def start_afresh(self, head: bytes) -> int:
        """Make the draft base the whole log, and give a descriptor that appends to it.

        If this raises, the log is as it was. If not, the directory may still need a sync.
        """
        descriptor, before = self.open_draft(head), self.manifest
        try:
            self.install_base("rdb", keeps_last=False, adds_draft=True)
        except OSError:
            if self.manifest == before:
                os.close(descriptor)
                discard(self.draft_incremental)
                raise
        return descriptor

    @property
    def _draft_manifest(self) -> Entry:
        return self.path / f"temp-{self._stem}.manifest"

    @property
    def _drafts(self) -> tuple[Entry, ...]:
        return self.draft_base, self.draft_incremental, self._draft_manifest

    def _faults(self, size: int | None) -> Iterable[Fault | None]:
        if self.path is self.place or not self.path.directory.is_at(self.place):
            if self.path is not self.place:
                yield Fault(f"{self.place} was moved or removed")
            if any(map(self._is_data, self.place.names())):
                yield Fault(f"{self.place} holds another log", is_foreign=True)
            return
        chain = self._files(self.manifest.chain)
        faults = [self._ours.compare(file, is_last=file is chain[-1], size=size) for file in chain]
        faults.append(self._ours.compare_manifest(self.manifest_path))
        yield from faults
        if any(faults) or not chain:  # Another log may be on its way in, file by file.
            for file in self._files(self._present()):
                if not self._ours.knows(file.name):
                    yield Fault(f"{file} belongs to another log", is_foreign=True)

    def _read_manifest(self) -> tuple[Manifest, bytes | None]:
        with explained("read", self.manifest_path):
            try:
                text = self.manifest_path.read_bytes()
            except FileNotFoundError:
                return Manifest(), None
            return Manifest.parse(text), text

    def _publish(self, listings: Iterable[Listing], *moves: tuple[Entry, Listing]) -> None:
        manifest = Manifest(tuple(listings))
        with whole_file(self._draft_manifest) as file:
            file.write(manifest.render())
        if moves:
            sync_directory(self.path)  # A power cut must not keep a move and lose the draft.
            for draft, listing in moves:
                self._move(draft, listing.name)
            sync_directory(self.path)
        self._draft_manifest.replace(self.manifest_path)
        self._ours.note_manifest(manifest, manifest.render())
        sync_directory(self.path)

    def _move(self, file: Entry, name: str) -> None:
        file.replace(self.path / name)
        self._ours.note([self.path / name])

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
            self._ours.forget(name)

    def _remove_replaced(self) -> None:
        manifest = self.manifest
        replaced = {each.name for each in manifest.having(Role.REPLACED)}
        if replaced and not self.keeps_replaced():
            self._remove(sorted(replaced - {each.name for each in manifest.chain}))
            self._publish(manifest.chain)

    def _next(self, role: Role, suffix: str) -> Listing:
        known = (*self.manifest, *self._present())
        number = 1 + max((each.number for each in known if each.role is role), default=0)
        return Listing(f"{self._stem}.{number}.{suffix}", number, role)

    def _files(self, listings: Iterable[Listing]) -> list[Entry]:
        return [self.path / listing.name for listing in listings]

    def _is_data(self, name: str) -> bool:
        return name in (self._stem, self.manifest_path.name) or self._listing(name) is not None

    def _listing(self, name: str) -> Listing | None:
        pattern = rf"{re.escape(self._stem)}\.([0-9]+)\.(base\.(?:rdb|aof)|incr\.aof)"
        found = re.fullmatch(pattern, name)
        return Listing(name, int(found[1]), Role(found[2][0])) if found else None

    def _present(self) -> list[Listing]:
        return list(filter(None, map(self._listing, self.path.names())))

    def _unlisted(self, manifest: Manifest) -> list[Listing]:
        listed = {listing.name for listing in manifest}
        return [listing for listing in self._present() if listing.name not in listed]

    def _has_single_file(self) -> bool:
        found = self.single_file.find()
        return found is not None and stat.S_ISREG(found.st_mode)

    def _awaits_move(self, manifest: Manifest) -> bool:
        names = [listing.name for listing in manifest.chain]
        is_listed_alone = names == [self._stem] and not (self.path / self._stem).exists()
        return (not names or is_listed_alone) and self._has_single_file()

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
