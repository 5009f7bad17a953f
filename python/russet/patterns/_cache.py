"""Cache-aside, guarded against penetration, breakdown and avalanche."""

import contextlib
import functools
import inspect
import json
import random
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from typing import Any, ClassVar, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, cast

from russet.patterns._arguments import (
    Deadline,
    Duration,
    Id,
    fraction,
    id_text,
    key_for,
    milliseconds,
)
from russet.patterns._bloom import Bloom
from russet.patterns._cache_entry import Entry, Hit, Lifetime, Load, Terms, Wait, claimed, peeked
from russet.patterns._cached import Cached, make_cached
from russet.patterns._call_keys import format_name, key_by_arguments
from russet.patterns._caller import SERVER_ERRORS, BlockingCaller, Caller, Client, finish, log
from russet.patterns._generation import Generation

ClientT = TypeVar("ClientT")
KeyT = TypeVar("KeyT", bound=Id)
P = ParamSpec("P")
T = TypeVar("T")

_KEYS_A_MS = 2

# Gives the values of keys, in their order.
_Fetch: TypeAlias = Callable[[list[Id]], Coroutine[Any, Any, list[Any]]]


class Serializer(Protocol):
    """Such as the modules json and pickle."""

    def dumps(self, value: Any, /) -> bytes | str: ...
    def loads(self, data: bytes, /) -> Any: ...


class CacheLogic(Generic[ClientT]):
    _caller_type: ClassVar[Callable[..., Caller]]

    def __init__(
        self,
        client: ClientT,
        name: str,
        ttl: Duration = 300.0,
        *,
        jitter: float = 0.1,
        refresh_ahead: float = 0.0,
        stale_for: Duration = 0.0,
        missing_ttl: Duration = 5.0,
        bloom_capacity: int | None = None,
        bloom_error_rate: float = 0.01,
        lease: Duration = 3.0,
        timeout: Duration | None = 30.0,
        fail_open: bool = False,
        serializer: Serializer = json,
    ) -> None:
        self._caller, self._name = type(self)._caller_type(client), name
        self._ttl_ms = milliseconds("ttl", ttl)
        self._jitter = fraction("jitter", jitter)
        self._refresh_ahead = fraction("refresh_ahead", refresh_ahead)
        self._stale_ms = milliseconds("stale_for", stale_for, may_be_zero=True)
        self._missing_ms = milliseconds("missing_ttl", missing_ttl, may_be_zero=True)
        self._lease_ms = milliseconds("lease", lease)
        self._timeout, self._fail_open, self._serializer = timeout, fail_open, serializer
        longest_ms = max(self._ttl_ms + self._stale_ms, self._missing_ms)
        self._generation = Generation(name, longest_ms)
        self._terms = Terms(
            format_name(serializer),
            *self._lifetime(self._ttl_ms),
            self._missing_ms,
        )
        self._bloom = None
        if bloom_capacity is not None:
            self._bloom = Bloom(self._caller, name, bloom_capacity, bloom_error_rate)

    def redis_key(self, key: Id) -> str:
        """The Redis key of an entry. Deleting it, by any means, invalidates the entry."""
        return key_for("cache", self._name, key)

    def _entry(self, key: Id, batch_size: int = 1) -> Entry:
        """No lease is renewed while a batch is claimed or stored, so a large one gets longer."""
        return Entry(self.redis_key(key), self._terms, self._lease_ms + batch_size // _KEYS_A_MS)

    async def _get(self, key: Id, loader: Callable[[], Any]) -> Any:
        async def fetch(_: list[Id]) -> list[Any]:
            return [await self._caller.result_of(loader)]

        return (await self._read([key], fetch))[key]

    async def _get_many(self, keys: Iterable[Id], loader: Callable[..., Any] | None) -> Any:
        if isinstance(keys, str | bytes):
            raise TypeError(f"keys must be a list of keys, not the one key {keys!r}")
        if loader is None:
            return await self._read(keys, None)

        async def fetch(absent: list[Id]) -> list[Any]:
            rows = await self._caller.result_of(lambda: loader(list(absent)))
            if not isinstance(rows, Mapping):
                raise TypeError(f"the loader must give a dict by key, not {type(rows).__name__}")
            by_text = {id_text(key): row for key, row in rows.items()}
            return [by_text.get(id_text(key)) for key in absent]

        return await self._read(keys, fetch)

    async def _read(self, keys: Iterable[Id], fetch: _Fetch | None) -> dict[Id, Any]:
        """No caller waits while it has a load to make, so two that want the same keys both end."""
        keys = list(keys)
        entries = {key: self._entry(key, len(keys)) for key in keys}
        deadline = Deadline(self._timeout)
        found: dict[Id, bytes] = {}
        waits: dict[Id, Wait] = {}
        while rest := {key: entry for key, entry in entries.items() if key not in found}:
            try:
                await self._wait_for_first(rest, waits, deadline)
                states = await self._find(rest, may_load=fetch is not None)
            except SERVER_ERRORS as error:
                if not self._fail_open:
                    raise
                log.warning(
                    "Cache %r is unavailable, so %s is loaded: %s", self._name, _some(rest), error
                )
                if fetch:
                    found.update(zip(rest, map(self._encode, await fetch(list(rest))), strict=True))
                break
            found |= {key: state.data for key, state in states.items() if isinstance(state, Hit)}
            if not fetch:
                break
            if loads := {key: state for key, state in states.items() if isinstance(state, Load)}:
                found |= await self._load_or_keep(rest, loads, fetch)
                deadline, waits = Deadline(self._timeout), {}
            else:
                waits = {key: state for key, state in states.items() if isinstance(state, Wait)}
        return {key: self._decode(found[key]) for key in entries if key in found}

    async def _wait_for_first(
        self, entries: dict[Id, Entry], waits: dict[Id, Wait], deadline: Deadline
    ) -> None:
        if key_and_wait := next(iter(waits.items()), None):
            key, wait = key_and_wait
            if not deadline.left:
                raise TimeoutError(
                    f"{key!r} of cache {self._name!r} was not loaded within {deadline.seconds} s"
                )
            await entries[key].wait(self._caller, wait, deadline.left)

    async def _find(
        self, entries: dict[Id, Entry], *, may_load: bool
    ) -> dict[Id, Hit | Load | Wait]:
        *replies, generation = await self._caller.run_all(
            [*(entry.peek() for entry in entries.values()), self._generation.current()]
        )
        states: dict[Id, Hit | Load | Wait] = {}
        absent = []
        for key, reply in zip(entries, replies, strict=True):
            if (hit := peeked(reply, generation)) is None:
                absent.append(key)
            elif not (hit.is_due and may_load):
                states[key] = hit
        if not may_load or len(states) == len(entries):
            return states
        if self._bloom:
            states |= dict.fromkeys(await self._bloom.ruled_out(absent), Hit(b""))
        wanted = {key: entries[key] for key in entries if key not in states}
        born_in = {key: reply[0] for key, reply in zip(entries, replies, strict=True)}
        claims = [entry.claim(generation, born_in[key]) for key, entry in wanted.items()]
        try:
            replies = await self._caller.run_all(claims)
        except SERVER_ERRORS:
            raise
        except BaseException:  # Cancelled or interrupted, perhaps after it became the loader.
            await self._give_up(wanted.values())
            raise
        outcomes = zip(wanted, map(claimed, replies), strict=True)
        return states | {key: outcome for key, outcome in outcomes if outcome}

    async def _load_or_keep(
        self, entries: dict[Id, Entry], loads: dict[Id, Load], fetch: _Fetch
    ) -> dict[Id, bytes]:
        try:
            return await self._load({key: entries[key] for key in loads}, fetch)
        except Exception:
            old = {key: load.old_data for key, load in loads.items() if load.old_data is not None}
            if len(old) < len(loads):
                raise
            log.exception(
                "Could not refresh %s in cache %r; serving the old value", _some(old), self._name
            )
            return old

    async def _load(self, entries: dict[Id, Entry], fetch: _Fetch) -> dict[Id, bytes]:
        async def renew() -> bool:
            with contextlib.suppress(*SERVER_ERRORS):
                return any(await self._caller.run_all([each.renew() for each in entries.values()]))
            return True

        stop_watchdog = self._caller.repeat(renew, next(iter(entries.values())).lease_ms / 3000)
        try:
            loaded = dict(zip(entries, map(self._encode, await fetch(list(entries))), strict=True))
        except BaseException:
            await self._give_up(entries.values())
            raise
        finally:
            stop_watchdog()
        try:
            await self._caller.run_all(
                [entries[key].store(data, self._new_lifetime(data)) for key, data in loaded.items()]
            )
        except SERVER_ERRORS as error:
            log.warning("Could not store a value in cache %r: %s", self._name, error)
        return loaded

    async def _give_up(self, entries: Iterable[Entry]) -> None:
        with contextlib.suppress(*SERVER_ERRORS):
            await self._caller.run_all([entry.give_up() for entry in entries])

    async def _set(self, key: Id, value: Any, ttl: Duration | None) -> None:
        entry, data = self._entry(key), self._encode(value)
        lifetime = self._new_lifetime(data, None if ttl is None else milliseconds("ttl", ttl))
        if self._bloom and data:
            await self._bloom.add([key])
        generation = await self._caller.run(*self._generation.current(lifetime.expires_ms))
        await entry.set(self._caller, data, lifetime, generation, own_ttl=ttl is not None)

    def _lifetime(self, ttl_ms: float) -> Lifetime:
        return Lifetime(round(ttl_ms * (1 - self._refresh_ahead)), round(ttl_ms) + self._stale_ms)

    def _new_lifetime(self, data: bytes, ttl_ms: int | None = None) -> Lifetime:
        share = 1 - self._jitter * random.random()
        if data:
            return self._lifetime((ttl_ms or self._ttl_ms) * share)
        missing_ms = round((ttl_ms or self._missing_ms) * share)
        return Lifetime(missing_ms, missing_ms)

    def _encode(self, value: Any) -> bytes:
        """None is empty. A value has a byte in front, since a serializer may give it no bytes."""
        if value is None:
            return b""
        data = self._serializer.dumps(value)
        return b"=" + (data.encode() if isinstance(data, str) else data)

    def _decode(self, data: bytes) -> Any:
        return self._serializer.loads(data[1:]) if data else None

    async def _delete(self, key: Id) -> None:
        await self._caller.command("DEL", self.redis_key(key))

    async def _clear(self) -> None:
        await self._caller.run(*self._generation.advance())

    def _filter(self) -> Bloom:
        if self._bloom is None:
            raise ValueError(f"cache {self._name!r} has no Bloom filter: give it bloom_capacity")
        return self._bloom

    def _decorator(
        self,
        key: Callable[..., Id] | None,
        wrap: Callable[[Callable[..., Any], Callable[..., Id]], Any],
        delete: Callable[[Id], object],
    ) -> Callable[[Any], Any]:
        """`wrap` takes a function and what gives its keys, and makes the function that caches."""

        def dress(function: Callable[..., Any]) -> Any:
            if key is None and self._bloom:
                raise ValueError(
                    "with a Bloom filter, pass key= to give the keys that it was told of"
                )
            key_of = key or key_by_arguments(function, self._caller.server(), self._name)
            wrapper: Any = functools.update_wrapper(wrap(function, key_of), function)
            wrapper.delete = lambda *args, **kwargs: delete(key_of(*args, **kwargs))
            wrapper.redis_key = lambda *args, **kwargs: self.redis_key(key_of(*args, **kwargs))
            return wrapper

        return lambda original: make_cached(original, dress)


def _some(keys: Collection[Id]) -> str:
    return repr(next(iter(keys))) + (f" (and {len(keys) - 1} more)" if len(keys) > 1 else "")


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

    _caller_type = BlockingCaller

    def get(self, key: Id, loader: Callable[[], T]) -> T | None:
        """The cached value, or else the loader's. None means that there is no such thing."""
        return cast("T | None", finish(self._get(key, loader)))

    def get_many(
        self, keys: Iterable[KeyT], loader: Callable[[list[KeyT]], Mapping[KeyT, T]] | None = None
    ) -> dict[KeyT, T | None]:
        """`get` for many keys. The loader takes those that are not cached, and gives a dict.

        A key that it leaves out has the value None. With no loader, only cached keys are given.
        """
        return cast("dict[KeyT, T | None]", finish(self._get_many(keys, loader)))

    def set(self, key: Id, value: Any, ttl: Duration | None = None) -> None:
        """Store a value, which no load that is under way will replace."""
        finish(self._set(key, value, ttl))

    def delete(self, key: Id) -> None:
        """Forget a value, and whatever a load that is under way has read."""
        finish(self._delete(key))

    def clear(self) -> None:
        """Forget every value, and whatever loads under way have read, in constant time."""
        finish(self._clear())

    def fill_bloom(self, keys: Iterable[Id]) -> None:
        """Tell the Bloom filter of every key that exists. Only then does it turn others away."""
        finish(self._filter().fill(keys))

    def add_to_bloom(self, *keys: Id) -> None:
        """Tell the Bloom filter of new keys."""
        finish(self._filter().add(keys))

    def cached(
        self, *, key: Callable[..., Id] | None = None
    ) -> Callable[[Callable[P, T]], Cached[P, T, None]]:
        """A decorator. `key` takes the function's arguments, and gives the key of the call."""

        def wrap(function: Callable[..., Any], key_of: Callable[..., Id]) -> Any:
            if inspect.iscoroutinefunction(function):
                raise TypeError("this is a coroutine function: use russet.patterns.asyncio.Cache")

            def wrapper(*args: Any, **kwargs: Any) -> Any:
                return self.get(key_of(*args, **kwargs), lambda: function(*args, **kwargs))

            return wrapper

        return self._decorator(key, wrap, self.delete)
