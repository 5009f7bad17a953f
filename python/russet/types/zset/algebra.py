"""Union, intersection and difference of sorted sets. The members of a plain set score 1."""

from typing import Literal, TypeAlias

from russet._core import Converter
from russet.declare.arguments import one_of
from russet.declare.keys import counted_keys, key
from russet.declare.replies import SYNTAX, CommandError, Reply
from russet.features.keys.members import parse_limit
from russet.kernel.engine import Connection
from russet.types.zset import native
from russet.types.zset.commands import command

_Operation: TypeAlias = Literal["union", "inter", "diff"]
_Words: TypeAlias = tuple[bytes, ...]
_Operands: TypeAlias = tuple[_Words, list[float], str]
"""The keys, their weights and the aggregate."""

_READ = counted_keys("RO access")
_STORE_KEYS = key("OW update"), counted_keys("RO access", 2)
_KEYS = "numkeys key [key ...]"
_WEIGHTED_KEYS = f"{_KEYS} [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]"
_WEIGHING = (b"WEIGHTS", b"AGGREGATE")
_WITHSCORES = b"WITHSCORES"

_to_weight = Converter.double("ERR weight value is not a float")
_to_aggregate = one_of("sum", "min", "max", "count")


def _split_keys(name: str, numkeys: int, words: _Words) -> tuple[_Words, _Words]:
    if numkeys < 1:
        raise CommandError(f"ERR at least 1 input key is needed for '{name}' command")
    if numkeys > len(words):
        raise CommandError(SYNTAX)
    return words[:numkeys], words[numkeys:]


def _parse(
    call: Connection, name: str, numkeys: int, words: _Words, *allowed: bytes
) -> tuple[_Operands, bool]:
    """Read the keys and the `allowed` options, and give the operands and WITHSCORES."""
    keys, rest = _split_keys(name, numkeys, words)
    weights: list[float] = []
    aggregate, withscores, at = "sum", False, 0
    try:
        while at < len(rest):
            option, at = rest[at].upper(), at + 1
            if option not in allowed:
                raise CommandError(SYNTAX)
            if option == _WITHSCORES:
                withscores = True
            elif option == b"WEIGHTS" and at + numkeys <= len(rest):
                weights, at = list(map(_to_weight, rest[at : at + numkeys])), at + numkeys
            elif option == b"AGGREGATE" and at < len(rest):
                aggregate, at = _to_aggregate(rest[at]), at + 1
            else:
                raise CommandError(SYNTAX)
    except CommandError:
        native.check_sources(call.db, keys)  # A wrong type is reported before a bad option.
        raise
    return (keys, weights, aggregate), withscores


def _store(call: Connection, operation: _Operation, operands: _Operands, destination: bytes) -> int:
    size = native.store_combined(call.db, operation, operands, destination)
    if operands[2] == "count":  # Valkey lacks it.
        call.db.record_rebuilding(destination)
    return size


@command("readonly", _READ, arity=-3, syntax=f"{_WEIGHTED_KEYS} [WITHSCORES]")
def zunion(call: Connection, numkeys: int, *words: bytes) -> Reply:
    """List the members that any of the sorted sets has."""
    operands, withscores = _parse(call, "zunion", numkeys, words, *_WEIGHING, _WITHSCORES)
    return native.combine(call.db, "union", operands, withscores)


@command("readonly", _READ, arity=-3, syntax=f"{_WEIGHTED_KEYS} [WITHSCORES]")
def zinter(call: Connection, numkeys: int, *words: bytes) -> Reply:
    """List the members that all the sorted sets have."""
    operands, withscores = _parse(call, "zinter", numkeys, words, *_WEIGHING, _WITHSCORES)
    return native.combine(call.db, "inter", operands, withscores)


@command("readonly", _READ, arity=-3, syntax=f"{_KEYS} [WITHSCORES]")
def zdiff(call: Connection, numkeys: int, *words: bytes) -> Reply:
    """List the members that only the first sorted set has."""
    operands, withscores = _parse(call, "zdiff", numkeys, words, _WITHSCORES)
    return native.combine(call.db, "diff", operands, withscores)


@command("write denyoom", *_STORE_KEYS, arity=-4, syntax=f"destination {_WEIGHTED_KEYS}")
def zunionstore(call: Connection, destination: bytes, numkeys: int, *words: bytes) -> int:
    """Store the members that any of the sorted sets has, and count them."""
    operands, _ = _parse(call, "zunionstore", numkeys, words, *_WEIGHING)
    return _store(call, "union", operands, destination)


@command("write denyoom", *_STORE_KEYS, arity=-4, syntax=f"destination {_WEIGHTED_KEYS}")
def zinterstore(call: Connection, destination: bytes, numkeys: int, *words: bytes) -> int:
    """Store the members that all the sorted sets have, and count them."""
    operands, _ = _parse(call, "zinterstore", numkeys, words, *_WEIGHING)
    return _store(call, "inter", operands, destination)


@command("write denyoom", *_STORE_KEYS, arity=-4, syntax=f"destination {_KEYS}")
def zdiffstore(call: Connection, destination: bytes, numkeys: int, *words: bytes) -> int:
    """Store the members that only the first sorted set has, and count them."""
    operands, _ = _parse(call, "zdiffstore", numkeys, words)
    return _store(call, "diff", operands, destination)


@command("readonly", _READ, arity=-3, syntax=f"{_KEYS} [LIMIT limit]")
def zintercard(call: Connection, numkeys: int, *words: bytes) -> int:
    """Count the members that all the sorted sets have, up to a limit."""
    keys, rest = _split_keys("zintercard", numkeys, words)
    try:
        limit = parse_limit(rest)
    except CommandError:
        native.check_sources(call.db, keys)
        raise
    return native.intersection_len(call.db, keys, limit)
