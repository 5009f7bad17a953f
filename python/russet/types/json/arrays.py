"""Commands on the arrays in JSON documents."""

from collections.abc import Sequence

from russet._core import Origin, parse_int
from russet.declare.keys import key
from russet.declare.replies import CommandError, Reply, wrong_arity
from russet.kernel.engine import Connection
from russet.types.json import native
from russet.types.json.grammar import (
    CHANGES,
    FORMAT_NEEDS_RESP3,
    READS,
    REMOVES,
    ROOT,
    Index,
    family,
    reply_format,
)

command = family()


@command("write denyoom", CHANGES, name="json.arrappend", syntax="key path value [value ...]")
def arrappend(call: Connection, key: bytes, path: bytes, *values: bytes) -> Reply:
    """Add values at the end of each array at a path."""
    if not values:
        raise wrong_arity("json.arrappend")
    return native.insert(call.db, key, path, None, values)


@command("write denyoom", CHANGES, name="json.arrinsert", arity=-5)
def arrinsert(call: Connection, key: bytes, path: bytes, index: Index, *values: bytes) -> Reply:
    """Insert values before an index of each array at a path."""
    return native.insert(call.db, key, path, index, values)


@command(
    "write",
    key("RW access delete"),
    name="json.arrpop",
    syntax="key [FORMAT <STRINGS | EXPAND1 | EXPAND>] [path [index]]",
)
def arrpop(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Remove and give an element of each array at a path, by default the last."""
    if len(words) < 2 or words[0].lower() != b"format":
        return _pop(call, key, words, "STRINGS")
    form = reply_format(words[1], as_text=b"STRINGS")
    # Logs and replicas speak RESP2. Redis sends them the option all the same, and russet does not.
    if call.protocol == 2 and call.origin not in (Origin.REPLAY, Origin.MASTER):
        raise CommandError(FORMAT_NEEDS_RESP3)
    words = words[2:]
    reply = _pop(call, key, words, form)
    if words and words[0].lower() == b"format":  # A member's name, and not the option.
        words = (b"." + words[0], *words[1:])
    call.record_as(b"JSON.ARRPOP", key, *words)
    return reply


def _pop(call: Connection, key: bytes, words: Sequence[bytes], form: str) -> Reply:
    """As in Redis, an index that is no integer counts as the last."""
    path = words[0] if words else ROOT
    index = parse_int(words[1]) if len(words) > 1 else None
    return native.pop(call.db, key, path, -1 if index is None else index, form)


@command("write", REMOVES, name="json.arrtrim")
def arrtrim(call: Connection, key: bytes, path: bytes, start: Index, stop: Index) -> Reply:
    """Keep only the elements from `start` to `stop` of each array at a path."""
    return native.trim(call.db, key, path, start, stop)


@command("readonly", READS, name="json.arrlen", syntax="key [path]")
def arrlen(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> Reply:
    """Count the elements of each array at a path."""
    return native.array_lengths(call.db, key, path)


@command("readonly", READS, name="json.arrindex", syntax="key path value [start [stop]]")
def arrindex(
    call: Connection,
    key: bytes,
    path: bytes,
    value: bytes,
    start: Index = 0,
    stop: Index = 0,
    *surplus: bytes,
) -> Reply:
    """Find a value in each array at a path. The search ends before `stop`, unless that is 0."""
    if surplus:
        raise wrong_arity("json.arrindex")
    return native.find_element(call.db, key, path, value, start, stop)
