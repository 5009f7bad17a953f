"""Who is in the cluster and where: handshakes, addresses, and nodes that gossip brings or bans."""

import logging

from russet.cluster.protocol import packets
from russet.cluster.protocol.context import Context, new_id
from russet.cluster.protocol.node import NOWHERE, BusLink, Node
from russet.cluster.protocol.packets import Extensions, Kind, Packet, Place, Rumour

log = logging.getLogger("russet")

_SHORTEST_HANDSHAKE = 1000
_LONGEST_BAN = 86_400_000


class Membership:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._topology = context.topology
        self._has_been_reached = False
        """Until then, this node's address in nodes.conf may be that of an earlier host."""

    def meet(self, place: Place, *, invite: bool) -> None:
        """Start a handshake. Only the answer says who is there."""
        context, topology = self._context, self._topology
        if not any(peer.handshake_since and peer.place == place for peer in topology.peers):
            stand_in = new_id(context.random)
            topology.add(
                Node(stand_in, stand_in, place, handshake_since=context.now, is_invited=invite)
            )

    def forget(self, node: Node, ban: int = 0) -> None:
        context = self._context
        context.hang_up(node.link)
        context.hang_up(node.inbound_link)
        context.suspects.pop(node, None)
        self._topology.remove(node)
        if ban:
            context.banned[node.id] = context.now + min(ban, _LONGEST_BAN)

    def tick(self) -> None:
        context = self._context
        patience = max(context.config.node_timeout, _SHORTEST_HANDSHAKE)
        for node in [peer for peer in self._topology.peers if peer.handshake_since]:
            if context.now - node.handshake_since > patience:
                log.info("No cluster node answers at %s:%s", node.place.ip, node.place.bus_port)
                self.forget(node)
        context.banned = {node: end for node, end in context.banned.items() if end > context.now}

    def identify(self, link: BusLink, packet: Packet) -> Node | None:
        """The member that sent a packet, if it is one."""
        sender = self._topology.nodes.get(packet.sender)
        if sender and sender.handshake_since:
            return None
        if not link.is_inbound:
            return self._check_answer(link, packet, sender)
        if sender is self._topology.myself:
            return None
        if sender and link.node is None:
            self._context.hang_up(sender.inbound_link)
            link.node, sender.inbound_link = sender, link
        return sender

    def welcome(self, link: BusLink, packet: Packet, sender: Node | None) -> None:
        """Learn what a PING or a MEET says about the places of both ends."""
        myself, is_meeting = self._topology.myself, packet.kind is Kind.MEET
        is_in_doubt = is_meeting or not (myself.place.ip and self._has_been_reached)
        self._has_been_reached = True
        if is_in_doubt and not self._context.config.place.ip and link.local_ip != myself.place.ip:
            myself.place = myself.place._replace(ip=link.local_ip)
            self._topology.touch()
        if sender:
            self._move(sender, _place_of(link, packet))
        elif is_meeting:
            self.meet(_place_of(link, packet), invite=False)

    def hear(self, rumour: Rumour, node: Node | None) -> None:
        """Gossip about a stranger, or about a member that cannot be reached from here."""
        if not (rumour.place.ip and rumour.place.bus_port) or rumour.flags & packets.NO_ADDRESS:
            return
        if node is None:
            if rumour.id not in self._context.banned and not rumour.flags & packets.HANDSHAKE:
                is_replica = bool(rumour.flags & packets.REPLICA)
                self._topology.add(Node(rumour.id, rumour.id, rumour.place, is_replica=is_replica))
        elif not rumour.flags & (packets.SUSPECTED | packets.FAILED):
            self._move(node, rumour.place)

    def read_extensions(self, sender: Node, packet: Packet, extensions: Extensions) -> None:
        topology = self._topology
        if (sender.hostname, sender.name) != (extensions.hostname, extensions.name):
            sender.hostname, sender.name = extensions.hostname, extensions.name
            topology.touch()
        if extensions.shard and packet.master is None:
            topology.set_shard(sender, extensions.shard)
        if extensions.secret:
            self._hear_secret(sender, packet, extensions.secret)
        for name, seconds in extensions.forgotten:
            node = topology.nodes.get(name)
            if node and node not in (sender, topology.myself, topology.myself.master):
                log.info("Forgetting node %s, as %s has", node, sender)
                self.forget(node, ban=seconds * 1000)

    def _hear_secret(self, sender: Node, packet: Packet, secret: str) -> None:
        context, sender.reads_secret = self._context, True
        context.secret = min(context.secret or secret, secret)
        if context.secret != secret and packet.kind is Kind.PONG:  # Another gets a reply anyway.
            context.announce([sender])

    def _check_answer(self, link: BusLink, packet: Packet, sender: Node | None) -> Node | None:
        dialled = link.node
        assert dialled, "a link is dialled for a node"
        link.has_answered = True
        if dialled is sender:
            return sender
        if not dialled.handshake_since:
            log.warning("Node %s now answers as %s; its address is unknown", dialled, packet.sender)
            self._move(dialled, NOWHERE)
        elif sender:
            if sender is not self._topology.myself:
                self._move(sender, _place_of(link, packet))
            self.forget(dialled)
        else:
            dialled.handshake_since, dialled.is_invited = 0, False
            self._topology.rename(dialled, packet.sender)
            log.info("Node %s has joined", dialled)
            self._context.announce(self._topology.peers, dialled)
            return dialled
        return None

    def _move(self, node: Node, place: Place) -> None:
        if node.place != place:
            if (node.place.ip, node.place.bus_port) != (place.ip, place.bus_port):
                self._context.hang_up(node.link)
            node.place = place
            self._topology.touch()


def _place_of(link: BusLink, packet: Packet) -> Place:
    return packet.place if packet.place.ip else packet.place._replace(ip=link.remote_ip)
