"""Sorting a client's keyword arguments into redis-py's and the store's."""

import difflib
from typing import Any

import redis

from russet.client.standing_in import ADDRESS, FOR_THE_CLIENT, parameters, stand_in
from russet.store.store import Store
from russet.store.targets import NO_ADDRESS, Target

_IDENTITY = ("driver_info", "lib_name", "lib_version")


def sort_options(
    client_class: type,
    path: Target,
    surplus: tuple[object, ...],
    store: Store | None,
    options: dict[str, Any],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give the arguments of a new pool, if one is due, and those of the client."""
    words = () if path is None and not surplus else (path, *surplus)
    if for_client := stand_in(client_class, words, store, options):
        return {}, for_client
    if options.get("connection_pool") is not None:
        if path is not None or store is not None:
            raise TypeError("a connection_pool has its own store or server, so give no other")
        return {}, options
    for name in ADDRESS:
        if options.get(name) is not None and options[name] is not False:
            raise TypeError(NO_ADDRESS.format(name))
    if surplus:
        raise TypeError(NO_ADDRESS.format("port"))
    if isinstance(path, Store):
        raise TypeError("a Store is given by keyword: store=")
    known = parameters(client_class)
    settings = {name: value for name, value in options.items() if name not in known}
    for name in settings:
        for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.9):
            raise TypeError(f"unknown keyword {name!r}; did you mean {meant!r}?")
    if store is None:
        patience = options.get("socket_connect_timeout") or options.get("socket_timeout")
        store = Store._opened(path, settings, patience=patience)
    elif path is not None or settings:
        extra = ", ".join(["a path"] * (path is not None) + list(settings))
        raise TypeError(f"{extra} cannot be given with store=; pass that to russet.Store")
    for_client = {name: options[name] for name in FOR_THE_CLIENT if name in options}
    # To a client None means the default, and to a connection it need not.
    given = {n: v for n, v in options.items() if n in known and v is not None}
    for_pool = connection_options({n: v for n, v in given.items() if n not in for_client})
    return {"max_connections": 2**31, **for_pool, "store": store}, for_client


def connection_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that mean something without a network. Unless asked to, a call never times out."""
    network = ("ssl", "socket_keepalive", "socket_type", "maint", "orig_", "oss_cluster")
    dropped = (*ADDRESS, "path", "connection_pool", "parser_class")
    kept = {n: v for n, v in options.items() if not (n in dropped or n.startswith(network))}
    if hasattr(redis, "DriverInfo") and kept.keys().isdisjoint(_IDENTITY):
        # Left to itself, each connection reads the version from disk and imports modules for that.
        # A child that is forked during such an import waits for it for ever.
        kept["driver_info"] = redis.DriverInfo(lib_version=redis.__version__)
    return {"socket_timeout": None, **kept}
