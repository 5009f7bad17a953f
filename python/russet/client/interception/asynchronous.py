"""asyncio connections get a stream that belongs to no event loop, since each test has its own."""

import contextlib
from types import ModuleType
from typing import Any

from russet.client.interception.connections import (
    calls_its_base,
    choose_store,
    is_misplaced,
    without_needless_credentials,
    wrap_transport,
)
from russet.client.interception.link_stream import LinkStream
from russet.client.interception.wrapping import Method, wrap


def wrap_connections(module: ModuleType) -> None:
    base = module.AbstractConnection
    for kind in base.__subclasses__():
        wrap_transport(kind, _open, _open_subclass)
    wrap(base, "on_connect on_connect_check_health", _shake_hands)
    wrap(base, "__del__", _finalize)
    if type(asked := vars(base)["is_connected"]) is property:
        base.is_connected = _IsConnected(asked.fget)


class _IsConnected(property):
    """The library asks this before every use of a connection, and connects if it is false."""

    def __get__(self, connection: Any, owner: type | None = None) -> Any:
        if connection is None:
            return self
        if super().__get__(connection, owner):
            if not (is_misplaced(connection) or _is_inherited(connection)):
                return True
            _drop(connection)
        wrap_transport(type(connection), _open, _open_subclass)
        return False


def _is_inherited(connection: Any) -> bool:
    return isinstance(connection._writer, LinkStream) and connection._writer.is_inherited


def _drop(connection: Any) -> None:
    """As `disconnect`, but with no wait: the socket's event loop may have closed long ago."""
    writer, connection._writer, connection._reader = connection._writer, None, None
    connection._parser.on_disconnect()
    if cache := getattr(connection, "client_cache", None):
        cache.flush()
    with contextlib.suppress(RuntimeError):
        writer.close()


async def _open(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    if (store := choose_store(connection)) is None:
        return await method(connection, *args, **options)
    connection._reader = connection._writer = LinkStream(store._open_link())
    return None


async def _open_subclass(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    if choose_store(connection) and calls_its_base(method):
        await method(connection, *args, **options)
        if isinstance(connection._writer, LinkStream):
            return None
        _drop(connection)
    return await _open(method, connection, *args, **options)


async def _shake_hands(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    with without_needless_credentials(connection):
        return await method(connection, *args, **options)


def _finalize(method: Method, connection: Any, /, *args: Any, **options: Any) -> None:
    """With no socket to leak, there is nothing to warn of."""
    if isinstance(getattr(connection, "_writer", None), LinkStream):
        _drop(connection)
    method(connection, *args, **options)
