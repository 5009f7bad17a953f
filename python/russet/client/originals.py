"""redis-py's classes, even while a test has replaced the names that they go by."""

import sys
from typing import TYPE_CHECKING

import redis.asyncio.client
import redis.asyncio.connection
import redis.client
import redis.connection

if TYPE_CHECKING:
    SyncClient = redis.client.Redis
    SyncPipeline = redis.client.Pipeline
    SyncPool = redis.connection.ConnectionPool
    SyncUnixConnection = redis.connection.UnixDomainSocketConnection
    AsyncClient = redis.asyncio.client.Redis
    AsyncPipeline = redis.asyncio.client.Pipeline
    AsyncPool = redis.asyncio.connection.ConnectionPool
    AsyncUnixConnection = redis.asyncio.connection.UnixDomainSocketConnection
else:

    def _original(module: str, name: str) -> type:
        """A class that has lost its name is still among the subclasses of its bases."""
        pending = [object, getattr(sys.modules[module], name)]
        while pending:
            if issubclass(type(kind := pending.pop()), type):
                if (vars(kind).get("__module__"), kind.__qualname__) == (module, name):
                    return kind
                pending += type.__subclasses__(kind)
        raise ImportError(f"{module}.{name} has been replaced; import russet.client.sync earlier")

    SyncClient = _original("redis.client", "Redis")
    SyncPipeline = _original("redis.client", "Pipeline")
    SyncPool = _original("redis.connection", "ConnectionPool")
    SyncUnixConnection = _original("redis.connection", "UnixDomainSocketConnection")
    AsyncClient = _original("redis.asyncio.client", "Redis")
    AsyncPipeline = _original("redis.asyncio.client", "Pipeline")
    AsyncPool = _original("redis.asyncio.connection", "ConnectionPool")
    AsyncUnixConnection = _original("redis.asyncio.connection", "UnixDomainSocketConnection")
