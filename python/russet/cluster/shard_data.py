"""The data as the state machine needs it: whom to follow, and how good this node's copy is."""

import math

from russet.cluster import settings
from russet.cluster.protocol.nodes_file import client_ports
from russet.cluster.protocol.packets import Place
from russet.cluster.protocol.slots import Slots
from russet.cluster.stray_keys import StrayKeys
from russet.features.blocking.pause import Pauses
from russet.kernel.engine import Engine
from russet.replication.role import Replication
from russet.replication.settings import TLS_REPLICATION


class ShardData:
    def __init__(self, engine: Engine, shard: str, strays: StrayKeys) -> None:
        self._settings = engine.settings
        self._strays = strays
        self.is_loading = False
        self._pauses = engine.part(Pauses)
        self._replication = engine.part(Replication)
        self._replication.on_change.append(self._note_sync)
        self._source = self._shard = shard
        """The shard that the data came from, and the one that the node is in now."""

    def address_of(self, master: Place) -> tuple[str, int]:
        """Where its data is fetched."""
        plain, secure = client_ports(master, self._settings[settings.TLS])
        return master.ip, (secure if self._settings[TLS_REPLICATION] else plain) or master.port

    def follow(self, master: Place | None, shard: str) -> None:
        if master:
            self._replication.follow(*self.address_of(master))
        else:
            self._replication.promote()
        self._shard = shard
        self._note_sync()

    def offset(self) -> int:
        is_foreign = self._replication.link and self._source != self._shard
        return 0 if is_foreign or self.is_loading else self._replication.offset

    def age(self) -> float:
        link = self._replication.link
        if link is None or link.down_seconds is None or self._source != self._shard:
            return math.inf
        return 1000 * (link.down_seconds or link.idle_seconds or 0)

    def occupied_slots(self) -> Slots:
        return self._strays.occupied_slots()

    def is_at_ease(self) -> bool:
        return not (self._pauses.active or self._strays.doomed)

    def _note_sync(self) -> None:
        if (link := self._replication.link) is None or link.is_up:
            self._source = self._shard
