"""Replication as the cluster needs it: whom to follow, and how good this node's copy is."""

import math

from russet.cluster import settings
from russet.cluster.protocol.nodes_file import client_ports
from russet.cluster.protocol.packets import Place
from russet.kernel.engine import Engine
from russet.replication.role import Replication
from russet.replication.settings import TLS_REPLICATION


class ShardData:
    def __init__(self, engine: Engine, shard: str) -> None:
        self._settings = engine.settings
        self._replication = engine.part(Replication)
        self._replication.on_change.append(self._note_sync)
        self._source = self._shard = shard
        """The shard that the data came from, and the one that the node is in now."""

    def follow(self, master: Place | None, shard: str) -> None:
        if master:
            plain, secure = client_ports(master, self._settings[settings.TLS])
            port = secure if self._settings[TLS_REPLICATION] else plain
            self._replication.follow(master.ip, port or master.port)
        else:
            self._replication.promote()
        self._shard = shard
        self._note_sync()

    def offset(self) -> int:
        is_foreign = self._replication.link and self._source != self._shard
        return 0 if is_foreign else self._replication.offset

    def age(self) -> float:
        link = self._replication.link
        if link is None or link.down_seconds is None or self._source != self._shard:
            return math.inf
        return 1000 * (link.down_seconds or link.idle_seconds or 0)

    def _note_sync(self) -> None:
        if (link := self._replication.link) is None or link.is_up:
            self._source = self._shard
