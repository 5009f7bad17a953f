"""Letting calls skip a pool, on the very connection that the pool would hand out next.

State that a caller sets up there, by SELECT or AUTH say, thus holds for its later calls as it
does with a server.
"""

import codecs
from collections.abc import Callable

from redis.exceptions import ConnectionError as RedisConnectionError

from russet._core import Shortcut
from russet.client.parser import AsyncParser, Linked, SyncParser
from russet.store.local_link import LocalLink
from russet.store.resuming_link import ResumingLink


def lend(shortcut: Shortcut, connection: Linked, parser: SyncParser | AsyncParser) -> None:
    """Due before a connection goes back to its pool. Whoever takes one out withdraws the loan."""
    link = connection.link.link if isinstance(connection.link, ResumingLink) else connection.link
    is_utf8 = codecs.lookup(connection.encoder.encoding).name == "utf-8"
    if isinstance(link, LocalLink) and is_utf8 and parser.is_idle:
        may_wait = isinstance(parser, SyncParser)
        shortcut.lend(link.connection, parser.decoder, _confirmer(link) if may_wait else None)


def _confirmer(link: LocalLink) -> Callable[[], None]:
    def confirm() -> None:
        try:
            link.confirm()
        except OSError as error:
            raise RedisConnectionError(str(error)) from error

    return confirm
