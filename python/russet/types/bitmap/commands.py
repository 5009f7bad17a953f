"""Commands on the bits of strings."""

from collections.abc import Sequence
from typing import Annotated, Literal

from russet.declare.arguments import integer, one_of, to_int
from russet.declare.declaration import Family, FoundKeys
from russet.declare.keys import key, keys
from russet.declare.replies import SYNTAX, CommandError, Reply
from russet.kernel.engine import Connection
from russet.types.bitmap import native

command = Family("bitmap", "@bitmap")

BitOffset = Annotated[int, integer(0, error="ERR bit offset is not an integer or out of range")]
Bit = Annotated[int, integer(0, 1, out_of_range="ERR The bit argument must be 1 or 0.")]
Operation = Literal["and", "or", "xor", "not", "diff", "diff1", "andor", "one"]
_to_unit = one_of("byte", "bit")


@command("readonly fast", key("RO access"))
def getbit(call: Connection, key: bytes, offset: BitOffset) -> bool:
    """Give one bit of a string."""
    return native.get(call.db, key, offset)


@command("write denyoom", key("RW access update"))
def setbit(call: Connection, key: bytes, offset: BitOffset, value: bytes) -> bool:
    """Set or clear one bit of a string, and give what it was."""
    return native.set(call.db, key, offset, value)


@command("readonly", key("RO access"), syntax="key [start end [BYTE | BIT]]")
def bitcount(call: Connection, key: bytes, *bounds: bytes) -> int:
    """Count the set bits of a string, or of a part of it."""
    if not bounds:
        return native.count(call.db, key, 0, -1, False)
    if len(bounds) not in (2, 3):
        raise CommandError(SYNTAX)
    start, end = to_int(bounds[0]), to_int(bounds[1])
    return native.count(call.db, key, start, end, _is_in_bits(bounds))


@command("readonly", key("RO access"), syntax="key bit [start [end [BYTE | BIT]]]")
def bitpos(call: Connection, key: bytes, bit: Bit, *bounds: bytes) -> int:
    """Find the first set or clear bit of a string, or of a part of it."""
    if len(bounds) > 3:
        raise CommandError(SYNTAX)
    start = to_int(bounds[0]) if bounds else 0
    in_bits = _is_in_bits(bounds)
    end = to_int(bounds[1]) if len(bounds) > 1 else None
    return native.find(call.db, key, bit, start, end, in_bits)


def _is_in_bits(bounds: tuple[bytes, ...]) -> bool:
    return len(bounds) == 3 and _to_unit(bounds[2]) == "bit"


@command("write denyoom", key("OW update", 2), keys("RO access", 3), arity=-4)
def bitop(call: Connection, operation: Operation, destkey: bytes, *keys: bytes) -> int:
    """Combine strings bit by bit, store the result and give its length."""
    if operation == "not" and len(keys) > 1:
        raise CommandError("ERR BITOP NOT must be called with a single source key.")
    if len(keys) < 2 and operation in ("diff", "diff1", "andor"):
        name = operation.upper()
        raise CommandError(f"ERR BITOP {name} must be called with at least two source keys.")
    length = native.combine(call.db, operation, destkey, keys)
    if operation not in ("and", "or", "xor", "not"):  # Valkey has only these.
        call.db.record_rebuilding(destkey)
    return length


def _bitfield_keys(argv: Sequence[bytes]) -> FoundKeys:
    """A request that is not well formed is taken for a write."""
    reading_widths = {b"get": 3, b"overflow": 2}
    at = 2
    while at < len(argv) and (width := reading_widths.get(argv[at].lower())):
        at += width
    return [(1, ("RO", "access") if at == len(argv) else ("RW", "access", "update"))]


@command(
    "write denyoom",
    key("RW access update variable_flags"),
    syntax="key [GET type offset | SET type offset value | INCRBY type offset increment | "
    "OVERFLOW <WRAP | SAT | FAIL> ...]",
    find_keys=_bitfield_keys,
)
def bitfield(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Read, write and add to integers of any width within a string."""
    return native.fields(call.db, key, words, True)


@command("readonly fast", key("RO access"), syntax="key [GET type offset ...]")
def bitfield_ro(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Read integers of any width within a string."""
    return native.fields(call.db, key, words, False)
