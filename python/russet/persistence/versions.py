"""A directory with a snapshot and a log holds two versions of the data. Which is the newer?

The evidence, from the best to the worst: what russet's files say of each other, the times within
the files, their data, and their modification times, which a copy changes.
"""

import logging
from collections.abc import Sequence
from contextlib import closing
from enum import Enum, auto

from russet._core import parse_int
from russet.kernel.directory import Entry
from russet.kernel.engine import Engine
from russet.persistence import lineage
from russet.persistence.comparison import Comparison
from russet.persistence.errors import DataError, is_unsupported
from russet.persistence.lineage import Mark, Placed, Witness

log = logging.getLogger("russet")

_SLACK = 2
"""In seconds, for file systems whose times are coarse."""
_SLOWEST_SAVE = 10 << 20
"""In bytes a second."""


class Newer(Enum):
    LOG = auto()
    SNAPSHOT = auto()
    BOTH = auto()
    """Each has writes that the other lacks."""
    PUT_BACK = auto()
    """The snapshot is not the one that the log left there, so its age is beside the point."""


class Versions:
    def __init__(self, engine: Engine, snapshot: Entry | None, chain: Sequence[Entry]) -> None:
        self._engine, self._snapshot, self._chain = engine, snapshot, chain
        self._sizes = ""
        self._expects_name = False
        self.is_stranger = False
        """After `objection`: whether the snapshot was put there, with data that the log lacks."""
        self._aux = lineage.read_aux(engine, snapshot) if snapshot else {}
        self._saved_at = _ctime(self._aux)
        self._begun_at = _ctime(lineage.read_aux(engine, chain[0]))

    def objection(self, wanted: Newer) -> Newer | None:
        """What is newer, unless the `wanted` version lacks nothing. No file is changed."""
        # With the log off, a rewrite can end after a save that it knows nothing of.
        self._expects_name = wanted is Newer.LOG and lineage.keeps_names(self._engine, self._chain)
        stated = self._as_stated()
        self.is_stranger = stated is Newer.PUT_BACK
        if stated is wanted:
            return None
        log.info("Comparing the snapshot with the log, to see which is newer")
        with closing(Comparison(self._engine)) as comparison:
            loading = Newer.SNAPSHOT
            try:
                if self._snapshot:
                    comparison.load_snapshot(self._snapshot)
                loading = Newer.LOG
                comparison.load_log(self._chain, searches=not stated)
            except DataError as error:
                if loading is wanted:
                    return None  # The start is about to stop, with that cause.
                log.warning("The snapshot and the log cannot be compared: %s", error)
                if loading is Newer.SNAPSHOT:
                    return self._unless_damaged(stated, error)
                return None if stated is Newer.PUT_BACK else stated
            newer = stated or self._as_compared(comparison)
            self.is_stranger = False
            if newer is wanted or comparison.ends_the_same():
                return None
            is_a_peers = self._expects_name and "russet-ver" not in self._aux
            self.is_stranger = newer is Newer.PUT_BACK or (newer is Newer.SNAPSHOT and is_a_peers)
            self._sizes = " (keys in the snapshot: {}; in the log: {})".format(
                *comparison.count_keys()
            )
        if not newer:
            log.warning("The snapshot and the log differ, and nothing shows which is newer")
        return newer

    def refusal(self, newer: Newer, snapshot: Entry, log_path: Entry) -> DataError:
        with_log = "start with `appendonly yes`"
        if newer is Newer.LOG:
            lack = f"that {snapshot.name} lacks" if self._snapshot else "and there is no snapshot"
            return DataError(
                f"the log in {log_path} has writes {lack}, but appendonly is no: {with_log} to "
                f"keep them, or move {log_path.name} away to start without them"
            )
        cause = f"{snapshot} was saved without the log, and is newer"
        if newer is Newer.BOTH:
            cause = f"{snapshot} and the log each have writes that the other lacks"
        if newer is Newer.PUT_BACK:
            cause = f"{snapshot} is not the snapshot that the log left there, and its data differs"
        return DataError(
            f"{cause}{self._sizes}: move {log_path.name} away to start from the snapshot, "
            f"or move {snapshot.name} away and {with_log} to start from the log"
        )

    def _unless_damaged(self, stated: Newer | None, error: DataError) -> Newer | None:
        """For a snapshot that does not load. One that is only damaged must not stop the log."""
        if stated not in (None, Newer.PUT_BACK):
            return stated
        self.is_stranger = self._expects_name
        return Newer.PUT_BACK if self.is_stranger and is_unsupported(error) else None

    def _as_stated(self) -> Newer | None:
        engine, snapshot, chain = self._engine, self._snapshot, self._chain
        if not snapshot:
            return Newer.LOG
        name = lineage.name_of(engine, snapshot)
        if lineage.is_named(engine, name, chain):
            return Newer.PUT_BACK if _has_come_back(snapshot, name, chain) else Newer.LOG
        start, _, end = self._aux.get(lineage.MARK_FIELD, "").partition(" ")
        if start == (mark := Mark.of(chain)).start:
            return Newer.SNAPSHOT if end == mark.end else Newer.BOTH
        # Only Redis or Valkey can have saved here unknown to such a log, and only after its start.
        could_be_a_peers = "russet-ver" not in self._aux and not 0 < self._saved_at < self._begun_at
        if self._expects_name and not could_be_a_peers:
            return Newer.PUT_BACK
        if not (self._saved_at and self._begun_at):
            return None
        if self._saved_at < self._begun_at:
            return Newer.LOG
        # A copy makes a file's time later, so one that is early can be believed.
        times = [path.stat().st_mtime for path in chain]
        is_credible = self._begun_at <= min(times) and self._saved_at <= snapshot.stat().st_mtime
        return Newer.SNAPSHOT if is_credible and max(times) + _SLACK < self._saved_at else None

    def _as_compared(self, comparison: Comparison) -> Newer | None:
        if comparison.has_passed is not False and self._would_be_named():
            return Newer.PUT_BACK
        if comparison.has_passed:
            return Newer.LOG
        if comparison.has_passed is False:
            # So the snapshot is from before the log's base, or from after its end.
            is_first = comparison.began_empty and ".1.base." in self._chain[0].name
            if is_first or 0 < self._begun_at < self._saved_at:
                return Newer.SNAPSHOT
        if self._expects_name and comparison.has_passed is False:
            return Newer.PUT_BACK
        return self._as_modified()

    def _would_be_named(self) -> bool:
        """Whether it is from before russet last had the log, and so did not lie there then."""
        if not (self._expects_name and self._snapshot):
            return False
        like = Witness.of(self._chain[0], self._snapshot, Placed("?", ""))
        then = lineage.latest_witness(like, self._chain)
        is_older = then and 0 < self._saved_at < then.snapshot.modified_at // 10**9
        return bool(is_older) or lineage.has_own_end(self._chain)

    def _as_modified(self) -> Newer | None:
        """By modification times, if the snapshot still has the one that it was saved with."""
        found = self._snapshot.stat() if self._snapshot else None
        if not found:
            return None
        delay = found.st_mtime - self._saved_at
        latest = max(path.stat().st_mtime_ns for path in self._chain)
        is_credible = -_SLACK <= delay <= _SLACK + found.st_size / _SLOWEST_SAVE
        if not is_credible or latest == found.st_mtime_ns or latest / 1e9 < self._begun_at - _SLACK:
            return None
        return Newer.LOG if latest > found.st_mtime_ns else Newer.SNAPSHOT


def _has_come_back(snapshot: Entry, name: str, chain: Sequence[Entry]) -> bool:
    """For one that the log names: whether it has taken the place of a later one, or its own."""
    now = Witness.of(chain[0], snapshot, Placed(name, lineage.stamp_of(snapshot.stat())))
    then = lineage.latest_witness(now, chain)
    return then is not None and then.is_belied_by(now)


def _ctime(aux: dict[str, str]) -> int:
    """When an RDB file was begun, or 0."""
    return parse_int(aux.get("ctime", "").encode("latin-1")) or 0
