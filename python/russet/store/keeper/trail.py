"""The files from which a keeper catches up with an owner that goes on serving.

They are the log's own. For a store with no log, or one whose scripts have kept writes from it, they
are a snapshot and the effects since, in two files that have no name.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable
from typing import IO

from russet.kernel.engine import Engine
from russet.persistence.data import Persistence
from russet.persistence.files import write_all
from russet.persistence.snapshots import take_snapshot
from russet.store.receipts import Receipts
from russet.store.shared_directory import SharedDirectory


class BrokenTrailError(OSError):
    pass


class Trail:
    """All but `prepare` need the engine held. Only the last of the files grows."""

    def __init__(self, engine: Engine, shared: SharedDirectory) -> None:
        self._engine, self._log = engine, engine.part(Persistence).log
        self._undo = contextlib.ExitStack()
        self._is_broken = False
        self.prepare: Callable[[], object] = lambda: None
        """Completes the files, before they are passed on."""
        engine.flush_effects()
        self._state = self._find_state()
        self.is_the_log = bool(self._log.writer) and not engine.has_withheld_writes
        with self._undo:
            self.files = self._follow_log() if self.is_the_log else self._record(shared)
            self._undo = self._undo.pop_all()

    def end(self) -> int:
        """The size of the last file, with every write so far."""
        self._engine.flush_effects()
        writer = self._log.writer
        if self._is_broken or self._state != self._find_state() or (writer and not writer.is_whole):
            raise BrokenTrailError("the log was rewritten meanwhile, or could not be written")
        if self.is_the_log and self._engine.has_withheld_writes:
            raise BrokenTrailError("a script has meanwhile kept a write from the log")
        return os.fstat(self.files[-1].fileno()).st_size

    def close(self) -> None:
        self._undo.close()

    def _find_state(self) -> object:
        log = self._log
        return log.writer, log.restarts, log.writer and log.directory.manifest.chain

    def _follow_log(self) -> list[IO[bytes]]:
        self._log.is_followed = True
        self._undo.callback(setattr, self._log, "is_followed", False)
        return [self._undo.enter_context(file.open("rb")) for file in self._log.directory.chain()]

    def _record(self, shared: SharedDirectory) -> list[IO[bytes]]:
        engine, place = self._engine, shared.own_files.locate()
        base, effects = (
            self._undo.enter_context(tempfile.TemporaryFile(buffering=0, dir=place))  # noqa: SIM115
            for _ in range(2)
        )

        def append(units: bytes) -> None:
            try:
                write_all(effects.fileno(), units)
            except OSError:
                self._note_gap()

        if receipts := engine.existing(Receipts):
            append(receipts.recovered.lines())
        engine.set_mirror(append)
        self._undo.callback(engine.set_mirror, None)
        engine.on_lost_effects.append(self._note_gap)
        self._undo.callback(engine.on_lost_effects.remove, self._note_gap)
        snapshot = take_snapshot(engine, {})
        self.prepare = lambda: snapshot.write(base)
        return [base, effects]

    def _note_gap(self) -> None:
        self._is_broken = True
