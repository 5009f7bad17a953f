"""A spare replica moves to a master that has lost its last one.

There is no vote. Every replica works out the same choice: of the replicas of the masters that have
the most, the one with the least ID.
"""

from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node

_DELAY = 5000
"""After a failover, the other replicas need a moment to find their new master."""


class ReplicaMigration:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._orphaned_since: dict[Node, int] = {}

    def destination(self) -> Node | None:
        """The master that this node should move to now, if any."""
        context, topology = self._context, self._context.topology
        myself, config, earlier = topology.myself, context.config, self._orphaned_since
        self._orphaned_since = {}
        if not (myself.master and context.is_healthy and config.allows_replica_migration):
            return None
        if len(myself.master.replicas) <= max(config.migration_barrier, 1):
            return None
        working = {
            master: [replica for replica in master.replicas if not replica.is_failing]
            for master in topology.voters
            if not master.failed_since
        }
        self._orphaned_since = orphans = {
            master: earlier.get(master, context.now)
            for master, replicas in working.items()
            if master.deserves_replica and not replicas
        }
        due = [master for master, since in orphans.items() if context.now - since > _DELAY]
        most = max(map(len, working.values()), default=0)
        if not due or most <= max(config.migration_barrier, 1):
            return None
        spares = [replica for each in working.values() if len(each) == most for replica in each]
        is_chosen = min(replica.id for replica in spares) == myself.id
        return min(due, key=lambda master: master.id) if is_chosen else None
