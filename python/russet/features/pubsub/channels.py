"""Who is subscribed to what, and the delivery of messages to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from russet._core import ConnectionCore, glob_matches, globs_matching
from russet.declare.contributions import Fields, reports
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply
from russet.kernel.engine import Connection, Engine, Part, Request
from russet.kernel.hooks import Gate, Stage

Names: TypeAlias = dict[bytes, None]
PublishHook: TypeAlias = Callable[[Connection, bytes, bytes, bool], object]
"""Takes the publisher, the channel, the message, and whether the channel is a shard's."""

_SUBSCRIPTION_OVERHEAD = 340
"""A `bytes` object's header, a place in two dicts, and a new name's dict of subscribers."""


def subscription_size(name: bytes) -> int:
    """What a subscription counts for in `used_memory`."""
    return len(name) + _SUBSCRIPTION_OVERHEAD


@dataclass(slots=True)
class Subscriptions:
    """Those of one connection, in the order that it made them."""

    channels: Names = field(default_factory=dict)
    patterns: Names = field(default_factory=dict)
    shard_channels: Names = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.channels) + len(self.patterns) + len(self.shard_channels)


class Topics:
    """The subscribers of one kind of name: channels, patterns or shard channels."""

    def __init__(self, pubsub: "PubSub", prefix: bytes, kind: str) -> None:
        self.subscribers: dict[bytes, dict[Connection, None]] = {}
        self._pubsub = pubsub
        self._prefix = prefix
        self._kind = kind

    def held_by(self, connection: Connection) -> Names:
        held: Names = getattr(self._pubsub.subscribers.get(connection), self._kind, {})
        return held

    def subscribe(self, connection: Connection, name: bytes) -> Reply:
        """Give the confirmation, which is the caller's to send."""
        if not connection.is_subscriber:
            self._pubsub.set_mode(connection, Subscriptions())
        if name not in (held := self.held_by(connection)):
            held[name] = None
            self.subscribers.setdefault(name, {})[connection] = None
            connection.engine.keyspace.held_beside_keys += subscription_size(name)
        return self._confirmation(connection, b"subscribe", name)

    def unsubscribe(self, connection: Connection, name: bytes | None) -> Reply:
        """Give the confirmation, which is due even if there was no such subscription."""
        held = self.held_by(connection)
        if name is not None and name in held:
            del held[name], self.subscribers[name][connection]
            connection.engine.keyspace.held_beside_keys -= subscription_size(name)
            if not self.subscribers[name]:
                del self.subscribers[name]
            if not self._pubsub.subscribers[connection]:
                self._pubsub.set_mode(connection, None)
        return self._confirmation(connection, b"unsubscribe", name)

    def send(self, name: bytes, *message: bytes) -> int:
        """Give the number of subscribers that the message went to."""
        if receivers := self.subscribers.get(name):
            count = len(receivers)
            ConnectionCore.broadcast(receivers, Reply.push(message))
            return count
        return 0

    def _confirmation(self, connection: Connection, verb: bytes, name: bytes | None) -> Reply:
        pubsub = self._pubsub
        counted = (self,) if self is pubsub.shard_channels else (pubsub.channels, pubsub.patterns)
        count = sum(len(topics.held_by(connection)) for topics in counted)
        return Reply.push((self._prefix + verb, name, count))


class PubSub(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.channels = Topics(self, b"", "channels")
        self.patterns = Topics(self, b"p", "patterns")
        self.shard_channels = Topics(self, b"s", "shard_channels")
        self.subscribers: dict[Connection, Subscriptions] = {}
        self.on_mode_change: list[Callable[[Connection], object]] = []
        """Called when a connection gains its first subscription or loses its last."""
        self.on_publish: list[PublishHook] = []
        """Called within PUBLISH and SPUBLISH, for passing a message to other servers."""
        self.on_shard_message: list[Callable[[bytes, bytes, int], object]] = []
        """Told of a shard channel, a message, and how many subscribers here were sent it."""

    def publish(self, channel: bytes, message: bytes) -> int:
        """Send a message to this engine's subscribers, and count the deliveries."""
        count = self.channels.send(channel, b"message", channel, message)
        if patterns := self.patterns.subscribers:
            # As `channel_matches` has it, in one crossing.
            for pattern in globs_matching(patterns, channel) if channel else [b""]:
                count += self.patterns.send(pattern, b"pmessage", pattern, channel, message)
        return count

    def publish_to_shard(self, channel: bytes, message: bytes) -> int:
        count = self.shard_channels.send(channel, b"smessage", channel, message)
        for notice in self.on_shard_message:
            notice(channel, message, count)
        return count

    def set_mode(self, connection: Connection, subscriptions: Subscriptions | None) -> None:
        connection.is_subscriber = subscriptions is not None
        if subscriptions is None:
            del self.subscribers[connection]
        else:
            self.subscribers[connection] = subscriptions
        connection.gates.set(_SUBSCRIBER_GATE, subscriptions is not None)
        for notice in self.on_mode_change:
            notice(connection)

    def describe(self, connection: Connection) -> Fields:
        kinds = {"sub": self.channels, "psub": self.patterns, "ssub": self.shard_channels}
        return {name: len(topics.held_by(connection)) for name, topics in kinds.items()}

    def reset_connection(self, connection: Connection) -> None:
        for topics in (self.channels, self.patterns, self.shard_channels):
            for name in list(topics.held_by(connection)):
                topics.unsubscribe(connection, name)


_WHILE_SUBSCRIBED = frozenset(
    {"ping", "quit", "reset"}
    | {f"{prefix}{verb}" for prefix in ("", "p", "s") for verb in ("subscribe", "unsubscribe")}
)


def _refuse_while_subscribed(request: Request) -> None:
    # RESP2 has no way to tell a reply from a message.
    if request.connection.protocol == 2 and request.command.name not in _WHILE_SUBSCRIBED:
        raise CommandError(
            f"ERR Can't execute '{request.command.name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE "
            "/ PING / QUIT / RESET are allowed in this context"
        )


_SUBSCRIBER_GATE = Gate(Stage.SUBSCRIBER, Flag.ANY, _refuse_while_subscribed)


@reports("clients")
def _client_fields(engine: Engine) -> Fields:
    return {"pubsub_clients": len(engine.part(PubSub).subscribers)}


@reports("stats")
def _stats_fields(engine: Engine) -> Fields:
    pubsub = engine.part(PubSub)
    return {
        "pubsub_channels": len(pubsub.channels.subscribers),
        "pubsub_patterns": len(pubsub.patterns.subscribers),
        "pubsubshard_channels": len(pubsub.shard_channels.subscribers),
    }


def channel_matches(pattern: bytes, channel: bytes) -> bool:
    """As in Redis, not even `*` matches the channel whose name is empty."""
    return glob_matches(pattern, channel) if channel else not pattern
