"""One node's view of the cluster: who is in it, who follows whom, and who owns each slot.

This is what nodes.conf holds. Code that changes that part of a `Node` directly calls `touch`.
"""

from collections.abc import Iterator
from typing import cast

from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slots import COUNT, Slots, lowest, ranges


class Topology:
    def __init__(self, myself: Node) -> None:
        self.myself = myself
        self.nodes = {myself.id: myself}
        self.peers: list[Node] = []
        """Every node but this one."""
        self.voters: dict[Node, None] = {}
        """The masters that have slots. A majority of them decides on failures and failovers."""
        self.current_epoch = 0
        self.last_vote_epoch = 0
        self.owners: list[Node | None] = [None] * COUNT
        self.assigned: Slots = 0
        self.disowned: Slots = 0
        """Slots that their owner has stopped claiming, and that nobody else has claimed yet."""
        self.migrating: dict[int, Node] = {}
        self.importing: dict[int, Node] = {}
        self.version = 1
        """Grows with every change."""

    def touch(self) -> None:
        self.version += 1

    @property
    def quorum(self) -> int:
        return len(self.voters) // 2 + 1

    @property
    def kept(self) -> Slots:
        """The slots whose keys belong here: its shard's, and those that arrive key by key."""
        return self.myself.head.slots | sum(1 << slot for slot in self.importing)

    def add(self, node: Node) -> None:
        self.nodes[node.id] = node
        self.peers.append(node)
        self.touch()

    def remove(self, node: Node) -> None:
        self.assign(node.slots, None)
        self._leave_master(node)
        for replica in node.replicas:
            replica.master = None
        self._redirect_migrations(node, None)
        del self.nodes[node.id]
        self.peers.remove(node)
        self.touch()

    def rename(self, node: Node, new_id: str) -> None:
        del self.nodes[node.id]
        node.id, self.nodes[new_id] = new_id, node
        self.touch()

    # Roles.

    def make_master(self, node: Node) -> None:
        if node.is_replica:
            self._leave_master(node)
            node.is_replica, node.deserves_replica = False, True
            self.touch()

    def make_replica(self, node: Node, master: Node | None) -> None:
        if node.is_replica and node.master is master:
            return
        self.assign(node.slots, None)
        self._leave_master(node)
        node.is_replica, node.master, node.deserves_replica = True, master, False
        if master:
            master.replicas, master.deserves_replica = (*master.replicas, node), True
            node.shard = master.shard
        if node is self.myself:
            self.migrating.clear()
            self.importing.clear()
        self.touch()

    def set_shard(self, master: Node, shard: str) -> None:
        if master.shard != shard:
            for node in (master, *master.replicas):
                node.shard = shard
            self.touch()

    def _leave_master(self, node: Node) -> None:
        if master := node.master:
            master.replicas = tuple(other for other in master.replicas if other is not node)
            master.deserves_replica = bool(master.replicas)
            node.master = None

    # Slots.

    def assign(self, slots: Slots, owner: Node | None) -> None:
        if not slots:
            return
        for loser in list(self.owners_of(slots)):
            loser.slots &= ~slots
            if not loser.slots:
                del self.voters[loser]
                if owner and owner is not loser and owner.shard == loser.shard:
                    self._redirect_migrations(loser, owner)
        for first, last in ranges(slots):
            self.owners[first : last + 1] = [owner] * (last + 1 - first)
        self.disowned &= ~slots
        if owner is None:
            self.assigned &= ~slots
        else:
            if not owner.slots and any(voter.replicas for voter in self.voters):
                owner.deserves_replica = True
            owner.slots = owner.slots | slots if owner.slots else slots
            self.assigned |= slots
            self.voters[owner] = None
        self.touch()

    def owners_of(self, slots: Slots) -> Iterator[Node]:
        """Each node that owns any of these slots, once."""
        slots &= self.assigned
        while slots:
            owner = cast(Node, self.owners[lowest(slots)])
            slots &= ~owner.slots
            yield owner

    def claimed_by(self, node: Node) -> Slots:
        return node.slots & ~self.disowned if self.disowned else node.slots

    def _redirect_migrations(self, node: Node, successor: Node | None) -> None:
        for marks in (self.migrating, self.importing):
            for slot in [slot for slot, other in marks.items() if other is node]:
                if successor:
                    marks[slot] = successor
                else:
                    del marks[slot]

    # Epochs.

    def next_epoch(self) -> int:
        self.current_epoch += 1
        self.touch()
        return self.current_epoch

    def outrank_everyone(self) -> bool:
        """Take an epoch that beats every known claim, with no vote. Say if a new one was needed."""
        mine, others = self.myself.config_epoch, [peer.config_epoch for peer in self.peers]
        if mine >= self.current_epoch and mine > max(others, default=0):
            return False
        self.current_epoch = max([self.current_epoch, *others])
        self.myself.config_epoch = self.next_epoch()
        return True
