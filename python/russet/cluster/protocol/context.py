"""What the parts of the state machine share: settings, the time, the view, and the way out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Protocol

from russet.cluster.protocol import packets
from russet.cluster.protocol.actions import Action, Dial, HangUp, Send
from russet.cluster.protocol.node import BusLink, Node
from russet.cluster.protocol.packets import Body, Extensions, Gossip, Kind, Packet, Place, Rumour
from russet.cluster.protocol.slots import Slots
from russet.cluster.protocol.topology import Topology

_FEWEST_RUMOURS = 6
_ABILITIES = packets.READS_EXTENSIONS | packets.READS_SECRET


@dataclass(frozen=True, slots=True)
class Config:
    """Times are milliseconds."""

    place: Place
    """As announced. Without an `ip`, each peer uses the one that it sees."""
    node_timeout: int = 15_000
    hostname: str = ""
    name: str = ""
    requires_full_coverage: bool = True
    never_fails_over: bool = False
    oldest_promotable_data: float = 160_000
    allows_replica_migration: bool = True
    migration_barrier: int = 1
    ban_length: int = 60_000
    # Atomic slot migration. Sizes are bytes.
    handoff_lag: int = 1 << 20
    write_pause_limit: int = 10_000
    drain_limit: int = 60_000
    silence_limit: int = 60_000
    buffer_limit: int = 0
    archive_size: int = 32


class Data(Protocol):
    """How far this node's data has got."""

    def offset(self) -> int:
        """Its place in its shard's stream of writes."""

    def age(self) -> float:
        """Milliseconds since a replica last heard from its master; infinite if it has no copy."""

    def occupied_slots(self) -> Slots: ...

    def is_at_ease(self) -> bool:
        """Whether a migration may start: writes are not paused, and no keys are being removed."""


def new_id(random: Random) -> str:
    return random.randbytes(20).hex()


class Context:
    def __init__(self, topology: Topology, config: Config, data: Data, random: Random) -> None:
        self.topology = topology
        self.config = config
        self.data = data
        self.random = random
        self.now = 0
        self.unix_offset = 0
        """Added to a time, it gives Unix milliseconds. No time-out depends on it."""
        self.secret = ""
        """The password that nodes give each other. Each adopts the least that it hears."""
        self.is_occupied = False
        """The data is being loaded, or a script is changing it."""
        self.is_healthy = False
        self.paused_until = 0
        """A master takes no writes while one of its replicas takes over."""
        self.banned: dict[str, int] = {}
        """Forgotten nodes, and until when gossip may not bring each back."""
        self.suspects: dict[Node, None] = {}
        self.actions: list[Action] = []
        self.sent = Counter[Kind]()

    def unix_time(self, moment: int) -> int:
        return moment and moment + self.unix_offset

    # Links.

    def dial(self, node: Node) -> BusLink:
        node.link = link = BusLink(self.now, is_inbound=False, remote_ip=node.place.ip, node=node)
        self.actions.append(Dial(link, node.place.bus_port))
        return link

    def hang_up(self, link: BusLink | None) -> None:
        if link and link.is_open:
            self.release(link)
            self.actions.append(HangUp(link))

    def release(self, link: BusLink) -> None:
        link.is_open = False
        if (node := link.node) is None:
            return
        if node.link is link:
            # Its silence counts from now, and not from the next ping.
            node.link, node.ping_sent = None, node.ping_sent or self.now
        elif node.inbound_link is link:
            node.inbound_link = None

    # Packets.

    def send(self, nodes: Iterable[Node], kind: Kind, body: Body = None, flags: int = 0) -> None:
        """Nodes with no link are left out."""
        links = [node.link for node in nodes if node.link and not node.handshake_since]
        self._send_on(links, kind, body, flags)

    def greet(self, link: BusLink, kind: Kind, *, briefly: bool = False) -> None:
        """Send PING, PONG or MEET. A brief one is for a node that is unlikely to read it."""
        self._gossip_on([link], kind, [] if briefly else self._draw_subjects())

    def announce(self, nodes: Iterable[Node], *newcomers: Node) -> None:
        """Tell nodes what has changed here, without waiting for the next ping."""
        alike: dict[tuple[bool, bool], list[BusLink]] = {}
        for node in nodes:
            if node.link and node.link.has_answered:
                alike.setdefault((node.reads_extensions, node.reads_secret), []).append(node.link)
        subjects = [*newcomers, *self._draw_subjects()]
        for links in alike.values():
            self._gossip_on(links, Kind.PONG, subjects)

    def _draw_subjects(self) -> list[Node]:
        """A tenth of the nodes, so that each is heard of often enough."""
        if not (peers := self.topology.peers):
            return []
        start = self.random.randrange(len(peers))
        end = start + min(max(len(peers) // 10, _FEWEST_RUMOURS), len(peers))
        return peers[start:end] + peers[: max(end - len(peers), 0)]

    def _gossip_on(self, links: Sequence[BusLink], kind: Kind, subjects: Sequence[Node]) -> None:
        """The nodes at their other ends must all read the same extensions."""
        node = links[0].node
        extensions = self._extensions(node) if node and node.reads_extensions else None
        self._send_on(links, kind, Gossip(self._rumours(subjects), extensions), 0)

    def _send_on(self, links: Sequence[BusLink], kind: Kind, body: Body, flags: int) -> None:
        if not links:
            return
        myself = self.topology.myself
        packet = Packet(
            kind,
            myself.id,
            self.topology.current_epoch,
            myself.head.config_epoch,
            self.topology.claimed_by(myself.head),
            myself.master.id if myself.master else None,
            self.data.offset(),
            self.config.place,
            myself.flags | packets.MYSELF,
            not self.is_healthy,
            flags | _ABILITIES | (packets.PAUSED if self.paused_until else 0),
            body,
        )
        frame = packets.encode(packet)
        self.actions += [Send(link, frame) for link in links]
        self.sent[kind] += len(links)

    def _rumours(self, subjects: Sequence[Node]) -> list[Rumour]:
        """Every suspect is always among them."""
        shift = self.unix_offset
        return [
            Rumour(
                node.id,
                node.ping_sent and (node.ping_sent + shift) // 1000,
                node.pong_received and (node.pong_received + shift) // 1000,
                node.place,
                node.flags,
            )
            for node in dict.fromkeys((*self.suspects, *subjects))
            if node.place.bus_port and not node.handshake_since
        ]

    def _extensions(self, reader: Node) -> Extensions:
        myself, now = self.topology.myself, self.now
        bans = tuple((node, (end - now) // 1000) for node, end in self.banned.items() if end > now)
        secret = self.secret if reader.reads_secret else ""
        return Extensions(myself.shard, myself.hostname, myself.name, bans, secret)
