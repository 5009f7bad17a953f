"""Keys of slots that this node does not serve: hidden at once, and removed in steps."""

from russet.cluster.protocol.slots import EVERY_SLOT, Slots, from_bitmap, to_bitmap
from russet.cluster.protocol.topology import Topology
from russet.declare.contributions import Fields
from russet.features.blocking.pause import Pauses
from russet.kernel.engine import Engine

STEP_SECONDS = 0.001
"""Clients wait no longer than this for the removal."""
_RECHECK_SECONDS = 0.1


class StrayKeys:
    def __init__(self, engine: Engine, topology: Topology) -> None:
        self.doomed: Slots = 0
        """The slots that are being emptied."""
        self._engine = engine
        self._topology = topology
        self._db = engine.databases[0]
        self._incoming: Slots = 0
        self._is_scheduled = False
        self._started = self._completed = self._cancelled = 0
        self._keys = self._trimmed = 0

    def occupied_slots(self) -> Slots:
        return from_bitmap(self._db.occupied_slots()) if len(self._db) else 0

    def count_lasting_keys(self) -> int:
        """All but those that are being removed."""
        return len(self._db) - self._db.count_in_slots(to_bitmap(self.doomed))

    def expect(self, incoming: Slots) -> None:
        self._incoming = incoming
        self.refresh()

    def refresh(self) -> None:
        """Follow a change of the topology."""
        is_replica, kept = self._topology.myself.is_replica, self._topology.kept
        if is_replica and self.doomed:  # Its master removes them, or replaces all of its data.
            self.doomed = 0
            self._cancelled += 1
        if regained := self.doomed & kept:
            self._trim(regained, None)
        # Hiding makes scans look at each key's slot, so a master hides only where it must.
        filled = EVERY_SLOT if is_replica else self.occupied_slots() | self._incoming
        self._engine.keyspace.hide_slots(to_bitmap(filled & ~kept))

    def drop(self, slots: Slots) -> None:
        if not (slots := slots & self.occupied_slots() & ~self.doomed):
            return
        if not self.doomed:
            self._started += 1
            self._keys = self._trimmed = 0
        self.doomed |= slots
        self._keys += self._db.count_in_slots(to_bitmap(slots))
        self.refresh()
        self._schedule(0)

    def forget(self) -> None:
        """The database has been emptied."""
        self._cancelled += bool(self.doomed)
        self.doomed = 0
        self.refresh()

    def report(self) -> Fields:
        prefix = "cluster_slot_migration"
        return {
            f"{prefix}_active_trim_running": int(bool(self.doomed)),
            f"{prefix}_active_trim_current_job_keys": self._keys,
            f"{prefix}_active_trim_current_job_trimmed": self._trimmed,
            f"{prefix}_stats_active_trim_started": self._started,
            f"{prefix}_stats_active_trim_completed": self._completed,
            f"{prefix}_stats_active_trim_cancelled": self._cancelled,
        }

    def _schedule(self, seconds: float) -> None:
        if self.doomed and not self._is_scheduled:
            self._is_scheduled = True
            self._engine.timers.call_later(seconds, self._step)

    def _step(self) -> None:
        self._is_scheduled = False
        if self._engine.part(Pauses).active:
            self._schedule(_RECHECK_SECONDS)
        elif self.doomed:
            self._trim(self.doomed, STEP_SECONDS)
            if not self.doomed:
                self.refresh()
            self._schedule(0)

    def _trim(self, slots: Slots, seconds: float | None) -> None:
        self._trimmed += self._db.trim(to_bitmap(slots), seconds)
        self.doomed &= self.occupied_slots()
        self._completed += not self.doomed
