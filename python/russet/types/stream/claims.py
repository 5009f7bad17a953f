"""Pending entries: listing them, releasing them, and taking them over from other consumers."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated

from russet.declare.arguments import INT_MAX, integer, to_int
from russet.declare.keys import key
from russet.declare.replies import SYNTAX, CommandError, Reply, text
from russet.kernel.engine import Connection
from russet.types.stream import native
from russet.types.stream.grammar import Start, command, no_key_or_group

_to_min_idle = integer(error="ERR Invalid min-idle-time argument for XCLAIM")
_to_id_count = integer(1, 2**31 - 1, error="ERR numids must be a positive integer")
_to_retry_count = integer(0, out_of_range="ERR Invalid RETRYCOUNT value, must be >= 0")
_NUMBER_OPTIONS = {
    name.lower().encode(): integer(error=f"ERR Invalid {name} option argument for XCLAIM")
    for name in ("IDLE", "TIME", "RETRYCOUNT")
}


@command(
    "readonly",
    key("RO access"),
    syntax="key group [[IDLE min-idle-time] start end count [consumer]]",
    tips="nondeterministic_output",
)
def xpending(call: Connection, key: bytes, group: bytes, *words: bytes) -> Reply:
    """Summarise or list the entries that a group was given and has not acknowledged."""
    if not words:
        reply = native.pending_summary(call.db, key, group)
    elif 3 <= len(words) <= 6:
        min_idle = 0
        if words[0].lower() == b"idle":
            min_idle, words = to_int(words[1]), words[2:]
        if len(words) < 3:
            raise CommandError(SYNTAX)
        count = max(to_int(words[2]), 0)
        start, end = native.parse_start(words[0]), native.parse_end(words[1])
        consumer = words[3] if len(words) > 3 else None
        reply = native.pending(call.db, key, group, min_idle, start, end, count, consumer)
    else:
        raise CommandError(SYNTAX)
    if reply is None:
        raise no_key_or_group(key, group)
    return reply


def _read_release(mode: bytes, words: Sequence[bytes]) -> tuple[Sequence[bytes], bytes | int, bool]:
    """Give the IDs, RETRYCOUNT or else the mode, and FORCE."""
    recount: bytes | int = mode.lower()
    if recount not in (b"silent", b"fail", b"fatal"):
        raise CommandError("ERR mode must be SILENT, FAIL, or FATAL")
    ids, force, at = None, False, 0
    while at < len(words):
        word, has_operand = words[at].lower(), at + 1 < len(words)
        if word == b"ids" and has_operand:
            count = _to_id_count(words[at + 1])
            ids = words[at + 2 : at + 2 + count]
            if len(ids) < count:
                raise CommandError("ERR number of IDs doesn't match numids")
            at += 2 + count
        elif word == b"retrycount" and has_operand:
            recount = _to_retry_count(words[at + 1])
            at += 2
        elif word == b"force":
            force = True
            at += 1
        else:
            raise CommandError(f"ERR Unrecognized XNACK option '{text(words[at])}'")
    if ids is None:
        raise CommandError(f"{SYNTAX}, expected IDS keyword")
    return ids, recount, force


@command(
    "write fast",
    key("RW update"),
    arity=-7,
    syntax="key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
)
def xnack(call: Connection, key: bytes, group: bytes, mode: bytes, *words: bytes) -> int:
    """Give up pending entries, for any consumer to claim at once, and count them."""
    try:
        ids, recount, force = _read_release(mode, words)
    except CommandError:
        if native.release(call.db, key, group, (), 0, False) is not None:
            raise
        raise no_key_or_group(key, group) from None
    if (released := native.release(call.db, key, group, ids, recount, force)) is None:
        raise no_key_or_group(key, group)
    return released


def _take_ids(words: deque[bytes]) -> list[int]:
    """The first argument that is not an ID starts the options."""
    ids = []
    while words:
        try:
            ids.append(native.parse_id(words[0]))
        except CommandError:
            break
        words.popleft()
    return ids


@command(
    "write fast",
    key("RW update"),
    arity=-6,
    syntax="key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] "
    "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
    tips="nondeterministic_output",
)
def xclaim(call: Connection, key: bytes, group: bytes, consumer: bytes, *rest: bytes) -> Reply:
    """Take over pending entries that have been idle for long enough."""
    if not native.has_group(call.db, key, group):
        raise no_key_or_group(key, group)
    min_idle, words = _to_min_idle(rest[0]), deque(rest[1:])
    ids = _take_ids(words)
    delivered_at, deliveries, force, only_ids, last_id = -1, -1, False, False, 0
    while words:
        word = (given := words.popleft()).lower()
        if word == b"force":
            force = True
        elif word == b"justid":
            only_ids = True
        elif word == b"lastid" and words:
            last_id = native.parse_id(words.popleft())
        elif word in _NUMBER_OPTIONS and words:
            number = _NUMBER_OPTIONS[word](words.popleft())
            if word == b"retrycount":
                deliveries = number
            else:
                now = call.engine.keyspace.now
                delivered_at = number if word == b"time" else now - max(number, 0)
        else:
            raise CommandError(f"ERR Unrecognized XCLAIM option '{text(given)}'")
    return native.claim(
        call.db,
        (key, group, consumer),
        ids,
        min_idle,
        delivered_at,
        deliveries,
        force,
        only_ids,
        last_id,
    )


@command("write fast", key("RW delete"), tips="nondeterministic_output")
def xautoclaim(
    call: Connection,
    key: bytes,
    group: bytes,
    consumer: bytes,
    min_idle_time: Annotated[
        int, integer(error="ERR Invalid min-idle-time argument for XAUTOCLAIM")
    ],
    start: Start,
    *,
    count: Annotated[int, integer(1, INT_MAX // 16, error="ERR COUNT must be > 0")] = 100,
    justid: bool = False,
) -> Reply:
    """Look through a group's pending entries, and take over those that have been idle."""
    reply = native.claim_from(call.db, (key, group, consumer), start, min_idle_time, count, justid)
    if reply is None:
        raise no_key_or_group(key, group)
    return reply
