"""What one node knows of another, or of itself. Times are monotonic milliseconds; 0 is never."""

from dataclasses import dataclass, field

from russet.cluster.protocol import packets
from russet.cluster.protocol.packets import Place
from russet.cluster.protocol.slots import Slots

NOWHERE = Place("", 0, 0, 0)


@dataclass(eq=False, slots=True)
class BusLink:
    """A connection. Two nodes have two, and each sends its requests on the one that it dialled."""

    created: int
    is_inbound: bool
    remote_ip: str
    local_ip: str = ""
    node: "Node | None" = None
    """For an inbound link, unknown until its first packet."""
    has_answered: bool = False
    is_open: bool = True


@dataclass(eq=False, slots=True, repr=False)
class Node:
    id: str
    shard: str
    """Shared by a master and its replicas, and kept through failovers."""
    place: Place = NOWHERE
    hostname: str = ""
    name: str = ""

    is_replica: bool = False
    master: "Node | None" = None
    """A replica's master may be unknown for a while."""
    replicas: tuple["Node", ...] = ()
    slots: Slots = 0
    config_epoch: int = 0
    """The version of its claim to its slots. Of two claims to a slot, the later one wins."""
    offset: int = 0
    never_fails_over: bool = False
    deserves_replica: bool = False
    """Whether a spare replica should move to it when it has none."""

    handshake_since: int = 0
    """Until it first answers, `id` is a stand-in."""
    is_invited: bool = False
    """It is sent MEET, which makes it accept a stranger."""
    reads_extensions: bool = False
    reads_secret: bool = False
    link: BusLink | None = None
    inbound_link: BusLink | None = None

    ping_sent: int = 0
    """When the oldest unanswered ping left."""
    pong_received: int = 0
    last_heard: int = 0
    is_remembered: bool = False
    """It is known from nodes.conf, and has not answered since the start."""
    is_suspected: bool = False
    failed_since: int = 0
    accusers: dict["Node", int] = field(default_factory=dict)
    """The masters that cannot reach it, and when each last said so."""

    def __repr__(self) -> str:
        return f"{self.id} ({self.name or f'{self.place.ip}:{self.place.port}'})"

    @property
    def is_failing(self) -> bool:
        return self.is_suspected or self.failed_since > 0

    @property
    def head(self) -> "Node":
        """The master of its shard, as far as that is known."""
        return self.master or self

    @property
    def flags(self) -> int:
        return (
            (packets.REPLICA if self.is_replica else packets.MASTER)
            | (packets.SUSPECTED if self.is_suspected else 0)
            | (packets.FAILED if self.failed_since else 0)
            | (packets.NO_FAILOVER if self.never_fails_over else 0)
            | (0 if self.place.bus_port else packets.NO_ADDRESS)
        )
