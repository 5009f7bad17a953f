"""`russet.Redis`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import redis

from russet._core import Shortcut
from russet.client.connection import EmbeddedPool
from russet.client.options import Target, sort_options
from russet.store.store import Store

_NO_SHORTCUT = Shortcut()
_HOT_METHODS = ("get", "set", "hset", "zadd", "lpush")


class Redis(redis.Redis):
    """A redis-py client whose server is in this process.

    With no `path` the data is in memory and private. With one it is durable, and shared by every
    process that opens that directory. `store` makes it one of many clients of a `Store`. Other
    keywords are redis-py's or, for a store of its own, those of `Store`.
    """

    def __init__(
        self, path: Target = None, *surplus: object, store: Store | None = None, **options: Any
    ) -> None:
        self._own_store = None
        if options.get("connection_pool") is None:
            for_pool, options = sort_options(redis.Redis, path, surplus, store, options)
            if store is None:
                self._own_store = for_pool["store"]
            super().__init__(connection_pool=EmbeddedPool(**for_pool), **options)
            self.auto_close_connection_pool = True
        else:
            super().__init__(**options)
        pool = self.connection_pool
        is_pooled = isinstance(pool, EmbeddedPool) and self.connection is None
        shortcut = pool.shortcut if is_pooled and isinstance(pool, EmbeddedPool) else _NO_SHORTCUT
        self._run, self._execute = shortcut.run, shortcut.execute

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that wraps `execute_command` sees every command."""
        super().__init_subclass__(**options)
        if cls.execute_command is not Redis.execute_command:
            for name in _HOT_METHODS:
                if getattr(cls, name) is getattr(Redis, name):
                    setattr(cls, name, getattr(redis.Redis, name))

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

    def execute_command(self, *args: Any, **options: Any) -> Any:
        result = self._execute(self.response_callbacks, args, options)
        return super().execute_command(*args, **options) if result is NotImplemented else result  # type: ignore[no-untyped-call]

    # redis-py spends longer on the options that these were not given than the store spends on the
    # command. Type checkers keep redis-py's signatures.
    if not TYPE_CHECKING:

        def get(self, name: Any) -> Any:
            result = self._run(self.response_callbacks, "GET", name)
            return super().get(name) if result is NotImplemented else result

        def set(self, name: Any, value: Any, *args: Any, **options: Any) -> Any:
            if not (args or options):
                result = self._run(self.response_callbacks, "SET", name, value)
                if result is not NotImplemented:
                    return result
            return super().set(name, value, *args, **options)

        def lpush(self, name: Any, *values: Any) -> Any:
            result = self._run(self.response_callbacks, "LPUSH", name, *values)
            return super().lpush(name, *values) if result is NotImplemented else result

        def hset(
            self,
            name: Any,
            key: Any = None,
            value: Any = None,
            mapping: Any = None,
            items: Any = None,
        ) -> Any:
            if not (key is None or mapping or items):
                result = self._run(self.response_callbacks, "HSET", name, key, value)
                if result is not NotImplemented:
                    return result
            return super().hset(name, key, value, mapping, items)

        def zadd(self, name: Any, mapping: Mapping[Any, Any], *args: Any, **options: Any) -> Any:
            if type(mapping) is dict and len(mapping) == 1 and not (args or options):
                [(member, score)] = mapping.items()
                result = self._run(self.response_callbacks, "ZADD", name, score, member)
                if result is not NotImplemented:
                    return result
            return super().zadd(name, mapping, *args, **options)
