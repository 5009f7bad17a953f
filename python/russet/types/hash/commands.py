"""Commands on hashes."""

from russet.declare.argument_types import Cursor
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, Reply, Value, wrong_arity
from russet.features.keys.members import parse_sample, scan_options
from russet.kernel.engine import Connection
from russet.types.hash import native
from russet.types.hash.field_arguments import FIELDS, read_fields, type_error_first

command = Family("hash", "@hash")

_PAIRS = "key field value [field value ...]"
_UNORDERED = "nondeterministic_output_order"


command.native(
    "Set fields of a hash, and count those that are new.",
    "write denyoom fast",
    key("RW update"),
    name="hset",
    arity=-4,
    syntax=_PAIRS,
)


@command("write denyoom fast", key("RW update"), arity=-4, syntax=_PAIRS)
def hmset(call: Connection, key: bytes, *pairs: bytes) -> Reply:
    """Set fields of a hash."""
    if len(pairs) % 2:
        raise wrong_arity("hmset")
    native.set(call.db, key, pairs)
    return OK


@command("write denyoom fast", key("RW insert"))
def hsetnx(call: Connection, key: bytes, field: bytes, value: bytes) -> bool:
    """Set a field of a hash, unless it exists."""
    return native.add(call.db, key, field, value)


@command("write denyoom fast", key("RW access update"))
def hincrby(call: Connection, key: bytes, field: bytes, increment: int) -> int:
    """Add to the integer that a field holds."""
    return native.increment(call.db, key, field, increment)


@command("write denyoom fast", key("RW access update"))
def hincrbyfloat(call: Connection, key: bytes, field: bytes, increment: bytes) -> bytes:
    """Add to the number that a field holds."""
    return native.increment_float(call.db, key, field, increment)


@command("write fast", key("RW delete"), arity=-3)
def hdel(call: Connection, key: bytes, *fields: bytes) -> int:
    """Remove fields of a hash, and count those that were there."""
    return native.remove(call.db, key, fields)


@command("write fast", key("RW access delete"), arity=-5, syntax=f"key {FIELDS}")
def hgetdel(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Remove fields of a hash, and give their values."""
    return native.take(call.db, key, type_error_first(call, key, read_fields, call, words))


@command("readonly fast", key("RO access"))
def hget(call: Connection, key: bytes, field: bytes) -> bytes | None:
    """Give the value of a field."""
    return native.get(call.db, key, field)


@command("readonly fast", key("RO access"), arity=-3)
def hmget(call: Connection, key: bytes, *fields: bytes) -> Reply:
    """Give the values of some fields."""
    return native.get_many(call.db, key, fields)


@command("readonly fast", key("RO"))
def hexists(call: Connection, key: bytes, field: bytes) -> bool:
    """Say whether a hash has a field."""
    return native.value_len(call.db, key, field) is not None


@command("readonly fast", key("RO"))
def hstrlen(call: Connection, key: bytes, field: bytes) -> int:
    """Give the length of a field's value."""
    return native.value_len(call.db, key, field) or 0


@command("readonly fast", key("RO"))
def hlen(call: Connection, key: bytes) -> int:
    """Count the fields of a hash."""
    return native.len(call.db, key)


@command("readonly", key("RO access"), tips=_UNORDERED)
def hgetall(call: Connection, key: bytes) -> Reply:
    """Give all the fields of a hash with their values."""
    return native.contents(call.db, key, True, True)


@command("readonly", key("RO access"), tips=_UNORDERED)
def hkeys(call: Connection, key: bytes) -> Reply:
    """Give all the fields of a hash."""
    return native.contents(call.db, key, True, False)


@command("readonly", key("RO access"), tips=_UNORDERED)
def hvals(call: Connection, key: bytes) -> Reply:
    """Give all the values of a hash."""
    return native.contents(call.db, key, False, True)


@command(
    "readonly", key("RO access"), tips="nondeterministic_output", syntax="key [count [WITHVALUES]]"
)
def hrandfield(call: Connection, key: bytes, *words: bytes) -> Value:
    """Give a random field, or several: distinct ones, or with repeats if `count` is negative."""
    if not words:
        return native.random(call.db, key)
    return native.sample(call.db, key, *parse_sample(words, b"WITHVALUES"))


@command(
    "readonly",
    key("RO access"),
    tips="nondeterministic_output",
    syntax="key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
)
def hscan(call: Connection, key: bytes, cursor: Cursor, *words: bytes) -> Reply:
    """Give some fields of a hash, and the cursor from which to go on."""
    count, pattern, novalues = scan_options(call, key, "hash", words)
    return native.scan(call.db, key, cursor, count, pattern, not novalues)
