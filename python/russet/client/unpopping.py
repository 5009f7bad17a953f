"""Undoing a blocking pop whose caller was cancelled just as it was served."""

import asyncio
import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import redis.asyncio.connection

from russet._core import monotonic, split_requests
from russet.client.parser import AsyncParser

Argv: TypeAlias = Sequence[bytes]
Connection: TypeAlias = redis.asyncio.connection.AbstractConnection

_POP = re.compile(rb"\r\n(?i:BLPOP|BRPOP|BLMPOP|BZPOPMIN|BZPOPMAX|BZMPOP)\r\n")
_LONGEST_WAIT = 1
"""An owner that is suspended or being replaced holds up a cancellation no longer than this."""
_UNDER_WAY: set[asyncio.Task[None]] = set()


def requests_if_popping(encoded: bytes) -> list[Argv]:
    return [argv for argv, _ in split_requests(encoded) if argv] if _POP.search(encoded) else []


async def take_back(requests: Iterable[Argv], parser: AsyncParser, spare: Connection) -> None:
    """End the parser's link, and return through `spare` whatever its unanswered pops took.

    It has a task of its own, since anyio and nested time-outs cancel their caller again.
    """
    parser.link.stop_sending()
    task = asyncio.create_task(_undo(requests, parser, spare), name="russet-take-back")
    _UNDER_WAY.add(task)
    task.add_done_callback(_UNDER_WAY.discard)
    deadline, cancellation = monotonic() + _LONGEST_WAIT, None
    while not task.done() and (left := deadline - monotonic()) > 0:
        try:
            await asyncio.wait([task], timeout=left)
        except asyncio.CancelledError as again:
            cancellation = again
    if cancellation:
        raise cancellation


async def _undo(requests: Iterable[Argv], parser: AsyncParser, spare: Connection) -> None:
    undoing = []
    with contextlib.closing(parser.link), contextlib.suppress(OSError, redis.RedisError):
        for request in requests:
            reply = await parser.read_response(disable_decoding=True)
            if isinstance(reply, list) and (opposite := _opposite(request, reply)):
                undoing.append(opposite)
    try:
        with contextlib.suppress(redis.RedisError):
            for opposite in reversed(undoing):
                await spare.send_command(*opposite)
                await spare.read_response()
    finally:
        await spare.disconnect()


def _opposite(request: Argv, reply: list[Any]) -> list[Any] | None:
    """If it is a blocking pop, the request that returns what it took to where that was."""
    match request[0].upper(), reply:
        case b"BLPOP", [key, item]:
            return ["LPUSH", key, item]
        case b"BRPOP", [key, item]:
            return ["RPUSH", key, item]
        case b"BLMPOP", [key, items]:
            side = request[3 + int(request[2])].upper()
            return ["LPUSH" if side == b"LEFT" else "RPUSH", key, *reversed(items)]
        case b"BZPOPMIN" | b"BZPOPMAX", [key, member, score]:
            return ["ZADD", key, "NX", score, member]
        case b"BZMPOP", [key, pairs]:
            return ["ZADD", key, "NX", *(word for pair in pairs for word in reversed(pair))]
    return None
