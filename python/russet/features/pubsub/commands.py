"""Publishing and subscribing."""

from collections.abc import Sequence

from russet.declare.declaration import Family
from russet.declare.keys import key, keys
from russet.declare.replies import NO_REPLY, CommandError, Reply, unknown_subcommand
from russet.features.pubsub.channels import PubSub, Topics, channel_matches, subscription_size
from russet.kernel.engine import OUT_OF_MEMORY, Connection

command = Family("pubsub")
subcommand = command.container("pubsub", "Look at channels and their subscribers.")

_ANY_TIME = "pubsub loading stale"
_LEAVE = f"{_ANY_TIME} noscript"
_JOIN = f"{_LEAVE} denyoom"
_PUBLISH = f"{_ANY_TIME} fast may_replicate"


def _confirm(call: Connection, confirmations: list[Reply]) -> Reply:
    frames = Reply.frames(confirmations)
    if call.replies_to_skip:  # CLIENT REPLY silences replies, and these are pushes.
        call.send(frames)
        return NO_REPLY
    return frames


def _join(call: Connection, topics: Topics, names: Sequence[bytes]) -> Reply:
    held = topics.held_by(call)
    new_names = {name for name in names if name not in held}
    if call.kinds_to_resubscribe:
        call.kinds_to_resubscribe -= 1
    elif not call.engine.keyspace.has_room_beside_keys(sum(map(subscription_size, new_names))):
        raise CommandError(OUT_OF_MEMORY)
    return _confirm(call, [topics.subscribe(call, name) for name in names])


def _leave(call: Connection, topics: Topics, names: Sequence[bytes | None]) -> Reply:
    names = names or list(topics.held_by(call)) or [None]
    return _confirm(call, [topics.unsubscribe(call, name) for name in names])


@command(f"{_JOIN} sentinel", arity=-2)
def subscribe(call: Connection, *channels: bytes) -> Reply:
    """Receive the messages of channels."""
    return _join(call, call.engine.part(PubSub).channels, channels)


@command(f"{_JOIN} sentinel", arity=-2)
def psubscribe(call: Connection, *patterns: bytes) -> Reply:
    """Receive the messages of every channel that matches a pattern."""
    return _join(call, call.engine.part(PubSub).patterns, patterns)


@command(_JOIN, keys("not_key"), arity=-2)
def ssubscribe(call: Connection, *shardchannels: bytes) -> Reply:
    """Receive the messages of shard channels."""
    if call.engine.is_nested:
        raise CommandError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
    return _join(call, call.engine.part(PubSub).shard_channels, shardchannels)


@command(f"{_LEAVE} sentinel")
def unsubscribe(call: Connection, *channels: bytes) -> Reply:
    """Leave these channels, or all."""
    return _leave(call, call.engine.part(PubSub).channels, channels)


@command(f"{_LEAVE} sentinel")
def punsubscribe(call: Connection, *patterns: bytes) -> Reply:
    """Leave these patterns, or all."""
    return _leave(call, call.engine.part(PubSub).patterns, patterns)


@command(_LEAVE, keys("not_key"))
def sunsubscribe(call: Connection, *shardchannels: bytes) -> Reply:
    """Leave these shard channels, or all."""
    return _leave(call, call.engine.part(PubSub).shard_channels, shardchannels)


@command(f"{_PUBLISH} sentinel")
def publish(call: Connection, channel: bytes, message: bytes) -> int:
    """Send a message to a channel's subscribers, and count them."""
    pubsub = call.engine.part(PubSub)
    for pass_on in pubsub.on_publish:
        pass_on(call, channel, message, False)
    return pubsub.publish(channel, message)


@command(_PUBLISH, key("not_key"))
def spublish(call: Connection, shardchannel: bytes, message: bytes) -> int:
    """Send a message to a shard channel's subscribers, and count them."""
    pubsub = call.engine.part(PubSub)
    for pass_on in pubsub.on_publish:
        pass_on(call, shardchannel, message, True)
    return pubsub.publish_to_shard(shardchannel, message)


def _active(topics: Topics, pattern: bytes | None) -> list[bytes]:
    return [
        name for name in topics.subscribers if pattern is None or channel_matches(pattern, name)
    ]


def _counts(topics: Topics, names: Sequence[bytes]) -> list[bytes | int]:
    return [item for name in names for item in (name, len(topics.subscribers.get(name, ())))]


@subcommand(_ANY_TIME, surplus=str(unknown_subcommand("pubsub", b"CHANNELS")))
def pubsub_channels(call: Connection, pattern: bytes | None = None) -> list[bytes]:
    """List the channels that have subscribers."""
    return _active(call.engine.part(PubSub).channels, pattern)


@subcommand(_ANY_TIME, surplus=str(unknown_subcommand("pubsub", b"SHARDCHANNELS")))
def pubsub_shardchannels(call: Connection, pattern: bytes | None = None) -> list[bytes]:
    """List the shard channels that have subscribers."""
    return _active(call.engine.part(PubSub).shard_channels, pattern)


@subcommand(_ANY_TIME)
def pubsub_numsub(call: Connection, *channels: bytes) -> list[bytes | int]:
    """Count the subscribers of each channel."""
    return _counts(call.engine.part(PubSub).channels, channels)


@subcommand(_ANY_TIME)
def pubsub_shardnumsub(call: Connection, *shardchannels: bytes) -> list[bytes | int]:
    """Count the subscribers of each shard channel."""
    return _counts(call.engine.part(PubSub).shard_channels, shardchannels)


@subcommand(_ANY_TIME)
def pubsub_numpat(call: Connection) -> int:
    """Count the patterns that have subscribers."""
    return len(call.engine.part(PubSub).patterns.subscribers)
