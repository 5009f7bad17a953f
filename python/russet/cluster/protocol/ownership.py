"""Reconciling what peers claim with this node's view: roles, slots and epochs.

Of two claims to a slot, that with the greater epoch wins everywhere, whichever arrives first.
"""

import logging

from russet.cluster.protocol.actions import DropKeys
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.packets import Claim, Kind, Packet
from russet.cluster.protocol.slots import Slots, each

log = logging.getLogger("russet")


class Ownership:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._topology = context.topology
        self._has_gained = False

    def hear(self, sender: Node, packet: Packet) -> None:
        """Take in what a PING, a PONG or a MEET says about its sender."""
        if packet.master is None:
            self._hear_master(sender, packet.config_epoch, packet.slots)
        else:
            self._hear_replica(sender, packet.master, packet)
        if packet.slots != sender.head.slots:
            self.correct(sender, packet)
        if packet.master is None:
            self._resolve_collision(sender, packet.config_epoch)

    def hear_update(self, claim: Claim) -> None:
        node = self._topology.nodes.get(claim.node)
        if node and node is not self._topology.myself and node.config_epoch < claim.epoch:
            self._hear_master(node, claim.epoch, claim.slots)

    def correct(self, sender: Node, packet: Packet) -> bool:
        """Tell a node of the later claims to the slots that it names. Say if there are any."""
        topology = self._topology
        owners = topology.owners_of(packet.slots & ~topology.disowned)
        later = [owner for owner in owners if owner.config_epoch > packet.config_epoch]
        for owner in later:
            if owner is not sender:
                claim = Claim(owner.id, owner.config_epoch, topology.claimed_by(owner))
                self._context.send([sender], Kind.UPDATE, claim)
        return bool(later)

    def follow(self, master: Node) -> None:
        """Make this node a replica."""
        topology = self._topology
        if topology.myself.master is not master:
            log.info("Becoming a replica of %s", master)
            topology.make_replica(topology.myself, master)
            self._context.announce(topology.peers)

    def give(self, slot: int, owner: Node) -> None:
        """Assign a slot on an operator's word, as the last step of its migration."""
        topology, myself = self._topology, self._topology.myself
        was_mine = topology.owners[slot] is myself
        topology.assign(1 << slot, owner)
        topology.migrating.pop(slot, None)
        if owner is myself and slot in topology.importing:
            del topology.importing[slot]
            topology.outrank_everyone()
            self._has_gained = True
        elif was_mine and not myself.slots and self._context.config.allows_replica_migration:
            self.follow(owner)

    def announce_gains(self) -> None:
        """One packet tells of all the slots that were given since the last."""
        if self._has_gained:
            self._has_gained = False
            self._context.announce(self._topology.peers)

    def _hear_master(self, node: Node, epoch: int, slots: Slots) -> None:
        topology = self._topology
        if epoch < node.config_epoch:
            return  # The two links of a pair of nodes can overtake each other.
        topology.make_master(node)
        if epoch > node.config_epoch:
            node.config_epoch = epoch
            topology.current_epoch = max(topology.current_epoch, epoch)
            topology.touch()
        if slots != node.slots or topology.disowned:
            # Clients are still sent to it, since it knows where such a slot has gone.
            topology.disowned = topology.disowned & ~node.slots | node.slots & ~slots
            self._grant(node, slots & ~node.slots)

    def _grant(self, claimant: Node, wanted: Slots) -> None:
        topology, myself = self._topology, self._topology.myself
        won = wanted
        for owner in topology.owners_of(wanted & ~topology.disowned):
            if owner.config_epoch >= claimant.config_epoch:
                won &= ~topology.claimed_by(owner)
        head = myself.head
        lost = head.slots & won
        topology.assign(won, claimant)
        if not lost:
            return
        may_follow = claimant.shard == head.shard or self._context.config.allows_replica_migration
        if not head.slots and may_follow:
            self.follow(claimant)
        elif head is myself:
            for slot in each(lost):
                topology.migrating.pop(slot, None)
            self._context.actions.append(DropKeys(lost))

    def _hear_replica(self, sender: Node, master_id: str, packet: Packet) -> None:
        topology, myself = self._topology, self._topology.myself
        master = topology.nodes.get(master_id)
        if master is sender:
            return
        if master and sender.slots and master.shard == sender.shard:
            if packet.config_epoch <= sender.config_epoch:
                return  # It was sent before the sender's promotion.
            if master is not myself:
                self._hear_master(master, packet.config_epoch, packet.slots)
        topology.make_replica(sender, master)
        if myself.master is sender and master and master is not myself:
            self.follow(master)

    def _resolve_collision(self, sender: Node, epoch: int) -> None:
        """Of two masters with the same epoch, that with the lesser ID takes a new one."""
        myself = self._topology.myself
        if epoch == myself.config_epoch and not myself.is_replica and myself.id < sender.id:
            myself.config_epoch = self._topology.next_epoch()
            log.debug("Took epoch %s, since %s has %s too", myself.config_epoch, sender, epoch)
