"""Commands on sets."""

from typing import Annotated

from russet.declare.argument_types import Cursor
from russet.declare.arguments import Count, integer
from russet.declare.declaration import Family
from russet.declare.keys import counted_keys, key, keys
from russet.declare.replies import CommandError, Reply
from russet.features.keys.members import SampleCount, parse_limit, scan_options
from russet.kernel.engine import Connection
from russet.types.set import native

command = Family("set", "@set")

_UNORDERED = "nondeterministic_output_order"
_RANDOM = "nondeterministic_output"
_STORE_KEYS = key("OW update"), keys("RO access", 2)

_KeyCount = Annotated[int, integer(1, error="ERR numkeys should be greater than 0")]


@command("write denyoom fast", key("RW insert"), arity=-3)
def sadd(call: Connection, key: bytes, *members: bytes) -> int:
    """Add members to a set, and count those that were new."""
    return native.add(call.db, key, members)


@command("write fast", key("RW delete"), arity=-3)
def srem(call: Connection, key: bytes, *members: bytes) -> int:
    """Remove members from a set, and count those that were there."""
    return native.remove(call.db, key, members)


@command("write fast", key("RW access delete"), key("RW insert", 2))
def smove(call: Connection, source: bytes, destination: bytes, member: bytes) -> bool:
    """Move a member from one set to another."""
    return native.move_member(call.db, source, destination, member)


@command("readonly fast", key("RO"))
def scard(call: Connection, key: bytes) -> int:
    """Count the members of a set."""
    return native.len(call.db, key)


@command("readonly fast", key("RO"))
def sismember(call: Connection, key: bytes, member: bytes) -> bool:
    """Say whether a set has a member."""
    return native.contains(call.db, key, member)


@command("readonly fast", key("RO access"), arity=-3)
def smismember(call: Connection, key: bytes, *members: bytes) -> Reply:
    """Say of each member whether a set has it."""
    return native.contains_each(call.db, key, members)


@command("readonly", key("RO access"), tips=_UNORDERED)
def smembers(call: Connection, key: bytes) -> Reply:
    """List the members of a set."""
    return native.members(call.db, key)


@command("readonly", key("RO access"), tips=_RANDOM)
def srandmember(
    call: Connection, key: bytes, count: SampleCount | None = None
) -> Reply | bytes | None:
    """Give random members of a set. With a negative count, they may repeat."""
    return native.random(call.db, key) if count is None else native.sample(call.db, key, count)


@command("write fast", key("RW access delete"), tips=_RANDOM)
def spop(call: Connection, key: bytes, count: Count | None = None) -> Reply | bytes | None:
    """Remove and give random members of a set."""
    return native.pop(call.db, key) if count is None else native.pop_many(call.db, key, count)


@command(
    "readonly", key("RO access"), tips=_RANDOM, syntax="key cursor [MATCH pattern] [COUNT count]"
)
def sscan(call: Connection, key: bytes, cursor: Cursor, *words: bytes) -> Reply:
    """Give some members of a set, and the cursor from which to go on."""
    count, pattern, _ = scan_options(call, key, "set", words)
    return native.scan(call.db, key, cursor, count, pattern)


@command("readonly", keys("RO access"), arity=-2, tips=_UNORDERED)
def sinter(call: Connection, *keys: bytes) -> Reply:
    """List the members that all the sets have."""
    return native.intersection(call.db, keys, None)


@command("write denyoom", *_STORE_KEYS, arity=-3)
def sinterstore(call: Connection, destination: bytes, *keys: bytes) -> Reply:
    """Store the members that all the sets have, and count them."""
    return native.intersection(call.db, keys, destination)


@command(
    "readonly", counted_keys("RO access"), arity=-3, syntax="numkeys key [key ...] [LIMIT limit]"
)
def sintercard(call: Connection, numkeys: _KeyCount, *words: bytes) -> int:
    """Count the members that all the sets have, up to a limit."""
    if numkeys > len(words):
        raise CommandError("ERR Number of keys can't be greater than number of args")
    return native.intersection_len(call.db, words[:numkeys], parse_limit(words[numkeys:]))


@command("readonly", keys("RO access"), arity=-2, tips=_UNORDERED)
def sunion(call: Connection, *keys: bytes) -> Reply:
    """List the members that any of the sets has."""
    return native.union(call.db, keys, None)


@command("write denyoom", *_STORE_KEYS, arity=-3)
def sunionstore(call: Connection, destination: bytes, *keys: bytes) -> Reply:
    """Store the members that any of the sets has, and count them."""
    return native.union(call.db, keys, destination)


@command("readonly", keys("RO access"), arity=-2, tips=_UNORDERED)
def sdiff(call: Connection, *keys: bytes) -> Reply:
    """List the members that only the first set has."""
    return native.difference(call.db, keys, None)


@command("write denyoom", *_STORE_KEYS, arity=-3)
def sdiffstore(call: Connection, destination: bytes, *keys: bytes) -> Reply:
    """Store the members that only the first set has, and count them."""
    return native.difference(call.db, keys, destination)
