"""`russet.asyncio.Redis`."""

import asyncio
import inspect
from typing import Any

import redis.asyncio

from russet._core import Shortcut, may_skip_redis_py, monotonic
from russet.client.async_connection import AsyncEmbeddedPool, Turns
from russet.client.hooks import Hookable
from russet.client.of_a_store import OfAStore
from russet.client.options import sort_options
from russet.client.originals import AsyncClient
from russet.client.pipelines import AsyncPipeline
from russet.client.standing_in import FromUrl
from russet.store.store import Store
from russet.store.targets import Target


class Redis(Hookable, OfAStore, FromUrl, AsyncClient):  # type: ignore[misc]
    """A redis.asyncio client whose server is in this process. Arguments are `russet.Redis`'s."""

    def __init__(
        self, path: Target = None, *surplus: object, store: Store | None = None, **options: Any
    ) -> None:
        self._own_store = None
        has_own_pool = options.get("connection_pool") is None
        for_pool, options = sort_options(AsyncClient, path, surplus, store, options)
        if for_pool:
            if store is None:
                self._own_store = for_pool["store"]
            super().__init__(connection_pool=AsyncEmbeddedPool(**for_pool), **options)
        else:
            super().__init__(**options)
        self.auto_close_connection_pool = has_own_pool
        pool = self.connection_pool
        self._shortcut = Shortcut()
        if isinstance(pool, AsyncEmbeddedPool) and not self.single_connection_client:
            self._shortcut = pool.shortcut
        self._turns = Turns()

    async def aclose(self, close_connection_pool: bool | None = None) -> None:
        """Let go of a store of its own. As with a server, a further call connects again."""
        await super().aclose(close_connection_pool)
        if self._own_store:
            await asyncio.to_thread(self._own_store._rest)

    def pipeline(
        self, transaction: bool = True, shard_hint: str | None = None
    ) -> redis.asyncio.client.Pipeline:
        """Gather commands to run together: with `transaction`, between MULTI and EXEC."""
        if not may_skip_redis_py(self):
            return super().pipeline(transaction, shard_hint)
        pool, callbacks = self.connection_pool, self.response_callbacks
        pipeline = AsyncPipeline(pool, callbacks, transaction, shard_hint)
        pipeline._shortcut, pipeline._is_pipeline = self._shortcut, True
        pipeline._turns = self._turns
        return pipeline

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        # Before the command and not after it, where a cancellation would lose its result.
        if monotonic() > self._turns.ends:
            await self._turns.give_way()
        result = self._shortcut.execute(self, self.response_callbacks, args, options)
        if result is NotImplemented:
            return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        return await result if inspect.iscoroutine(result) else result
