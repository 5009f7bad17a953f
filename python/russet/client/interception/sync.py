"""Sync connections get a real socket to the store, since kombu and hiredis poll its descriptor."""

import functools
import socket
import weakref
from types import ModuleType
from typing import Any

from russet.client.interception.connections import (
    calls_its_base,
    choose_store,
    is_misplaced,
    reached,
    without_needless_credentials,
    wrap_transport,
)
from russet.client.interception.pushes import deliver_pushes
from russet.client.interception.wrapping import Method, wrap


def wrap_connections(module: ModuleType) -> None:
    base = module.AbstractConnection
    for kind in base.__subclasses__():
        wrap_transport(kind, _open, _open_subclass)
    wrap(base, "connect connect_check_health", _connect)
    wrap(base, "send_packed_command can_read", _use)
    wrap(base, "on_connect on_connect_check_health", _shake_hands)
    wrap(base, "get_resolved_ip", _resolve)
    wrap(base, "_get_from_local_cache", _use_own_cache)
    wrap(getattr(module, "CacheProxyConnection", None), "connect send_command", _use_proxy_cache)


def _open(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    if (store := choose_store(connection)) is None:
        return method(connection, *args, **options)
    opened = _socket_like_tcp(socket.socket)(socket.AF_UNIX)
    try:
        opened.connect(store.socket_path)
        opened.settimeout(connection.socket_timeout)
    except BaseException:
        opened.close()
        raise
    # In a cycle the socket may be collected before its connection, and would warn of that.
    weakref.finalize(connection, opened.close).atexit = False
    return opened


def _open_subclass(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    """A subclass's own `_connect` may open a socket by itself, as for a proxy."""
    if choose_store(connection) and calls_its_base(method):
        opened = method(connection, *args, **options)
        if opened.family == socket.AF_UNIX and opened.getpeername() == _path_for(connection):
            return opened
        opened.close()
    return _open(method, connection, *args, **options)


def _path_for(connection: Any) -> str | None:
    return store.socket_path if (store := reached(connection)) else None


@functools.cache
def _socket_like_tcp(base: Any) -> Any:
    """`base` is looked up at each use, since gevent and eventlet replace it."""

    def setsockopt(self: Any, level: int, *option: Any) -> None:
        if level == socket.SOL_SOCKET:  # A Unix socket would refuse TCP's options.
            base.setsockopt(self, level, *option)

    return type("socket", (base,), {"setsockopt": setsockopt})


def _connect(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    if connection._sock is None:
        wrap_transport(type(connection), _open, _open_subclass)
    return _use(method, connection, *args, **options)


def _use(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    if _must_close(connection):
        wrap_transport(type(connection), _open, _open_subclass)
        connection.disconnect()
    return method(connection, *args, **options)


def _use_own_cache(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    """valkey-py's client-side cache."""
    if connection.client_cache is not None:
        deliver_pushes(connection)
    return _use(method, connection, *args, **options)


def _use_proxy_cache(method: Method, proxy: Any, /, *args: Any, **options: Any) -> Any:
    """redis-py's client-side cache, which is emptied only if the proxy is what disconnects."""
    if _must_close(proxy._conn):
        proxy.disconnect()
    deliver_pushes(proxy._conn)
    return method(proxy, *args, **options)


def _must_close(connection: Any) -> bool:
    return getattr(connection, "_sock", None) is not None and is_misplaced(connection)


def _shake_hands(method: Method, connection: Any, /, *args: Any, **options: Any) -> Any:
    with without_needless_credentials(connection):
        return method(connection, *args, **options)


def _resolve(method: Method, connection: Any, /) -> Any:
    """Since a Unix socket has no IP address, redis-py would look the host up in the DNS."""
    return "127.0.0.1" if reached(connection) else method(connection)
