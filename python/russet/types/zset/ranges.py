"""Commands on ranges of a sorted set: by rank, by score, or by member among equal scores."""

from typing import Annotated, Literal, TypeAlias

from russet.declare.arguments import ONCE
from russet.declare.keys import key
from russet.declare.replies import CommandError, Reply
from russet.kernel.engine import Connection
from russet.types.zset import native
from russet.types.zset.commands import command

_By: TypeAlias = Literal["rank", "score", "lex"]
_Limit: TypeAlias = tuple[int, int]

_ALL = (0, -1)
_READ = key("RO access")
_RANGE_OPTIONS = "[BYSCORE | BYLEX] [REV] [LIMIT offset count]"
_NO_LIMIT = "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"
_NO_SCORES = "ERR syntax error, WITHSCORES not supported in combination with BYLEX"

_ByOption: TypeAlias = Annotated[Literal["byscore", "bylex"] | None, ONCE]
_KINDS: dict[str | None, _By] = {None: "rank", "byscore": "score", "bylex": "lex"}


@command("readonly", _READ, syntax=f"key start stop {_RANGE_OPTIONS} [WITHSCORES]")
def zrange(
    call: Connection,
    key: bytes,
    start: bytes,
    stop: bytes,
    *,
    withscores: bool = False,
    by: _ByOption = None,
    rev: Annotated[bool, ONCE] = False,
    limit: _Limit = _ALL,
) -> Reply:
    """Give the members of a sorted set between two ranks, scores or members."""
    if by is None and limit[1] != -1:
        raise CommandError(_NO_LIMIT)
    if withscores and by == "bylex":
        raise CommandError(_NO_SCORES)
    return native.range(call.db, (key, _KINDS[by], start, stop, rev, limit), withscores)


@command(
    "write denyoom",
    key("OW update"),
    key("RO access", 2),
    syntax=f"destination source start stop {_RANGE_OPTIONS}",
)
def zrangestore(
    call: Connection,
    destination: bytes,
    source: bytes,
    start: bytes,
    stop: bytes,
    *,
    by: _ByOption = None,
    rev: Annotated[bool, ONCE] = False,
    limit: _Limit = _ALL,
) -> int:
    """Store the members between two ranks, scores or members, and count them."""
    if by is None and limit[1] != -1:
        raise CommandError(_NO_LIMIT)
    return native.store_range(call.db, (source, _KINDS[by], start, stop, rev, limit), destination)


@command("readonly", _READ, syntax="key start stop [WITHSCORES]")
def zrevrange(
    call: Connection,
    key: bytes,
    start: bytes,
    stop: bytes,
    *,
    withscores: bool = False,
    limit: _Limit = _ALL,
) -> Reply:
    """Give the members between two ranks, counted from the highest score."""
    if limit[1] != -1:
        raise CommandError(_NO_LIMIT)
    return native.range(call.db, (key, "rank", start, stop, True, _ALL), withscores)


@command("readonly", _READ, syntax="key min max [WITHSCORES] [LIMIT offset count]")
def zrangebyscore(
    call: Connection,
    key: bytes,
    min_: bytes,
    max_: bytes,
    *,
    withscores: bool = False,
    limit: _Limit = _ALL,
) -> Reply:
    """Give the members between two scores, lowest first."""
    return native.range(call.db, (key, "score", min_, max_, False, limit), withscores)


@command("readonly", _READ, syntax="key max min [WITHSCORES] [LIMIT offset count]")
def zrevrangebyscore(
    call: Connection,
    key: bytes,
    max_: bytes,
    min_: bytes,
    *,
    withscores: bool = False,
    limit: _Limit = _ALL,
) -> Reply:
    """Give the members between two scores, highest first."""
    return native.range(call.db, (key, "score", max_, min_, True, limit), withscores)


@command("readonly", _READ, syntax="key min max [LIMIT offset count]")
def zrangebylex(
    call: Connection,
    key: bytes,
    min_: bytes,
    max_: bytes,
    *,
    withscores: bool = False,
    limit: _Limit = _ALL,
) -> Reply:
    """Give the members between two strings, where all scores are equal."""
    if withscores:
        raise CommandError(_NO_SCORES)
    return native.range(call.db, (key, "lex", min_, max_, False, limit), False)


@command("readonly", _READ, syntax="key max min [LIMIT offset count]")
def zrevrangebylex(
    call: Connection,
    key: bytes,
    max_: bytes,
    min_: bytes,
    *,
    withscores: bool = False,
    limit: _Limit = _ALL,
) -> Reply:
    """Give the members between two strings, last first, where all scores are equal."""
    if withscores:
        raise CommandError(_NO_SCORES)
    return native.range(call.db, (key, "lex", max_, min_, True, limit), False)


@command("readonly fast", _READ)
def zcount(call: Connection, key: bytes, min_: bytes, max_: bytes) -> int:
    """Count the members between two scores."""
    return native.count(call.db, key, "score", min_, max_)


@command("readonly fast", _READ)
def zlexcount(call: Connection, key: bytes, min_: bytes, max_: bytes) -> int:
    """Count the members between two strings, where all scores are equal."""
    return native.count(call.db, key, "lex", min_, max_)


@command("write", key("RW delete"))
def zremrangebyrank(call: Connection, key: bytes, start: bytes, stop: bytes) -> int:
    """Remove the members between two ranks, and count them."""
    return native.remove_range(call.db, key, "rank", start, stop)


@command("write", key("RW delete"))
def zremrangebyscore(call: Connection, key: bytes, min_: bytes, max_: bytes) -> int:
    """Remove the members between two scores, and count them."""
    return native.remove_range(call.db, key, "score", min_, max_)


@command("write", key("RW delete"))
def zremrangebylex(call: Connection, key: bytes, min_: bytes, max_: bytes) -> int:
    """Remove the members between two strings, where all scores are equal, and count them."""
    return native.remove_range(call.db, key, "lex", min_, max_)
