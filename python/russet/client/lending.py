"""Letting calls skip a pool, on the very connection that the pool would hand out next.

State that a caller sets up there, by SELECT or AUTH say, thus holds for its later calls as it
does with a server.
"""

import codecs
import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from redis.exceptions import ConnectionError as RedisConnectionError

from russet._core import Shortcut
from russet.client.parser import AsyncParser, Linked, SyncParser
from russet.store.link import Link
from russet.store.local_link import LocalLink
from russet.store.resuming_link import ResumingLink
from russet.store.socket_link import SocketLink

if TYPE_CHECKING:
    from russet.client.connection import EmbeddedConnection


def lend(shortcut: Shortcut, connection: Linked, parser: SyncParser | AsyncParser) -> None:
    """Due before a connection goes back to its pool. Whoever takes one out withdraws the loan."""
    if isinstance(link := _lendable_link(connection, parser), LocalLink):
        may_wait = isinstance(parser, SyncParser)
        shortcut.lend(link.connection, parser.decoder, _confirmer(link) if may_wait else None)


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


def _confirmer(link: LocalLink) -> Callable[[], None]:
    def confirm() -> None:
        try:
            link.confirm()
        except OSError as error:
            raise RedisConnectionError(str(error)) from error

    return confirm
