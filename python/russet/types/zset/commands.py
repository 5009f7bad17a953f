"""Commands on single members of a sorted set, and the pops."""

from russet.declare.argument_types import Cursor, to_timeout
from russet.declare.arguments import one_of
from russet.declare.declaration import Family
from russet.declare.keys import counted_keys, key, keys
from russet.declare.replies import NULL_ARRAY, SYNTAX, CommandError, Reply, Value, wrong_arity
from russet.features.blocking.waits import wait_for_keys
from russet.features.keys.members import parse_sample, scan_options
from russet.kernel.engine import Connection
from russet.types.multi_pop import parse_multi_pop
from russet.types.zset import native

command = Family("sorted-set", "@sortedset")

_ADD_OPTIONS = frozenset((b"NX", b"XX", b"GT", b"LT", b"CH", b"INCR"))
_RANDOM = "nondeterministic_output"
_POPPED = "RW access delete"
_MULTI_POP = "numkeys key [key ...] <MIN | MAX> [COUNT count]"

_to_end = one_of("min", "max")


command.native(
    "Add members to a sorted set, or change their scores.",
    "write denyoom fast",
    key("RW update"),
    name="zadd",
    arity=-4,
    syntax="key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
)


@command("write denyoom fast", key("RW access update"))
def zincrby(call: Connection, key: bytes, increment: bytes, member: bytes) -> float | None:
    """Add to a member's score, creating the member at zero."""
    if increment.isalpha() and increment.upper() in _ADD_OPTIONS:
        raise CommandError(SYNTAX)
    return native.increment(call.db, key, increment, member)


@command("write fast", key("RW delete"), arity=-3)
def zrem(call: Connection, key: bytes, *members: bytes) -> int:
    """Remove members from a sorted set, and count those that were there."""
    return native.remove(call.db, key, members)


@command("readonly fast", key("RO"))
def zcard(call: Connection, key: bytes) -> int:
    """Count the members of a sorted set."""
    return native.len(call.db, key)


@command("readonly fast", key("RO access"))
def zscore(call: Connection, key: bytes, member: bytes) -> float | None:
    """Give a member's score."""
    return native.score(call.db, key, member)


@command("readonly fast", key("RO access"), arity=-3)
def zmscore(call: Connection, key: bytes, *members: bytes) -> Reply:
    """Give the scores of some members."""
    return native.scores(call.db, key, members)


def _rank_with_score(
    call: Connection, key: bytes, member: bytes, words: tuple[bytes, ...], reverse: bool
) -> Value:
    if len(words) > 1:
        raise wrong_arity("zrevrank" if reverse else "zrank")
    if words[0].upper() != b"WITHSCORE":
        raise CommandError(SYNTAX)
    return native.rank(call.db, key, member, reverse) or NULL_ARRAY


@command("readonly fast", key("RO access"), syntax="key member [WITHSCORE]")
def zrank(call: Connection, key: bytes, member: bytes, *words: bytes) -> Value:
    """Give a member's rank, counted from the lowest score."""
    if words:
        return _rank_with_score(call, key, member, words, False)
    found = native.rank(call.db, key, member, False)
    return found[0] if found else None


@command("readonly fast", key("RO access"), syntax="key member [WITHSCORE]")
def zrevrank(call: Connection, key: bytes, member: bytes, *words: bytes) -> Value:
    """Give a member's rank, counted from the highest score."""
    if words:
        return _rank_with_score(call, key, member, words, True)
    found = native.rank(call.db, key, member, True)
    return found[0] if found else None


@command("readonly", key("RO access"), tips=_RANDOM, syntax="key [count [WITHSCORES]]")
def zrandmember(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Give random members of a sorted set. With a negative count, they may repeat."""
    if not words:
        return native.random(call.db, key)
    return native.sample(call.db, key, *parse_sample(words, b"WITHSCORES"))


@command(
    "readonly", key("RO access"), tips=_RANDOM, syntax="key cursor [MATCH pattern] [COUNT count]"
)
def zscan(call: Connection, key: bytes, cursor: Cursor, *words: bytes) -> Reply:
    """Give some members with their scores, and the cursor from which to go on."""
    count, pattern, _ = scan_options(call, key, "zset", words)
    return native.scan(call.db, key, cursor, count, pattern)


for _name, _end in (("zpopmin", "lowest"), ("zpopmax", "highest")):
    command.native(
        f"Remove and give the members with the {_end} scores.",
        "write fast",
        key(_POPPED),
        name=_name,
        arity=-2,
        syntax="key [count]",
    )


@command("write", counted_keys(_POPPED), arity=-4, syntax=_MULTI_POP)
def zmpop(call: Connection, *words: bytes) -> Reply:
    """Remove and give members from the first of some sorted sets that has any."""
    keys, end, count = parse_multi_pop(words, _to_end)
    return native.pop_first(call.db, keys, end == "max", count) or NULL_ARRAY


def _pop_or_wait(
    call: Connection, keys: tuple[bytes, ...], highest: bool, count: int | None, timeout: bytes
) -> Value:
    seconds = to_timeout(timeout)
    popped = native.pop_first(call.db, keys, highest, count)
    return popped or wait_for_keys(call, keys, seconds, "zset")


@command("write blocking fast", keys(_POPPED, last=-2), arity=-3, syntax="key [key ...] timeout")
def bzpopmin(call: Connection, *words: bytes) -> Value:
    """Remove and give the lowest member of one of some sorted sets, waiting until there is one."""
    return _pop_or_wait(call, words[:-1], False, None, words[-1])


@command("write blocking fast", keys(_POPPED, last=-2), arity=-3, syntax="key [key ...] timeout")
def bzpopmax(call: Connection, *words: bytes) -> Value:
    """Remove and give the highest member of one of some sorted sets, waiting until there is one."""
    return _pop_or_wait(call, words[:-1], True, None, words[-1])


@command("write blocking", counted_keys(_POPPED, 2), arity=-5, syntax=f"timeout {_MULTI_POP}")
def bzmpop(call: Connection, timeout: bytes, *words: bytes) -> Value:
    """Remove and give members from one of some sorted sets, waiting until there are any."""
    keys, end, count = parse_multi_pop(words, _to_end)
    return _pop_or_wait(call, keys, end == "max", count, timeout)
