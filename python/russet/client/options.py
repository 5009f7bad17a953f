"""Sorting a client's keyword arguments into redis-py's and the store's."""

import inspect
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from russet.store.store import Store

Target = str | os.PathLike[str] | None

_ADDRESS = ("host", "port", "unix_socket_path", "ssl")
_FOR_THE_CLIENT = ("single_connection_client", "auto_close_connection_pool")
_NO_SERVER = (
    "an embedded client has no {}: give it a directory, or nothing for a store in memory. "
    'To reach a server, use russet.connect("redis://host:port")'
)


def sort_options(
    client_class: Callable[..., object],
    path: Target,
    surplus: tuple[object, ...],
    store: Store | None,
    options: dict[str, Any],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give the arguments of the pool, which include its store, and those of the client."""
    for name in _ADDRESS:
        if options.get(name) is not None and options[name] is not False:
            raise TypeError(_NO_SERVER.format(name))
    if surplus or (isinstance(path, str) and "://" in path):
        raise TypeError(_NO_SERVER.format("port" if surplus else "URL"))
    known = _parameters(client_class)
    settings = {name: value for name, value in options.items() if name not in known}
    if store is None:
        store = Store(path, **settings)
    elif path is not None or settings:
        given = ", ".join(["a path"] * (path is not None) + list(settings))
        raise TypeError(f"{given} cannot be given with store=; pass that to russet.Store")
    for_client = {name: options[name] for name in _FOR_THE_CLIENT if name in options}
    for_pool = connection_options(
        {n: v for n, v in options.items() if n in known - {*_FOR_THE_CLIENT}}
    )
    return {"max_connections": 2**31, **for_pool, "store": store}, for_client


def connection_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that mean something without a network. Unless asked to, a call never times out."""
    network = ("ssl", "socket_keepalive", "socket_type", "maint", "orig_", "oss_cluster")
    dropped = (*_ADDRESS, "path", "connection_pool", "parser_class")
    kept = {n: v for n, v in options.items() if not (n in dropped or n.startswith(network))}
    return {"socket_timeout": None, **kept}


@cache
def _parameters(client_class: Callable[..., object]) -> frozenset[str]:
    return frozenset(inspect.signature(client_class).parameters)
