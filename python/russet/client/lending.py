"""Letting calls skip a pool, on the very connection that the pool would hand out next.

State that a caller sets up there, by SELECT or AUTH say, thus holds for its later calls as it
does with a server.
"""

import asyncio
import codecs
import contextlib
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import TimeoutError as RedisTimeoutError

from russet._core import Shortcut
from russet.client.parser import AsyncParser, Linked, SyncParser
from russet.store.link import Link
from russet.store.local_link import LocalLink
from russet.store.resuming_link import ResumingLink
from russet.store.socket_link import SocketLink

if TYPE_CHECKING:
    from russet.client.connection import EmbeddedConnection

T = TypeVar("T")


def lend(shortcut: Shortcut, connection: Linked, parser: SyncParser | AsyncParser) -> None:
    """Due before a connection goes back to its pool. Whoever takes one out withdraws the loan."""
    if isinstance(link := _lendable_link(connection, parser), LocalLink):
        confirm = _confirm if isinstance(parser, SyncParser) else _confirm_off_the_loop
        shortcut.lend(
            link.connection, parser.decoder, partial(confirm, link, connection.socket_timeout)
        )


class Relay:
    """Holds a pool's idle connections to another process, and gives each to one call at a time."""

    def __init__(self) -> None:
        self._idle: deque[EmbeddedConnection] = deque()

    def __call__(self, request: bytes) -> object:
        """The reply to a request, or `NotImplemented` if it must go through the pool."""
        try:
            connection = self._idle.pop()
        except IndexError:
            return NotImplemented
        try:
            link = connection.link
            is_ready = isinstance(link, ResumingLink) and link.is_quiet()
            return connection.exchange(request) if is_ready else NotImplemented
        finally:
            self._idle.append(connection)

    def keep(self, connection: "EmbeddedConnection") -> bool:
        """Take a connection in its pool's place, if it suits, and say whether it did."""
        suits = isinstance(_lendable_link(connection, connection.parser), SocketLink)
        if suits and connection not in self._idle:
            self._idle.append(connection)
        return suits

    def surrender(self) -> Iterator["EmbeddedConnection"]:
        with contextlib.suppress(IndexError):
            for _ in range(len(self._idle)):
                yield self._idle.popleft()


def _lendable_link(connection: Linked, parser: SyncParser | AsyncParser) -> Link | None:
    if codecs.lookup(connection.encoder.encoding).name != "utf-8" or not parser.is_idle:
        return None
    return connection.link.link if isinstance(connection.link, ResumingLink) else connection.link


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
