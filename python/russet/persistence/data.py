"""An engine's data directory. Until it is opened, the engine lives in memory alone."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from russet._core import LoadedSnapshot, monotonic
from russet.engine.engine import Engine
from russet.engine.part import Part, Shutdown
from russet.engine.replies import CommandError
from russet.engine.startup import Phase, on_start
from russet.persistence.errors import DataError, explained
from russet.persistence.log import AppendOnlyLog
from russet.persistence.log_directory import LogDirectory
from russet.persistence.replay import replay
from russet.persistence.saver import Saver
from russet.persistence.settings import APPENDONLY, NO_APPENDFSYNC_ON_REWRITE, SAVE, Followers
from russet.persistence.snapshots import adopt_snapshot, read_snapshot

log = logging.getLogger("russet")


def ignore_annotation(line: bytes) -> None:
    pass


class Persistence(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.is_open = False
        self.saver = Saver(engine)
        self.log = AppendOnlyLog(engine)
        self.loaded: LoadedSnapshot | None = None
        """The snapshot file that was loaded last, with its aux fields and counts."""
        self.keeps_expired = False
        """For a replica, which leaves it to its master to remove what has expired."""
        self.on_annotation: list[Callable[[bytes], object]] = []
        """Told of each annotation as the log is loaded, beside whoever opens it."""
        self.on_loaded: list[Callable[[], object]] = []

    def open(
        self,
        *,
        embedded: bool = False,
        on_annotation: Callable[[bytes], object] = ignore_annotation,
        head_annotations: Callable[[], Iterable[bytes]] = tuple,
    ) -> None:
        """Lock the files, load them and start the log, or raise `DataError` and hold nothing.

        An `embedded` engine locks both kinds of file whatever its settings, and its callers use
        `wait_until_durable`. Annotations are lines of the log, without the `#` and the line end.
        """
        self.saver.keeps_lock = self.log.is_embedded = embedded
        self.log.head_annotations = head_annotations
        engine = self.engine
        with engine.working():
            try:
                if embedded or engine.settings[APPENDONLY]:
                    self.log.claim()
                self.saver.configure()
                readers = (on_annotation, *self.on_annotation)
                self._load(lambda line: [read(line) for read in readers])
            except BaseException:
                self.close()
                raise
            self.saver.forget_changes()
            self.reset_stats()
            engine.reset_stats()
            engine.keyspace.reset_stats()
            engine.part(Followers).callbacks.append(self._configure)
            engine.on_flush_all.append(self._save_emptiness)
            self.is_open = True
            for notice in self.on_loaded:
                notice()

    def wait_until_durable(self, offset: int) -> None:
        """Return once a write may be acknowledged, or raise `CommandError`. Hold no lock."""
        if writer := self.log.writer:
            writer.wait_until_durable(offset)

    def disown(self) -> None:
        """In a forked child: close what was inherited, and write and unlock nothing."""
        self.is_open = False
        self.saver.disown()
        self.log.disown()

    def tick(self) -> None:
        # Halfway through a script, a snapshot would hold half of its writes.
        if not self.is_open or self.engine.depth:
            return
        self.log.tick(is_saving=self.saver.job is not None)
        if not self.log.job:
            self.saver.tick()
        if writer := self.log.writer:
            is_busy = bool(self.log.job or self.saver.job)
            writer.skips_timed_syncs = is_busy and self.engine.settings[NO_APPENDFSYNC_ON_REWRITE]

    def reset_stats(self) -> None:
        self.saver.track.started = self.log.track.started = 0

    def prepare_shutdown(self, shutdown: Shutdown) -> None:
        if not self.is_open:
            return
        saves = bool(self.engine.settings[SAVE]) if shutdown.save is None else shutdown.save
        for step in (self.log.complete, self.saver.save) if saves else (self.log.complete,):
            try:
                step()
            except DataError as error:
                if not shutdown.force:
                    raise CommandError(f"ERR {error}") from None

    def close(self) -> None:
        self.is_open = False
        self.saver.close()
        self.log.close()

    def _load(self, on_annotation: Callable[[bytes], object]) -> None:
        directory = self.log.directory
        if self.engine.settings[APPENDONLY]:
            with explained("open", directory.path):
                self._load_log(directory, on_annotation)
        else:
            self._load_snapshot()
            if directory.exists():
                log.warning("The log in %s is not loaded: appendonly is no", directory.path.parent)
            self.log.remove_leftovers()
        self.saver.remove_leftovers()

    def _load_log(self, directory: LogDirectory, on_annotation: Callable[[bytes], object]) -> None:
        started = monotonic()
        directory.discard_empty_single_file()
        if not (chain := directory.chain()):
            self._load_snapshot()
            directory.tidy()
            self.log.configure()
            self.log.complete()
            return
        replay(self.engine, chain, on_annotation)
        log.info("Loaded the log in %.3f seconds", monotonic() - started)
        if self.saver.has_file and not any(map(len, self.engine.databases)):
            log.warning(
                "The log holds no keys. %s is not loaded, as it may be older", self.saver.path
            )
        directory.tidy()
        self.log.resume()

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
                self.saver.configure()
                self.log.configure()
            except DataError as error:
                raise ValueError(str(error)) from None

    def _save_emptiness(self) -> None:
        """After FLUSHALL, so that a restart does not bring the keys back."""
        if not self.is_open:
            return
        self.saver.cancel()
        if self.engine.depth > 1:  # The rest of the transaction belongs in the file too.
            self.engine.timers.call_later(0, self._save_emptiness)
        elif self.engine.settings[SAVE]:
            with suppress(DataError):
                self.saver.save(has_aux_fields=False)  # No offset counts this command yet.


@on_start(Phase.LOAD)
def _open(engine: Engine) -> None:
    if not engine.settings.sentinel:
        engine.part(Persistence).open()
