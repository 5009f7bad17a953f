"""Commands on lists."""

from typing import Annotated, Literal

from russet._core import Converter
from russet.declare.argument_types import Timeout, to_timeout
from russet.declare.arguments import INT_MAX, Count, integer, one_of
from russet.declare.declaration import Family
from russet.declare.keys import counted_keys, key, keys
from russet.declare.replies import NULL_ARRAY, OK, CommandError, Reply, Value, wrong_arity
from russet.features.blocking.waits import wait_for_keys
from russet.kernel.engine import Connection
from russet.types.list import native
from russet.types.multi_pop import parse_multi_pop

command = Family("list", "@list")

_LEFT, _RIGHT = True, False
_TAKEN = "RW access delete"
_MOVED = (key(_TAKEN), key("RW insert", 2))
_MULTI_POP = "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]"

_to_side = one_of("left", "right")
_to_signed = integer(-INT_MAX)


def _parse_rank(word: bytes) -> int:
    if rank := _to_signed(word):
        return rank
    raise CommandError(
        "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... "
        "or use negative to start from the end of the list"
    )


Side = Literal["left", "right"]
Signed = Annotated[int, _to_signed]
Rank = Annotated[int, Converter.parsed(_parse_rank)]


for _name, _end in (("lpush", "head"), ("rpush", "tail")):
    command.native(
        f"Add items at the {_end} of a list, and give its length.",
        "write denyoom fast",
        key("RW insert"),
        name=_name,
        arity=-3,
        syntax="key element [element ...]",
    )


@command("write denyoom fast", key("RW insert"), arity=-3)
def lpushx(call: Connection, key: bytes, *elements: bytes) -> int:
    """Add items at the head of a list, only if it exists."""
    return native.push(call.db, key, elements, _LEFT, False)


@command("write denyoom fast", key("RW insert"), arity=-3)
def rpushx(call: Connection, key: bytes, *elements: bytes) -> int:
    """Add items at the tail of a list, only if it exists."""
    return native.push(call.db, key, elements, _RIGHT, False)


@command("write fast", key(_TAKEN), surplus=str(wrong_arity("lpop")))
def lpop(call: Connection, key: bytes, count: Count | None = None) -> Value:
    """Remove and give the first item of a list, or the first few."""
    if count is None:
        return native.pop(call.db, key, _LEFT)
    return native.pop_many(call.db, key, _LEFT, count)


@command("write fast", key(_TAKEN), surplus=str(wrong_arity("rpop")))
def rpop(call: Connection, key: bytes, count: Count | None = None) -> Value:
    """Remove and give the last item of a list, or the last few."""
    if count is None:
        return native.pop(call.db, key, _RIGHT)
    return native.pop_many(call.db, key, _RIGHT, count)


@command("write", counted_keys(_TAKEN), arity=-4, syntax=_MULTI_POP)
def lmpop(call: Connection, *words: bytes) -> Reply:
    """Remove and give items from the first of some lists that has any."""
    keys, side, count = parse_multi_pop(words, _to_side)
    return native.pop_first(call.db, keys, side == "left", count) or NULL_ARRAY


@command("write denyoom", *_MOVED)
def lmove(
    call: Connection, source: bytes, destination: bytes, wherefrom: Side, whereto: Side
) -> bytes | None:
    """Move an item from an end of one list to an end of another, and give it."""
    return native.move_item(call.db, source, destination, wherefrom == "left", whereto == "left")


@command("write denyoom", *_MOVED)
def rpoplpush(call: Connection, source: bytes, destination: bytes) -> bytes | None:
    """Move the last item of one list to the head of another, and give it."""
    return native.move_item(call.db, source, destination, _RIGHT, _LEFT)


@command("readonly fast", key("RO"))
def llen(call: Connection, key: bytes) -> int:
    """Give the length of a list."""
    return native.len(call.db, key)


@command("readonly", key("RO access"))
def lrange(call: Connection, key: bytes, start: int, stop: int) -> Reply:
    """Give the items of a list between two indexes."""
    return native.range(call.db, key, start, stop)


@command("readonly", key("RO access"))
def lindex(call: Connection, key: bytes, index: bytes) -> bytes | None:
    """Give the item of a list at an index."""
    return native.get(call.db, key, index)


@command("readonly", key("RO access"))
def lpos(
    call: Connection,
    key: bytes,
    element: bytes,
    *,
    rank: Rank = 1,
    count: Annotated[int | None, integer(0, error="ERR COUNT can't be negative")] = None,
    maxlen: Annotated[int, integer(0, error="ERR MAXLEN can't be negative")] = 0,
) -> Value:
    """Give the index of an item in a list, or the indexes of several that are equal."""
    if count is not None:
        return native.search(call.db, key, element, rank, count, maxlen)
    found = native.search(call.db, key, element, rank, 1, maxlen)
    return found[0] if found else None


@command("write denyoom", key("RW update"))
def lset(call: Connection, key: bytes, index: bytes, element: bytes) -> Reply:
    """Replace the item of a list at an index."""
    native.set(call.db, key, index, element)
    return OK


@command("write denyoom", key("RW insert"))
def linsert(
    call: Connection, key: bytes, where: Literal["before", "after"], pivot: bytes, element: bytes
) -> int:
    """Insert an item beside another, and give the length; -1 if the other is not there."""
    return native.insert(call.db, key, element, where == "before", pivot)


@command("write", key("RW delete"))
def lrem(call: Connection, key: bytes, count: Signed, element: bytes) -> int:
    """Remove equal items: `count` from the head, `-count` from the tail, or all if it is 0."""
    return native.remove(call.db, key, element, count)


@command("write", key("RW delete"))
def ltrim(call: Connection, key: bytes, start: int, stop: int) -> Reply:
    """Keep only the items of a list between two indexes."""
    native.trim(call.db, key, start, stop)
    return OK


def _pop_or_wait(
    call: Connection, keys: tuple[bytes, ...], left: bool, count: int | None, timeout: bytes
) -> Value:
    seconds = to_timeout(timeout)
    return native.pop_first(call.db, keys, left, count) or wait_for_keys(
        call, keys, seconds, "list"
    )


@command("write blocking", keys(_TAKEN, last=-2), arity=-3, syntax="key [key ...] timeout")
def blpop(call: Connection, *words: bytes) -> Value:
    """Remove and give the first item of one of some lists, waiting until there is one."""
    return _pop_or_wait(call, words[:-1], _LEFT, None, words[-1])


@command("write blocking", keys(_TAKEN, last=-2), arity=-3, syntax="key [key ...] timeout")
def brpop(call: Connection, *words: bytes) -> Value:
    """Remove and give the last item of one of some lists, waiting until there is one."""
    return _pop_or_wait(call, words[:-1], _RIGHT, None, words[-1])


@command("write blocking", counted_keys(_TAKEN, 2), arity=-5, syntax=f"timeout {_MULTI_POP}")
def blmpop(call: Connection, timeout: bytes, *words: bytes) -> Value:
    """Remove and give items from one of some lists, waiting until there are any."""
    keys, side, count = parse_multi_pop(words, _to_side)
    return _pop_or_wait(call, keys, side == "left", count, timeout)


@command("write denyoom blocking", *_MOVED)
def blmove(
    call: Connection,
    source: bytes,
    destination: bytes,
    wherefrom: Side,
    whereto: Side,
    timeout: Timeout,
) -> Value:
    """Move an item from an end of one list to an end of another, waiting until there is one."""
    item = lmove(call, source, destination, wherefrom, whereto)
    if item is None:
        return wait_for_keys(call, (source,), timeout, "list", otherwise=None)
    call.record_as(b"LMOVE", source, destination, *call.argv[3:5])
    return item


@command("write denyoom blocking", *_MOVED)
def brpoplpush(call: Connection, source: bytes, destination: bytes, timeout: Timeout) -> Value:
    """Move the last item of one list to the head of another, waiting until there is one."""
    item = rpoplpush(call, source, destination)
    if item is None:
        return wait_for_keys(call, (source,), timeout, "list", otherwise=None)
    call.record_as(b"RPOPLPUSH", source, destination)
    return item
