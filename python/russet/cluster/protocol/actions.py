"""What the state machine asks of its shell. Actions must be done in the order given."""

from typing import NamedTuple, TypeAlias

from russet.cluster.protocol.migration_task import Channel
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
    """These slots are another master's."""

    slots: Slots


class Deliver(NamedTuple):
    channel: bytes
    message: bytes
    is_sharded: bool


# Atomic slot migration.


class Connect(NamedTuple):
    channel: Channel
    source: Place


class Write(NamedTuple):
    channel: Channel
    data: bytes


class Throttle(NamedTuple):
    channel: Channel
    is_throttled: bool


class Close(NamedTuple):
    channel: Channel


class StartStream(NamedTuple):
    """Send the keys of some slots as they are now on one channel, and later writes on the other."""

    main: Channel
    snapshot: Channel
    slots: Slots


class StopStream(NamedTuple):
    """Pass on the writes that have been made, and no more."""


class HoldWrites(NamedTuple):
    is_held: bool


class Settle(NamedTuple):
    """Say when the data is on the disk, and with the replicas that take no more milliseconds."""

    main: Channel
    patience: int


class TellReplicas(NamedTuple):
    summary: str


BusAction: TypeAlias = Dial | Send | HangUp
NodeAction: TypeAlias = Save | Reroute | Follow | PauseWrites | DropKeys | Deliver
ChannelAction: TypeAlias = Connect | Write | Throttle | Close
MigrationAction: TypeAlias = StartStream | StopStream | HoldWrites | Settle | TellReplicas
Action: TypeAlias = BusAction | NodeAction | ChannelAction | MigrationAction
