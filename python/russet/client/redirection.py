"""Sending the connections of every redis-py pool to one store, for tests."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import redis
import redis.asyncio

from russet.client.async_connection import AsyncEmbeddedConnection
from russet.client.connection import EmbeddedConnection
from russet.client.options import connection_options
from russet.store.store import Store

_CONNECTION_CLASSES = {
    redis.ConnectionPool: EmbeddedConnection,
    redis.BlockingConnectionPool: EmbeddedConnection,
    redis.asyncio.ConnectionPool: AsyncEmbeddedConnection,
    redis.asyncio.BlockingConnectionPool: AsyncEmbeddedConnection,
}
_CREDENTIALS = ("username", "password", "credential_provider")


@contextlib.contextmanager
def redirected(store: Store) -> Iterator[None]:
    """A pool is turned when it is first used, so one that was made at import time is caught too."""
    with contextlib.ExitStack() as undo:

        def turn(pool: Any, connection_class: type) -> None:
            options = connection_options(pool.connection_kwargs) | {"store": store}
            options = {name: value for name, value in options.items() if name not in _CREDENTIALS}
            undo.callback(pool.reset)
            for name, value in (
                ("connection_class", connection_class),
                ("connection_kwargs", options),
            ):
                undo.callback(setattr, pool, name, getattr(pool, name))
                setattr(pool, name, value)
            pool.reset()

        def turning(get_connection: Callable[..., Any], kind: type) -> Callable[..., Any]:
            def get_redirected(pool: Any, *args: Any, **options: Any) -> Any:
                if "store" not in pool.connection_kwargs:
                    turn(pool, kind)
                return get_connection(pool, *args, **options)

            return get_redirected

        for pool_class, kind in _CONNECTION_CLASSES.items():
            method = turning(vars(pool_class)["get_connection"], kind)
            undo.enter_context(mock.patch.object(pool_class, "get_connection", method))
        yield
