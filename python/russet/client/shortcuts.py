"""Letting calls skip a pool, on the very connection that the pool would hand out next.

State that a caller sets up there, by SELECT or AUTH say, thus holds for its later calls as it
does with a server.
"""

import asyncio
import codecs
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import TimeoutError as RedisTimeoutError

from russet._core import Shortcut
from russet.client.parser import AsyncParser, Linked, SyncParser
from russet.store.link import Link
from russet.store.local_link import LocalLink
from russet.store.resuming_link import ResumingLink

T = TypeVar("T")


def offer_to_shortcut(
    shortcut: Shortcut, connection: Linked, parser: SyncParser | AsyncParser
) -> None:
    """Call it before a connection goes back to its pool. Taking one out ends the offer."""
    if not (connection.link and can_skip_pool(connection, parser)):
        return
    if isinstance(link := [*layers(connection.link)][-1], LocalLink):
        confirm = _confirm if isinstance(parser, SyncParser) else _confirm_off_the_loop
        shortcut.set_local_connection(
            link.connection, parser.decoder, partial(confirm, link, connection.socket_timeout)
        )


def can_skip_pool(connection: Linked, parser: SyncParser | AsyncParser) -> bool:
    return codecs.lookup(connection.encoder.encoding).name == "utf-8" and parser.is_idle


def layers(link: Link) -> Iterator[Link]:
    """A link, and those through which it leads. Each move and each takeover can add one."""
    inner: Link | None = link
    while inner:
        yield inner
        if isinstance(inner, ResumingLink):
            inner = inner.link
        else:
            inner = inner.successor if isinstance(inner, LocalLink) else None


def owes_replies(link: Link) -> bool:
    """Its caller was interrupted, and redis-py would give the next one those."""
    return any(layer.owes_replies for layer in layers(link) if isinstance(layer, ResumingLink))


def _confirm(
    link: LocalLink, seconds: float | None, offset: int, result: T, error: BaseException | None
) -> T:
    """Give a call's outcome once its write is in the log."""
    try:
        link.confirm(offset, seconds)
    except OSError as cause:
        link.close()
        kind = RedisTimeoutError if isinstance(cause, TimeoutError) else RedisConnectionError
        raise kind(str(cause)) from cause
    if error:
        raise error
    return result


async def _confirm_off_the_loop(*arguments: Any) -> Any:
    return await asyncio.to_thread(_confirm, *arguments)
