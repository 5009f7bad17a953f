"""Replication as the cluster needs it: whom to follow, and how good this node's copy is."""

import math

from russet.engine.engine import Engine
from russet.replication.role import Replication


class ShardData:
    def __init__(self, engine: Engine, shard: str) -> None:
        self._replication = engine.part(Replication)
        self._replication.on_change.append(self._note_sync)
        self._source = self._shard = shard
        """The shard that the data came from, and the one that the node is in now."""

    def follow(self, master: tuple[str, int] | None, shard: str) -> None:
        self._shard = shard
        if master:
            self._replication.follow(*master)
        else:
            self._replication.promote()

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
