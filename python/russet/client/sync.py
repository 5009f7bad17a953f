"""`russet.Redis`."""

from typing import Any

import redis

from russet._core import HotMethods, Shortcut, may_skip_redis_py
from russet.client.connection import EmbeddedPool
from russet.client.hooks import Hookable
from russet.client.of_a_store import OfAStore
from russet.client.options import sort_options
from russet.client.originals import SyncClient
from russet.client.pipelines import Pipeline
from russet.client.standing_in import FromUrl
from russet.store.store import Store
from russet.store.targets import Target

_NO_SHORTCUT = Shortcut()


class Redis(HotMethods, Hookable, OfAStore, FromUrl, SyncClient):
    """A redis-py client whose server is in this process.

    With no `path` the data is in memory and private. With one it is durable, and shared by every
    process that opens that directory. `store` makes it one of many clients of a `Store`. Other
    keywords are redis-py's or, for a store of its own, those of `Store`.
    """

    def __init__(
        self, path: Target = None, *surplus: object, store: Store | None = None, **options: Any
    ) -> None:
        self._own_store = None
        has_own_pool = options.get("connection_pool") is None
        for_pool, options = sort_options(SyncClient, path, surplus, store, options)
        if for_pool:
            if store is None:
                self._own_store = for_pool["store"]
            super().__init__(connection_pool=EmbeddedPool(**for_pool), **options)
        else:
            super().__init__(**options)
        self.auto_close_connection_pool = has_own_pool
        pool = self.connection_pool
        self._shortcut = _NO_SHORTCUT
        if isinstance(pool, EmbeddedPool) and self.connection is None:
            self._shortcut = pool.shortcut

    def __del__(self) -> None:
        # A pipeline or a subscriber may outlive its client. The store goes with the last of them.
        self._own_store = None
        self.auto_close_connection_pool = False
        self.close()

    def close(self) -> None:
        """Let go of a store of its own. As with a server, a further call connects again."""
        super().close()
        if self._own_store:
            self._own_store._rest()

    def pipeline(self, transaction: bool = True, shard_hint: Any = None) -> redis.client.Pipeline:
        """Gather commands to run together: with `transaction`, between MULTI and EXEC."""
        if not may_skip_redis_py(self):
            return super().pipeline(transaction, shard_hint)
        pipeline = Pipeline(self.connection_pool, self.response_callbacks, transaction, shard_hint)
        pipeline._shortcut, pipeline._is_pipeline = self._shortcut, True
        return pipeline

    def execute_command(self, *args: Any, **options: Any) -> Any:
        result = self._shortcut.execute(self, self.response_callbacks, args, options)
        return super().execute_command(*args, **options) if result is NotImplemented else result  # type: ignore[no-untyped-call]
