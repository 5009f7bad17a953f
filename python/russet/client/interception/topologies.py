"""Sentinel and Cluster clients, which begin by asking a server where the others are."""

import functools
from types import ModuleType
from typing import Any

from russet.client.interception.wrapping import Method, wrap
from russet.client.routes import DEFAULT_PORT, routes_in_force

_NO_CLUSTER = (
    "a cluster client cannot run under russet.patch() or pytest --russet, since a store is not a "
    "cluster. Give the code a plain client, or run this test outside the patch against "
    "`russet-server --cluster-enabled yes`"
)


def wrap_sentinel(module: ModuleType) -> None:
    """A service's master is at the host of that name, and has no replicas."""
    wrap(module.Sentinel, "discover_master", _master)
    wrap(module.Sentinel, "discover_slaves", _replicas)


def wrap_async_sentinel(module: ModuleType) -> None:
    wrap(module.Sentinel, "discover_master", functools.partial(_awaited, _master))
    wrap(module.Sentinel, "discover_slaves", functools.partial(_awaited, _replicas))


def wrap_cluster(module: ModuleType) -> None:
    library = module.__name__.partition(".")[0]
    refusal = getattr(module, f"{library.title()}ClusterException")

    def initialize(method: Method, nodes: Any, /, *args: Any, **options: Any) -> Any:
        if routes_in_force():
            raise refusal(_NO_CLUSTER)
        return method(nodes, *args, **options)

    wrap(module.NodesManager, "initialize", initialize)


def _master(method: Method, sentinel: Any, /, service_name: str) -> Any:
    return (service_name, DEFAULT_PORT) if routes_in_force() else method(sentinel, service_name)


def _replicas(method: Method, sentinel: Any, /, service_name: str) -> Any:
    return [] if routes_in_force() else method(sentinel, service_name)


async def _awaited(answer: Method, /, *args: Any, **options: Any) -> Any:
    found = answer(*args, **options)
    return found if isinstance(found, tuple | list) else await found
