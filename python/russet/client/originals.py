"""redis-py's client classes, even while a test has replaced the names that they go by."""

from typing import TYPE_CHECKING

import redis.asyncio.client
import redis.client

if TYPE_CHECKING:
    SyncClient = redis.client.Redis
    AsyncClient = redis.asyncio.client.Redis
else:

    def _client_behind(pipeline: type) -> type:
        return next(base for base in pipeline.__mro__ if base.__name__ == "Redis")

    SyncClient = _client_behind(redis.client.Pipeline)
    AsyncClient = _client_behind(redis.asyncio.client.Pipeline)
