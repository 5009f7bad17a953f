"""Cache-aside, guarded against penetration, breakdown and avalanche."""

import contextlib
import functools
import inspect
import json
import random
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, ParamSpec, Protocol, TypeVar, cast

from russet.patterns._arguments import Deadline, Id, fraction, key_for, milliseconds
from russet.patterns._bloom import Bloom
from russet.patterns._cache_entry import Entry, Hit, Load, Wait
from russet.patterns._generation import Generation
from russet.patterns._link import SERVER_ERRORS, BlockingLink, Client, Link, finish, log

ClientT = TypeVar("ClientT")
P = ParamSpec("P")
T = TypeVar("T")
Result_co = TypeVar("Result_co", covariant=True)
Done_co = TypeVar("Done_co", covariant=True)


class Serializer(Protocol):
    """Such as the modules json and pickle."""

    def dumps(self, value: Any, /) -> bytes | str: ...
    def loads(self, data: bytes, /) -> Any: ...


class Cached(Protocol[P, Result_co, Done_co]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Result_co: ...
    def delete(self, *args: P.args, **kwargs: P.kwargs) -> Done_co: ...
    def redis_key(self, *args: P.args, **kwargs: P.kwargs) -> str: ...


class CacheLogic(Generic[ClientT]):
    _link_type: ClassVar[Callable[..., Link]]

    def __init__(
        self,
        client: ClientT,
        name: str,
        ttl: float = 300.0,
        *,
        jitter: float = 0.1,
        refresh_ahead: float = 0.0,
        stale_for: float = 0.0,
        missing_ttl: float = 5.0,
        bloom_capacity: int | None = None,
        bloom_error_rate: float = 0.01,
        lease: float = 3.0,
        timeout: float | None = 30.0,
        fail_open: bool = False,
        serializer: Serializer = json,
    ) -> None:
        self._link, self._name = type(self)._link_type(client), name
        self._ttl_ms = milliseconds("ttl", ttl)
        self._jitter = fraction("jitter", jitter)
        self._refresh_ahead = fraction("refresh_ahead", refresh_ahead)
        self._stale_ms = milliseconds("stale_for", stale_for, may_be_zero=True)
        self._missing_ms = milliseconds("missing_ttl", missing_ttl, may_be_zero=True)
        self._lease_ms = milliseconds("lease", lease)
        self._timeout, self._fail_open, self._serializer = timeout, fail_open, serializer
        longest_ms = max(self._ttl_ms + self._stale_ms, self._missing_ms)
        self._generation = Generation(self._link, name, longest_ms)
        self._bloom = None
        if bloom_capacity is not None:
            self._bloom = Bloom(self._link, name, bloom_capacity, bloom_error_rate)

    def redis_key(self, key: Id) -> str:
        """The Redis key of an entry. Deleting it, by any means, invalidates the entry."""
        return key_for("cache", self._name, key)

    async def _get(self, key: Id, loader: Callable[[], Any]) -> Any:
        entry = Entry(self._link, self.redis_key(key), self._lease_ms)
        try:
            found = await self._find(key, entry)
        except SERVER_ERRORS as error:
            if not self._fail_open:
                raise
            log.warning("Cache %r is unavailable, so %r is loaded: %s", self._name, key, error)
            return self._decode(self._encode(await self._link.result_of(loader)))
        if isinstance(found, Hit):
            return self._decode(found.data)
        try:
            return self._decode(await self._load(entry, loader))
        except Exception:
            if found.old_data is None:
                raise
            log.exception(
                "Could not refresh %r in cache %r; serving the old value", key, self._name
            )
            return self._decode(found.old_data)

    async def _find(self, key: Id, entry: Entry) -> Hit | Load:
        deadline = Deadline(self._timeout)
        found = await entry.read(await self._generation.current(), peek=self._bloom is not None)
        if found is None and self._bloom and await self._bloom.rules_out(key):
            return Hit(b"")
        while not isinstance(found, Hit | Load):
            if isinstance(found, Wait):
                if not deadline.left:
                    raise TimeoutError(
                        f"{key!r} of cache {self._name!r} was not loaded within {self._timeout} s"
                    )
                await entry.wait(found, deadline.left)
            found = await entry.read(await self._generation.current(), peek=False)
        return found

    async def _load(self, entry: Entry, loader: Callable[[], Any]) -> bytes:
        async def renew() -> bool:
            with contextlib.suppress(*SERVER_ERRORS):
                return await entry.renew()
            return True

        stop_watchdog = self._link.repeat(renew, self._lease_ms / 3000)
        try:
            data = self._encode(await self._link.result_of(loader))
        except BaseException:
            with contextlib.suppress(*SERVER_ERRORS):
                await entry.give_up()
            raise
        finally:
            stop_watchdog()
        try:
            await entry.store(data, *self._lifetime(exists=bool(data)))
        except SERVER_ERRORS as error:
            log.warning("Could not store a value in cache %r: %s", self._name, error)
        return data

    def _lifetime(self, *, exists: bool) -> tuple[int, int]:
        """Milliseconds until an entry is due for a refresh, and until it is served no more."""
        share = 1 - self._jitter * random.random()
        if not exists:
            return (round(self._missing_ms * share),) * 2
        ttl_ms = self._ttl_ms * share
        return round(ttl_ms * (1 - self._refresh_ahead)), round(ttl_ms) + self._stale_ms

    def _encode(self, value: Any) -> bytes:
        """None is empty. A value has a byte in front, since a serializer may give it no bytes."""
        if value is None:
            return b""
        data = self._serializer.dumps(value)
        return b"=" + (data.encode() if isinstance(data, str) else data)

    def _decode(self, data: bytes) -> Any:
        return self._serializer.loads(data[1:]) if data else None

    async def _delete(self, key: Id) -> None:
        await self._link.command("DEL", self.redis_key(key))

    def _filter(self) -> Bloom:
        if self._bloom is None:
            raise ValueError(f"cache {self._name!r} has no Bloom filter: give it bloom_capacity")
        return self._bloom

    def _key_function(
        self, function: Callable[..., Any], key: Callable[..., Id] | None
    ) -> Callable[..., Id]:
        if key is None and self._bloom:
            raise ValueError("with a Bloom filter, pass key= to give the keys that it was told of")
        return key or _key_by_arguments(function)

    def _dress(
        self,
        wrapper: Any,
        function: Callable[..., Any],
        key_of: Callable[..., Id],
        delete: Callable[[Id], object],
    ) -> object:
        """Make a `Cached` of `wrapper`. It stays a function, and so binds as a method does."""
        functools.update_wrapper(wrapper, function)
        wrapper.delete = lambda *args, **kwargs: delete(key_of(*args, **kwargs))
        wrapper.redis_key = lambda *args, **kwargs: self.redis_key(key_of(*args, **kwargs))
        return wrapper


def _key_by_arguments(function: Callable[..., Any]) -> Callable[..., str]:
    """Calls that mean the same, whether by position, keyword or default, have the same key."""
    signature, name = inspect.signature(function), f"{function.__module__}.{function.__qualname__}"

    def key_of(*args: Any, **kwargs: Any) -> str:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        values = list(call.arguments.values())
        try:
            return name + json.dumps(values, sort_keys=True, separators=(",", ":"))
        except TypeError as error:
            raise TypeError(f"cannot make a cache key for {name} ({error}): pass key=") from None

    return key_of


class Cache(CacheLogic[Client]):
    """Values kept for `ttl` seconds, each loaded by one caller at a time across all processes.

    - `jitter`: each TTL is shortened by a random share, up to this.
    - `refresh_ahead`: in this last share of the TTL one caller reloads, while others are served.
    - `stale_for`: so too for these seconds after the TTL.
    - `missing_ttl`: how long a loader's None is remembered.
    - `bloom_capacity`: keys unknown to a Bloom filter of this size give None without a load.
    - `lease`: how soon a loader that died is replaced. A live one may take longer.
    - `timeout`: how long to wait for another's load before raising TimeoutError.
    - `fail_open`: call the loader, rather than raise, while the server cannot be used.
    """

    _link_type = BlockingLink

    def get(self, key: Id, loader: Callable[[], T]) -> T | None:
        """The cached value, or else the loader's. None means that there is no such thing."""
        return cast("T | None", finish(self._get(key, loader)))

    def delete(self, key: Id) -> None:
        """Forget a value, and whatever a load that is under way has read."""
        finish(self._delete(key))

    def clear(self) -> None:
        """Forget every value, and whatever loads under way have read, in constant time."""
        finish(self._generation.advance())

    def fill_bloom(self, keys: Iterable[Id]) -> None:
        """Tell the Bloom filter of every key that exists. Only then does it turn others away."""
        finish(self._filter().fill(keys))

    def add_to_bloom(self, *keys: Id) -> None:
        """Tell the Bloom filter of new keys."""
        finish(self._filter().add(keys))

    def cached(
        self, *, key: Callable[..., Id] | None = None
    ) -> Callable[[Callable[P, T]], Cached[P, T, None]]:
        """A decorator. `key` takes the function's arguments; by default their JSON is the key."""

        def decorator(function: Callable[P, T]) -> Cached[P, T, None]:
            if inspect.iscoroutinefunction(function):
                raise TypeError("this is a coroutine function: use russet.patterns.asyncio.Cache")
            key_of = self._key_function(function, key)

            def wrapper(*args: P.args, **kwargs: P.kwargs) -> T | None:
                return self.get(key_of(*args, **kwargs), lambda: function(*args, **kwargs))

            return cast("Cached[P, T, None]", self._dress(wrapper, function, key_of, self.delete))

        return decorator
