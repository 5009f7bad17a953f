"""What the state machine asks of its shell. Actions must be done in the order given."""

from typing import NamedTuple, TypeAlias

from russet.cluster.protocol.node import BusLink
from russet.cluster.protocol.packets import Place
from russet.cluster.protocol.slots import Slots


class Save(NamedTuple):
    """Put the topology on the disk. Nothing that follows may happen until it is there."""


class Dial(NamedTuple):
    """Connect a link. What is sent on it meanwhile waits, and a failure counts as its closing."""

    link: BusLink
    port: int


class Send(NamedTuple):
    link: BusLink
    frame: bytes


class HangUp(NamedTuple):
    link: BusLink


class Reroute(NamedTuple):
    """The owners of slots, or the health of the cluster, may have changed."""


class Follow(NamedTuple):
    """Replicate from here or, with `None`, be a master."""

    master: Place | None
    shard: str


class PauseWrites(NamedTuple):
    paused: bool


class DropKeys(NamedTuple):
    """These slots are another master's now."""

    slots: Slots


class Deliver(NamedTuple):
    channel: bytes
    message: bytes
    is_sharded: bool


Action: TypeAlias = (
    Save | Dial | Send | HangUp | Reroute | Follow | PauseWrites | DropKeys | Deliver
)
