"""Letting a guest's calls skip a pool, on idle connections to the process that has the data.

Rust sends such a call and waits a moment for its reply. One that takes longer is finished here.
"""

import contextlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

from russet._core import RemoteConnection, Shortcut
from russet.assembly.standard import standard_catalog
from russet.client.parser import AsyncParser, Linked, SyncParser
from russet.client.shortcuts import can_skip_pool, layers
from russet.kernel.command_set import declared_commands
from russet.store.link import Link
from russet.store.resuming_link import ResumingLink
from russet.store.socket_link import SocketLink
from russet.store.waiting import is_among_greenlets

_Shape: TypeAlias = tuple[Callable[..., Any] | None, dict[str, Any] | None]
"""redis-py's callback for a command, and the options for that."""

_PATIENCE_OF_A_THREAD = 0.05
_PATIENCE_OF_A_TASK = 0.0003
"""The other tasks or greenlets wait too, so it is little more than a round trip."""


class Call(NamedTuple):
    """One that Rust has begun."""

    requests: bytes
    number: int
    """That of the requests."""
    sent: int
    received: bytes

    def hand_to(self, link: Link) -> None:
        resuming = [layer for layer in layers(link) if isinstance(layer, ResumingLink)]
        resuming[-1].take_on(self.requests, self.sent, self.received)


class _Relayed(Linked, Protocol):
    """A connection of a pool. For asyncio, what `finish` gives is awaited."""

    @property
    def parser(self) -> SyncParser | AsyncParser: ...
    def finish(self, call: Call) -> Any: ...


class _Relay:
    """A base of a pool."""

    shortcut: Shortcut

    def _keep_apart(self, connection: _Relayed) -> bool:
        """Hold an idle connection apart from the others, if it suits, and say whether it did."""
        if not (connection.link and can_skip_pool(connection, connection.parser)):
            return False
        *outer, last = layers(connection.link)
        is_plain = all(layer.is_plain for layer in outer if isinstance(layer, ResumingLink))
        if not (isinstance(last, SocketLink) and is_plain):
            return False
        kept = self.shortcut.remote_connections
        if not any(each.connection is connection for each in kept[:]):
            shares_thread = isinstance(self, AsyncRelay) or is_among_greenlets()
            patience = _PATIENCE_OF_A_TASK if shares_thread else _PATIENCE_OF_A_THREAD
            patience = min(patience, (connection.socket_timeout or patience) / 2)
            table = declared_commands(standard_catalog(), False).table
            decoder = connection.parser.decoder
            kept.append(
                RemoteConnection(connection, last.wire, decoder, table, patience, shares_thread)
            )
        return True

    def _give_up_kept(self) -> Iterator[Any]:
        kept = self.shortcut.remote_connections
        with contextlib.suppress(IndexError):
            for _ in range(len(kept)):
                yield kept.pop(0).connection


class SyncRelay(_Relay, ABC):
    @abstractmethod
    def release(self, connection: Any) -> None: ...

    def finish_call(self, connection: _Relayed, call: Any, shape: _Shape) -> Any:
        return _result(self._finish(connection, call), *shape)

    def finish_batch(self, connection: _Relayed, call: Any, kind: tuple[bool]) -> Any:
        return _outcome(self._finish(connection, call), *kind)

    def _finish(self, connection: _Relayed, call: Any) -> Any:
        try:
            return connection.finish(Call(*call))
        finally:
            self.release(connection)


class AsyncRelay(_Relay, ABC):
    @abstractmethod
    async def release(self, connection: Any) -> None: ...

    async def finish_call(self, connection: _Relayed, call: Any, shape: _Shape) -> Any:
        result = _result(await self._finish(connection, call), *shape)
        return await result if inspect.iscoroutine(result) else result

    async def finish_batch(self, connection: _Relayed, call: Any, kind: tuple[bool]) -> Any:
        return _outcome(await self._finish(connection, call), *kind)

    async def _finish(self, connection: _Relayed, call: Any) -> Any:
        try:
            return await connection.finish(Call(*call))
        finally:
            await self.release(connection)


def _result(
    replies: list[Any], callback: Callable[..., Any] | None, options: dict[str, Any] | None
) -> Any:
    if isinstance(reply := replies[0], Exception):
        raise reply
    return callback(reply, **options or {}) if callback else reply


def _outcome(replies: list[Any], is_transaction: bool) -> Any:
    """As `Shortcut.run_batch` gives it."""
    if not is_transaction:
        return replies
    return replies[-1] if isinstance(replies[-1], list) else tuple(replies[1:])
