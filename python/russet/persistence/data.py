"""An engine's data directory. Until it is opened, the engine lives in memory alone."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from russet._core import LoadedSnapshot, monotonic
from russet.declare.contributions import Phase, on_start
from russet.declare.replies import CommandError
from russet.kernel.directory import Directory, Entry
from russet.kernel.engine import Engine, Part, Shutdown
from russet.persistence import lineage
from russet.persistence.errors import DataError, explained
from russet.persistence.inventory import Fault
from russet.persistence.log import AppendOnlyLog
from russet.persistence.replay import replay
from russet.persistence.saver import Saver
from russet.persistence.settings import APPENDONLY, DIR, NO_APPENDFSYNC_ON_REWRITE, SAVE, Followers
from russet.persistence.snapshots import adopt_snapshot, read_snapshot
from russet.persistence.versions import Newer, Versions

log = logging.getLogger("russet")

_SECONDS_BETWEEN_CHECKS = 0.25


def ignore_annotation(line: bytes) -> None:
    pass


class Inherited(NamedTuple):
    """What an engine knows of its data that the files do not say."""

    snapshots: list[str]
    unsaved_changes: int
    has_stranger: bool


class Persistence(Part):
    directory: Directory
    """Set by `open`. Every file is reached through it, so it may be renamed."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.is_open = False
        self.log = AppendOnlyLog(engine)
        self.saver = Saver(engine, self.log)
        self.loaded: LoadedSnapshot | None = None
        """The snapshot file that was loaded last, with its aux fields and counts."""
        self.keeps_expired = False
        """For a replica, which leaves it to its master to remove what has expired."""
        self.on_annotation: list[Callable[[bytes], object]] = []
        """Told of each annotation as the log is loaded, beside whoever opens it."""
        self.on_loaded: list[Callable[[], object]] = []
        self._dir_setting: str | None = None
        """As it was when the directory was opened; `None` while none is."""
        self._next_check = 0.0
        self._last_fault: Fault | None = None

    def open(
        self,
        *,
        directory: Directory | None = None,
        embedded: bool = False,
        takes_newer: bool = False,
        inherited: Inherited | None = None,
        on_annotation: Callable[[bytes], object] = ignore_annotation,
        head_annotations: Callable[[], bytes] = bytes,
    ) -> None:
        """Lock the files, load them and start the log, or raise `DataError` and hold nothing.

        An `embedded` engine locks both kinds of file whatever its settings. `on_annotation` gets
        lines of the log without the `#` and the line end; `head_annotations` gives whole lines.
        A `directory` is what `dir` names, for a caller that holds it already. One that
        `takes_newer` loads the newer of the snapshot and the log, where others would be refused.
        With `inherited`, the engine holds the data already.
        """
        self.saver.keeps_lock = self.log.is_embedded = embedded
        self.log.head_annotations = head_annotations
        engine = self.engine
        with engine.working():
            try:
                place = directory / "." if directory else Path(engine.settings[DIR])
                with explained("open", place):
                    self._move_to(Directory(place))
                if embedded or engine.settings[APPENDONLY]:
                    self.log.claim()
                self.saver.configure()
                readers = (on_annotation, *self.on_annotation)
                if inherited:
                    self._go_on(inherited)
                else:
                    self._load(lambda line: [read(line) for read in readers], takes_newer)
            except BaseException:
                self.close()
                raise
            self.saver.forget_changes(but=inherited.unsaved_changes if inherited else 0)
            self.reset_stats()
            engine.reset_stats()
            engine.keyspace.reset_stats()
            engine.part(Followers).callbacks.append(self._configure)
            engine.on_flush_all.append(self._save_emptiness)
            self.is_open = True
            for notice in self.on_loaded:
                notice()

    def disown(self) -> None:
        self.is_open = False
        self.saver.disown()
        self.log.disown()
        self._close_directory()

    def tick(self) -> None:
        # Halfway through a script, a snapshot would hold half of its writes.
        if not self.is_open or self.engine.in_command:
            return
        if monotonic() >= self._next_check:
            self._next_check = monotonic() + _SECONDS_BETWEEN_CHECKS
            self._look_after_files()
        self.log.tick(is_saving=self.saver.job is not None)
        if not (self.log.job or self.log.obstacle):
            self.saver.tick()
        if writer := self.log.writer:
            is_busy = bool(self.log.job or self.saver.job)
            writer.skip_timed_syncs(is_busy and self.engine.settings[NO_APPENDFSYNC_ON_REWRITE])

    def reset_stats(self) -> None:
        self.saver.track.started = self.log.track.started = 0

    def prepare_shutdown(self, shutdown: Shutdown) -> None:
        if not self.is_open:
            return
        saves = self._saves_at_shutdown if shutdown.save is None else shutdown.save
        for step in (self.log.complete, self._save_at_shutdown) if saves else (self.log.complete,):
            try:
                step()
            except DataError as error:
                if not shutdown.force:
                    raise CommandError(f"ERR {error}") from None

    def close(self) -> None:
        was_open, self.is_open = self.is_open, False
        self.saver.close()
        if was_open and not self.directory.is_removed:
            with suppress(DataError):
                self.log.complete()
            if self.log.obstacle:
                self._save_aside()
        self.log.close()
        self._close_directory()

    def _move_to(self, directory: Directory) -> None:
        self.directory = self.saver.directory = directory
        self._dir_setting = self.engine.settings[DIR]
        self.log.move_to(directory)

    def _close_directory(self) -> None:
        if self._dir_setting is not None:
            self._dir_setting = None
            self.log.directory.let_go()
            self.directory.close()

    def _look_after_files(self) -> None:
        """A fault must last from one look to the next, or files would reappear under `rm -r`."""
        if self.directory.is_removed and not self.log.is_embedded:
            with suppress(OSError):
                successor = Directory(self.directory.path)
                if not (successor / ".").names():
                    self._follow(successor)
        earlier, self._last_fault = self._last_fault, self.log.find_fault()
        if earlier == self._last_fault and (earlier or self.log.obstacle):
            self.log.check_files()

    def _follow(self, directory: Directory) -> None:
        """Go on in another directory, or raise `DataError` and stay."""
        if not self.directory.is_removed and not self.log.can_move:
            raise DataError("the directory cannot change while the log is in use")
        self.log.check_files()
        self.saver.directory = directory
        try:
            self.saver.configure()
        except DataError:
            self.saver.directory = self.directory
            raise
        self._move_to(directory)

    @property
    def _saves_at_shutdown(self) -> bool:
        """A store's log has all of its data, so it saves only if it was given rules."""
        settings = self.engine.settings
        is_needless = self.log.is_embedded and self.log.writer and SAVE not in settings
        return bool(settings[SAVE]) and not is_needless

    def _save_at_shutdown(self) -> None:
        if not self.log.obstacle:  # The snapshot may have come with the other log.
            self.saver.save_for_shutdown()

    def _save_aside(self) -> None:
        try:
            with self.engine.working():
                path = self.saver.save_aside()
        except DataError as error:
            log.error("The data is lost, because %s, and %s", self.log.obstacle, error)
        else:
            log.error("The data is saved in %s, because %s", path, self.log.obstacle)

    def _load(self, on_annotation: Callable[[bytes], object], takes_newer: bool) -> None:
        directory, is_on = self.log.directory, self.engine.settings[APPENDONLY]
        with explained("open", directory.path):
            chain = self._find_log()
            self.saver.adopt_file()
            newer = self._objection(chain, takes_newer) if chain else None
            name = self.saver.placed.name if self.saver.placed else None
            self.log.snapshots = [name] if name else []
            uses_log = newer is Newer.LOG if newer else bool(is_on and chain)
            if uses_log:
                self._load_log(chain, on_annotation)
            else:
                self._load_snapshot()
            if is_on:
                directory.tidy()
            else:
                self.log.remove_leftovers()
            if is_on and uses_log:
                self.log.resume()
                if name and not lineage.is_named(self.engine, name, directory.chain()):
                    self.log.name_snapshot(name)  # So that the next start need not compare them.
                self.saver.vouch()
            else:
                self.log.left_at = directory.mark()
                self.log.configure()
                self.log.complete()
        if directory.exists() and not (is_on or uses_log):
            log.warning("The log in %s is not loaded: appendonly is no", directory.path.parent)
        self.saver.remove_leftovers()

    def _go_on(self, inherited: Inherited) -> None:
        self.log.snapshots = inherited.snapshots
        self.saver.adopt_file()
        if inherited.has_stranger:
            self.saver.placed = None
        with explained("open", self.log.directory.path):
            if self.engine.settings[APPENDONLY]:
                self.log.directory.adopt()
                self.log.resume()
            else:
                self.log.left_at = self.log.directory.mark()

    def _find_log(self) -> list[Entry]:
        if self.engine.settings[APPENDONLY]:
            self.log.directory.discard_empty_single_file()
            return self.log.directory.chain()
        with suppress(OSError):  # A damaged log that is off does not stop the start.
            return self.log.directory.chain()
        return []

    def _objection(self, chain: list[Entry], takes_newer: bool) -> Newer | None:
        """What must be loaded in place of what the settings name. It may refuse the start."""
        directory, snapshot = self.log.directory, self.saver.path
        wanted = Newer.LOG if self.engine.settings[APPENDONLY] else Newer.SNAPSHOT
        try:
            versions = Versions(self.engine, snapshot if self.saver.has_file else None, chain)
            newer = versions.objection(wanted)
        except OSError as error:
            log.warning("The snapshot and the log cannot be compared: %s", error)
            return None
        if versions.is_stranger and wanted is Newer.LOG and (takes_newer or not newer):
            self.saver.placed = None  # It stays where it is, and no save replaces it.
            return None
        if newer and (newer is Newer.BOTH or not takes_newer):
            place = chain[0] if chain == [directory.single_file] else directory.place
            raise versions.refusal(newer, snapshot, place)
        return newer

    def _load_log(self, chain: list[Entry], on_annotation: Callable[[bytes], object]) -> None:
        started = monotonic()
        replay(self.engine, chain, on_annotation)
        log.info("Loaded the log in %.3f seconds", monotonic() - started)
        if self.saver.has_file and not any(map(len, self.engine.databases)):
            log.warning(
                "The log holds no keys. %s is not loaded, as it may be older", self.saver.path
            )

    def _load_snapshot(self) -> None:
        path, started = self.saver.path, monotonic()
        with explained("load", path):
            if not self.saver.has_file:
                return
            self.loaded = read_snapshot(self.engine, path, keeps_expired=self.keeps_expired)
            adopt_snapshot(self.engine, self.loaded)
        seconds = monotonic() - started
        log.info("Loaded %d keys from %s in %.3f seconds", self.loaded.keys_loaded, path, seconds)

    def _configure(self) -> None:
        if self.is_open:
            try:
                self._follow_dir_setting()
                self.saver.configure()
                self.log.configure()
            except DataError as error:
                raise ValueError(str(error)) from None

    def _follow_dir_setting(self) -> None:
        text = self.engine.settings[DIR]
        if text != self._dir_setting and not self.directory.is_at(Path(text)):
            with explained("open", Path(text)):
                self._follow(Directory(Path(text)))
        self._dir_setting = text

    def _save_emptiness(self) -> None:
        """After FLUSHALL, so that a restart does not bring the keys back."""
        if not self.is_open:
            return
        self.saver.cancel()
        if self.engine.is_nested:  # The rest of the transaction belongs in the file too.
            self.engine.timers.call_later(0, self._save_emptiness)
        elif self.engine.settings[SAVE]:
            with suppress(DataError):
                self.saver.save(has_aux_fields=False)  # No offset counts this command yet.


@on_start(Phase.LOAD)
def _open(engine: Engine) -> None:
    if not engine.settings.sentinel:
        engine.part(Persistence).open()
