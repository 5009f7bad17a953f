"""One node's share of the protocol. Time and packets go in, and actions come out.

    machine.set_time(now, unix_now)
    machine.receive(link, frame)        # or tick(), or an operator's change
    for action in machine.take_actions(): ...

A change to this node's own epochs, vote, role or slots is saved before any packet that follows from
it leaves. That is what keeps a master that restarts from voting twice in one epoch. What it has
only heard of others is saved at the next tick, since forgetting that is like hearing it late.
"""

import logging
from collections import Counter
from random import Random

from russet.cluster.protocol import packets
from russet.cluster.protocol.actions import Action, Deliver, Follow, PauseWrites, Reroute, Save
from russet.cluster.protocol.candidacy import Candidacy
from russet.cluster.protocol.context import Config, Context, Data, new_id
from russet.cluster.protocol.liveness import Liveness
from russet.cluster.protocol.membership import Membership
from russet.cluster.protocol.node import BusLink, Node
from russet.cluster.protocol.ownership import Ownership
from russet.cluster.protocol.packets import Claim, Failure, Gossip, Kind, Packet, Publication
from russet.cluster.protocol.replica_migration import ReplicaMigration
from russet.cluster.protocol.slot_migrations import SlotMigrations
from russet.cluster.protocol.topology import Topology
from russet.cluster.protocol.voting import Voting

log = logging.getLogger("russet")

TICK = 100
"""Milliseconds between calls of `tick`."""
_CLOCK_JITTER = 5


def lone_topology(random: Random) -> Topology:
    return Topology(Node(new_id(random), shard=new_id(random)))


class Machine:
    def __init__(
        self, topology: Topology, config: Config, data: Data, random: Random, now: int
    ) -> None:
        self.topology = topology
        self.context = context = Context(topology, config, data, random)
        context.now = now
        self.membership = Membership(context)
        self.liveness = Liveness(context)
        self.ownership = Ownership(context)
        self.candidacy = Candidacy(context)
        self._voting = Voting(context, self.ownership)
        self._migration = ReplicaMigration(context)
        self.slot_migrations = SlotMigrations(context, self.liveness)
        self._successor: Node | None = None
        """A replica that has asked to take over, and is answered at the next tick."""
        self.received = Counter[Kind]()
        self._seen_version = self._saved_version = 0
        self._saved_promises: object = None
        self._is_tick = False
        self._following = Follow(None, topology.myself.shard)
        self._pause = PauseWrites(False)
        self._describe_myself()

    def set_time(self, now: int, unix_now: int) -> None:
        """Both are milliseconds, and the first is monotonic and above 0."""
        self.context.now = now
        # The two clocks are rounded apart, which must not make a past moment seem to move.
        if abs(unix_now - now - self.context.unix_offset) > _CLOCK_JITTER:
            self.context.unix_offset = unix_now - now

    def configure(self, config: Config) -> None:
        previous, self.context.config = self.context.config, config
        if previous.place.ip and not config.place.ip:
            self.topology.myself.place = config.place
        self._describe_myself()
        for peer in self.topology.peers:
            self.liveness.ping(peer)

    def tick(self) -> None:
        self.membership.tick()
        self.liveness.tick()
        self._voting.tick()
        self.slot_migrations.tick()
        if successor := self._successor:
            self._successor = None
            self._stand_still_for(successor)
        if orphan := self._migration.destination():
            self.ownership.follow(orphan)
        self._is_tick = True

    # Links.

    def accept(self, remote_ip: str, local_ip: str) -> BusLink:
        return BusLink(self.context.now, is_inbound=True, remote_ip=remote_ip, local_ip=local_ip)

    def lose(self, link: BusLink) -> None:
        self.context.release(link)

    def receive(self, link: BusLink, frame: bytes) -> None:
        if not link.is_open:
            return
        try:
            packet = packets.decode(frame)
        except packets.MalformedPacketError as error:
            log.debug("Ignoring a packet from %s: %s", link.node or link.remote_ip, error)
            return
        if packet:
            self._handle(link, packet)

    def reject(self, link: BusLink, error: packets.MalformedPacketError) -> None:
        """For bytes in which the next packet cannot be found."""
        log.warning("Closing the cluster link with %s: %s", link.node or link.remote_ip, error)
        self.context.hang_up(link)

    # What clients and operators ask for, besides the methods of the parts.

    def publish(self, channel: bytes, message: bytes, *, is_sharded: bool) -> None:
        head, body = self.topology.myself.head, Publication(channel, message)
        if is_sharded:
            self.context.send([head, *head.replicas], Kind.PUBLISHSHARD, body)
        else:
            self.context.send(self.topology.peers, Kind.PUBLISH, body)

    def reset(self, *, hard: bool) -> None:
        """Leave the cluster. A hard reset also takes a new identity."""
        topology, myself, random = self.topology, self.topology.myself, self.context.random
        self.slot_migrations.cancel("CLUSTER RESET")
        topology.make_master(myself)
        for peer in list(topology.peers):
            self.membership.forget(peer)
        topology.assign(myself.slots, None)
        self.context.banned.clear()
        myself.shard, myself.deserves_replica = new_id(random), False
        if hard:
            topology.current_epoch = topology.last_vote_epoch = myself.config_epoch = 0
            topology.rename(myself, new_id(random))
        topology.touch()

    def save_next(self) -> None:
        """Make the next actions start with a `Save`, whatever has changed."""
        self._saved_version, self._saved_promises = 0, None

    def take_actions(self) -> list[Action]:
        context, topology = self.context, self.topology
        self.candidacy.advance()
        self._voting.review()
        self.slot_migrations.review()
        self.ownership.announce_gains()
        first: list[Action] = []
        has_changed, was_healthy = self._seen_version != topology.version, context.is_healthy
        if has_changed or (self._is_tick and not was_healthy):
            self.liveness.review_health()
        if self._saved_version != topology.version:
            promises = self._promises()
            if self._is_tick or promises != self._saved_promises:
                first.append(Save())
                self._saved_version, self._saved_promises = topology.version, promises
        if has_changed or was_healthy != context.is_healthy:
            first.append(Reroute())
        self._seen_version, self._is_tick = topology.version, False
        if has_changed and (following := self._role()) != self._following:
            first.append(following)
            self._following = following
        if self._pause.paused != bool(context.paused_until):
            self._pause = PauseWrites(not self._pause.paused)
            first.append(self._pause)
        rest, context.actions = context.actions, []
        return first + rest

    def _promises(self) -> object:
        """What a restart must not undo."""
        topology, myself = self.topology, self.topology.myself
        epochs = (topology.current_epoch, topology.last_vote_epoch, myself.config_epoch)
        moves = (topology.migrating.copy(), topology.importing.copy())
        return myself.id, myself.master, myself.slots, epochs, moves

    def _role(self) -> Follow:
        myself = self.topology.myself
        if myself.master and myself.master.place.ip:
            return Follow(myself.master.place, myself.shard)
        return self._following if myself.is_replica else Follow(None, myself.shard)

    def _describe_myself(self) -> None:
        myself, config = self.topology.myself, self.context.config
        myself.place = config.place._replace(ip=config.place.ip or myself.place.ip)
        myself.hostname, myself.name = config.hostname, config.name
        myself.never_fails_over = config.never_fails_over
        self.topology.touch()

    def _handle(self, link: BusLink, packet: Packet) -> None:
        self.received[packet.kind] += 1
        if sender := self.membership.identify(link, packet):
            self._note_header(sender, packet)
        if isinstance(packet.body, Gossip):
            self._handle_greeting(link, packet, packet.body, sender)
        elif sender:
            self._handle_request(sender, packet)

    def _note_header(self, sender: Node, packet: Packet) -> None:
        sender.last_heard, sender.offset = self.context.now, packet.offset
        sender.reads_extensions |= bool(packet.flags & packets.READS_EXTENSIONS)
        sender.reads_secret |= bool(packet.flags & packets.READS_SECRET)
        if packet.current_epoch > self.topology.current_epoch:
            self.topology.current_epoch = packet.current_epoch
            self.topology.touch()
        if packet.flags & packets.PAUSED:
            self.candidacy.hear_pause(sender, packet)

    def _handle_greeting(
        self, link: BusLink, packet: Packet, gossip: Gossip, sender: Node | None
    ) -> None:
        if packet.kind is not Kind.PONG and link.is_inbound:
            self.membership.welcome(link, packet, sender)
        if sender:
            sender.never_fails_over = bool(packet.node_flags & packets.NO_FAILOVER)
            if gossip.extensions:
                self.membership.read_extensions(sender, packet, gossip.extensions)
            self.ownership.hear(sender, packet)
            if packet.kind is Kind.PONG and not link.is_inbound:
                self.liveness.answered(sender)
        if sender or packet.kind is Kind.MEET:
            self._hear_gossip(sender, gossip)
        if packet.kind is not Kind.PONG and link.is_open:
            self.context.greet(link, Kind.PONG)

    def _hear_gossip(self, sender: Node | None, gossip: Gossip) -> None:
        nodes, myself = self.topology.nodes, self.topology.myself
        for rumour in gossip.rumours:
            node = nodes.get(rumour.id)
            if node is None:
                self.membership.hear(rumour, None)
            elif sender and node is not myself:
                self.liveness.hear(sender, rumour, node)
                if node.is_suspected or node.failed_since:
                    self.membership.hear(rumour, node)

    def _handle_request(self, sender: Node, packet: Packet) -> None:
        match packet.kind, packet.body:
            case kind, Publication(channel, message):
                self.context.actions.append(Deliver(channel, message, kind is Kind.PUBLISHSHARD))
            case _, Failure() as failure:
                self.liveness.hear_failure(sender, failure)
            case _, Claim() as claim:
                self.ownership.hear_update(claim)
            case Kind.AUTH_REQ, _:
                self._voting.consider(sender, packet)
            case Kind.AUTH_ACK, _:
                self.candidacy.count_vote(sender, packet)
            case Kind.MFSTART, _ if sender.master is self.topology.myself:
                self._stand_still_for(sender)

    def _stand_still_for(self, replica: Node) -> None:
        """The offset is final only once a script has ended, or a migration has logged its end."""
        if self.slot_migrations.task or self.context.is_occupied:
            self.slot_migrations.cancel("manual failover")
            self._successor = replica
        else:
            self._voting.pause_for(replica)
