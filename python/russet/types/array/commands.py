"""Commands on arrays."""

from typing import Annotated

from russet.declare.arguments import Words, integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import SYNTAX, CommandError, Reply, wrong_arity
from russet.kernel.engine import Connection
from russet.types.array import native

command = Family("array", "@array")

_READ, _UPDATE, _DELETE = key("RO access"), key("RW update"), key("RW delete")
_OPERATIONS = frozenset((b"sum", b"min", b"max", b"and", b"or", b"xor", b"used"))
"""Those of AROP that take no operand."""

_ItemCount = Annotated[int, integer(error="ERR invalid COUNT")]
_to_limit = integer(1, out_of_range="ERR LIMIT must be positive")


command.native(
    "Store values at consecutive indexes of an array, and count those that were empty.",
    "write denyoom fast",
    _UPDATE,
    name="arset",
    arity=-4,
    syntax="key index value [value ...]",
)
command.native(
    "Store values at an array's cursor, which moves on, and give the last index written.",
    "write denyoom fast",
    _UPDATE,
    name="arinsert",
    arity=-3,
    syntax="key value [value ...]",
)
command.native(
    "Store values at the cursor of a ring buffer of some size, and give the last index written.",
    "write denyoom",
    _UPDATE,
    name="arring",
    arity=-4,
    syntax="key size value [value ...]",
)


@command("write denyoom fast", _UPDATE, arity=-4, syntax="key index value [index value ...]")
def armset(call: Connection, key: bytes, pairs: Words) -> int:
    """Store values at any indexes of an array, and count those that were empty."""
    return native.set_each(call.db, key, pairs)


@command("write fast", _UPDATE)
def arseek(call: Connection, key: bytes, index: bytes) -> bool:
    """Move an array's cursor, and say whether the array exists."""
    return native.seek(call.db, key, index)


@command("write fast", _DELETE, arity=-3, syntax="key index [index ...]")
def ardel(call: Connection, key: bytes, *indexes: bytes) -> int:
    """Empty some indexes of an array, and count the elements removed."""
    return native.remove(call.db, key, indexes)


@command("write", _DELETE, arity=-4, syntax="key start end [start end ...]")
def ardelrange(call: Connection, key: bytes, *bounds: bytes) -> int:
    """Empty some ranges of an array, and count the elements removed."""
    if len(bounds) % 2:
        raise wrong_arity("ardelrange")
    return native.remove_ranges(call.db, key, bounds)


@command("readonly fast", _READ)
def arget(call: Connection, key: bytes, index: bytes) -> bytes | None:
    """Give the element at an index of an array."""
    return native.get(call.db, key, index)


@command("readonly fast", _READ, arity=-3, syntax="key index [index ...]")
def armget(call: Connection, key: bytes, *indexes: bytes) -> Reply:
    """Give the elements at some indexes of an array."""
    return native.get_each(call.db, key, indexes)


@command("readonly", _READ)
def argetrange(call: Connection, key: bytes, start: bytes, end: bytes) -> Reply:
    """Give an element or a null for each index in a range of up to a million."""
    return native.get_range(call.db, key, start, end)


@command("readonly", _READ, syntax="key count [REV]")
def arlastitems(
    call: Connection, key: bytes, count: _ItemCount, *words: bytes
) -> Reply | list[bytes]:
    """Give the elements before an array's cursor, oldest first unless reversed."""
    if count <= 0:
        return []
    if len(words) > 1:
        raise wrong_arity("arlastitems")
    if words and words[0].lower() != b"rev":
        raise CommandError(SYNTAX)
    return native.latest(call.db, key, count, bool(words))


@command("readonly", _READ, syntax="key start end [LIMIT limit]")
def arscan(call: Connection, key: bytes, start: bytes, end: bytes, *words: bytes) -> Reply:
    """List the elements in a range of an array, with their indexes."""
    if not words:
        return native.scan(call.db, key, start, end, None)
    native.check_span(start, end)
    if len(words) != 2:
        raise wrong_arity("arscan")
    if words[0].lower() != b"limit":
        raise CommandError(SYNTAX)
    return native.scan(call.db, key, start, end, _to_limit(words[1]))


@command(
    "readonly",
    _READ,
    arity=-6,
    syntax="key start end <EXACT string | MATCH string | GLOB pattern | RE pattern> [...] "
    "[AND | OR] [LIMIT limit] [WITHVALUES] [NOCASE]",
)
def argrep(call: Connection, key: bytes, start: bytes, end: bytes, *words: bytes) -> Reply:
    """List the indexes in a range of an array whose elements match."""
    return native.grep(call.db, key, start, end, words)


@command(
    "readonly",
    _READ,
    syntax="key start end <SUM | MIN | MAX | AND | OR | XOR | MATCH value | USED>",
)
def arop(
    call: Connection, key: bytes, start: bytes, end: bytes, operation: bytes, *operands: bytes
) -> Reply:
    """Reduce the elements in a range of an array to one number."""
    operation = operation.lower()
    if operation in _OPERATIONS and not operands:
        return native.aggregate(call.db, key, start, end, operation, b"")
    if operation == b"match" and len(operands) == 1:
        return native.aggregate(call.db, key, start, end, operation, operands[0])
    native.check_span(start, end)
    if operation == b"match":
        raise CommandError("ERR MATCH requires a value argument")
    raise wrong_arity("arop") if operation in _OPERATIONS else CommandError("ERR unknown operation")


@command("readonly fast", _READ)
def arcount(call: Connection, key: bytes) -> int:
    """Count the elements of an array."""
    return native.len(call.db, key)


@command("readonly fast", _READ)
def arlen(call: Connection, key: bytes) -> Reply:
    """Give one more than the highest index of an array that has an element."""
    return native.end(call.db, key)


@command("readonly fast", _READ)
def arnext(call: Connection, key: bytes) -> Reply:
    """Give an array's cursor: the index at which ARINSERT writes next."""
    return native.cursor(call.db, key)


@command("readonly", _READ, syntax="key [FULL]")
def arinfo(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Describe an array and its layout in memory."""
    if [word.lower() for word in words] not in ([], [b"full"]):
        raise CommandError(SYNTAX)
    return native.info(call.db, key, bool(words))
