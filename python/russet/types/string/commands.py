"""Commands on strings."""

from collections.abc import Sequence
from typing import Annotated

from russet.declare.arguments import INT_MIN, Words, integer, to_int
from russet.declare.declaration import Family, FoundKeys
from russet.declare.keys import counted_keys, key, keys
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, wrong_arity
from russet.kernel.engine import Connection
from russet.types.string import native

command = Family("string", "@string")

_COMPARISONS = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"
_LIFETIMES = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"
_ON_EVERY_SHARD = "request_policy:multi_shard response_policy:all_succeeded"

Offset = Annotated[int, integer(0, out_of_range="ERR offset is out of range")]
Decrement = Annotated[int, integer(INT_MIN + 1, out_of_range="ERR decrement would overflow")]
KeyCount = Annotated[int, integer(1, 2**31 - 1, error="ERR invalid numkeys value")]

command.native(
    "Give a string.", "readonly fast", key("RO access"), name="get", arity=2, syntax="key"
)


def _compares(options: Sequence[bytes]) -> bool:
    return any(word.lower() in (b"ifeq", b"ifne", b"ifdeq", b"ifdne") for word in options)


def _set_keys(argv: Sequence[bytes]) -> FoundKeys:
    if any(word.lower() == b"get" for word in argv[3:]):
        return [(1, ("RW", "access", "update"))]
    return [(1, ("RW" if _compares(argv[3:]) else "OW", "update"))]


command.native(
    "Store a string, perhaps on a condition or with a deadline.",
    "write denyoom",
    key("RW access update variable_flags"),
    name="set",
    arity=-3,
    syntax=f"key value [NX | XX | {_COMPARISONS}] [GET] [{_LIFETIMES} | KEEPTTL]",
    find_keys=_set_keys,
)


@command("write denyoom fast", key("OW insert"))
def setnx(call: Connection, key: bytes, value: bytes) -> bool:
    """Store a string, unless the key exists."""
    return native.set_many(call.db, (key, value), True)


@command("write denyoom", key("OW update"))
def setex(call: Connection, key: bytes, seconds: bytes, value: bytes) -> Reply:
    """Store a string that expires after some seconds."""
    native.set_for(call.db, key, value, seconds, True)
    return OK


@command("write denyoom", key("OW update"))
def psetex(call: Connection, key: bytes, milliseconds: bytes, value: bytes) -> Reply:
    """Store a string that expires after some milliseconds."""
    native.set_for(call.db, key, value, milliseconds, False)
    return OK


@command("write denyoom fast", key("RW access update"))
def getset(call: Connection, key: bytes, value: bytes) -> bytes | None:
    """Store a string, and give the one that it replaces."""
    return native.exchange(call.db, key, value)


@command("write fast", key("RW access delete"))
def getdel(call: Connection, key: bytes) -> bytes | None:
    """Give a string, and remove its key."""
    return native.take(call.db, key)


@command("write fast", key("RW access update"), syntax=f"key [{_LIFETIMES} | PERSIST]")
def getex(call: Connection, key: bytes, options: Words) -> bytes | None:
    """Give a string, and change or remove its deadline."""
    return native.get_and_expire(call.db, key, options)


@command(
    "readonly fast",
    keys("RO access"),
    arity=-2,
    syntax="key [key ...]",
    tips="request_policy:multi_shard",
)
def mget(call: Connection, keys: Words) -> Reply:
    """Give several strings, with a null for each key that holds none."""
    return native.get_many(call.db, keys)


@command(
    "write denyoom",
    keys("OW update", step=2),
    arity=-3,
    syntax="key value [key value ...]",
    tips=_ON_EVERY_SHARD,
)
def mset(call: Connection, *pairs: bytes) -> Reply:
    """Store several strings."""
    if len(pairs) % 2:
        raise wrong_arity("mset")
    native.set_many(call.db, pairs, False)
    return OK


@command("write denyoom", keys("OW insert", step=2), arity=-3, syntax="key value [key value ...]")
def msetnx(call: Connection, *pairs: bytes) -> bool:
    """Store several strings, unless any of their keys exists."""
    if len(pairs) % 2:
        raise wrong_arity("msetnx")
    return native.set_many(call.db, pairs, True)


@command(
    "write denyoom",
    counted_keys("OW update", step=2),
    arity=-4,
    syntax=f"numkeys key value [key value ...] [NX | XX] [{_LIFETIMES} | KEEPTTL]",
    tips=_ON_EVERY_SHARD,
)
def msetex(call: Connection, numkeys: KeyCount, *words: bytes) -> bool:
    """Store several strings with one deadline, perhaps on a condition that all must meet."""
    if len(words) < 2 * numkeys:
        raise CommandError("ERR wrong number of key-value pairs")
    return native.set_many_with(call.db, words[: 2 * numkeys], words[2 * numkeys :])


def _delex_keys(argv: Sequence[bytes]) -> FoundKeys:
    return [(1, ("RW" if _compares(argv[2:]) else "RM", "delete"))]


@command(
    "write fast",
    key("RW delete variable_flags"),
    syntax=f"key [{_COMPARISONS}]",
    find_keys=_delex_keys,
)
def delex(call: Connection, key: bytes, *condition: bytes) -> int:
    """Remove a key, perhaps on a condition on its string."""
    match condition:
        case ():
            if removed := call.db.delete((key,)):
                call.record_as(b"DEL", key)  # Valkey has no DELEX
            return removed
        case (comparison, operand):
            return native.remove_if(call.db, key, comparison, operand)
    raise wrong_arity("delex")


@command("write fast", key("RM delete"))
def delifeq(call: Connection, key: bytes, value: bytes) -> bool:
    """Remove a key if it holds this string."""
    return native.remove_if_equal(call.db, key, value)


@command("readonly fast", key("RO access"))
def digest(call: Connection, key: bytes) -> str | None:
    """Give a fingerprint of a string, for IFDEQ and IFDNE."""
    return native.digest(call.db, key)


@command("readonly fast", key("RO"))
def strlen(call: Connection, key: bytes) -> int:
    """Give the length of a string."""
    return native.length(call.db, key)


@command("write denyoom fast", key("RW insert"))
def append(call: Connection, key: bytes, value: bytes) -> int:
    """Add to the end of a string, and give its new length."""
    return native.append(call.db, key, value)


@command("write denyoom", key("RW update"))
def setrange(call: Connection, key: bytes, offset: Offset, value: bytes) -> int:
    """Overwrite part of a string, padding it with zeros if need be, and give its length."""
    return native.patch(call.db, key, offset, value)


@command("readonly", key("RO access"), name="substr")
@command("readonly", key("RO access"))
def getrange(call: Connection, key: bytes, start: int, end: int) -> bytes:
    """Give part of a string. Both ends are included, and negative ones count from its end."""
    return native.range(call.db, key, start, end)


command.native(
    "Add one to the integer that a key holds.",
    "write denyoom fast",
    key("RW access update"),
    name="incr",
    arity=2,
    syntax="key",
)


@command("write denyoom fast", key("RW access update"))
def decr(call: Connection, key: bytes) -> int:
    """Subtract one from the integer that a key holds."""
    return native.increment(call.db, key, -1)


@command("write denyoom fast", key("RW access update"))
def incrby(call: Connection, key: bytes, increment: int) -> int:
    """Add to the integer that a key holds."""
    return native.increment(call.db, key, increment)


@command("write denyoom fast", key("RW access update"))
def decrby(call: Connection, key: bytes, decrement: Decrement) -> int:
    """Subtract from the integer that a key holds."""
    return native.increment(call.db, key, -decrement)


@command("write denyoom fast", key("RW access update"))
def incrbyfloat(call: Connection, key: bytes, increment: bytes) -> bytes:
    """Add to the number that a key holds, keeping 17 decimal places."""
    return native.increment_float(call.db, key, increment)


command.native(
    "Add to a number within bounds, perhaps with a deadline. Give it, and what was added.",
    "write denyoom fast",
    key("RW access update"),
    name="increx",
    arity=-2,
    syntax="key [BYFLOAT increment | BYINT increment] [LBOUND least] [UBOUND most] [SATURATE] "
    f"[{_LIFETIMES} | PERSIST] [ENX]",
)


@command(
    "readonly",
    keys("RO access", last=1),
    syntax="key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
)
def lcs(call: Connection, key1: bytes, key2: bytes, *options: bytes) -> Value:
    """Give the longest common subsequence of two strings, its length or its places."""
    native.check_pair(call.db, key1, key2)
    given, shortest = _read_lcs_options(options)
    if {b"len", b"idx"} <= given:
        raise CommandError("ERR If you want both the length and indexes, please just use IDX.")
    common, runs = native.common_subsequence(call.db, key1, key2)
    if b"idx" not in given:
        return len(common) if b"len" in given else common
    width = 3 if b"withmatchlen" in given else 2
    matches = [
        ((first, first + length - 1), (second, second + length - 1), length)[:width]
        for first, second, length in runs
        if length >= shortest
    ]
    return {"matches": matches, "len": len(common)}


def _read_lcs_options(options: tuple[bytes, ...]) -> tuple[set[bytes], int]:
    given, shortest = set(), 0
    words = iter(options)
    for word in map(bytes.lower, words):
        if word in (b"len", b"idx", b"withmatchlen"):
            given.add(word)
        elif word == b"minmatchlen" and (length := next(words, None)) is not None:
            shortest = to_int(length)
        else:
            raise CommandError(SYNTAX)
    return given, shortest
