"""The patterns for asyncio clients, with the same arguments and keys."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, ParamSpec, Self, TypeVar, cast

from russet.patterns._arguments import Duration, Id
from russet.patterns._cache import CacheLogic
from russet.patterns._cached import Cached
from russet.patterns._caller import AsyncCaller, AsyncClient
from russet.patterns._delay_queue import DelayQueueLogic, Job
from russet.patterns._invalidator import InvalidatorLogic
from russet.patterns._limiters import (
    Decision,
    FixedWindowLogic,
    LimiterLogic,
    SlidingWindowLogic,
    TokenBucketLogic,
)
from russet.patterns._lock import LockLogic

__all__ = [
    "Cache",
    "DelayQueue",
    "FixedWindow",
    "Invalidator",
    "Lock",
    "SlidingWindow",
    "TokenBucket",
]

_Key = TypeVar("_Key", bound=Id)
_P = ParamSpec("_P")
_T = TypeVar("_T")
_Later = Coroutine[Any, Any, _T]


class Lock(LockLogic[AsyncClient]):
    """`russet.patterns.Lock`, held by a task. Its watchdog needs the event loop to keep running."""

    _caller_type = AsyncCaller

    # These note the calling task at once, since `asyncio.wait_for` may run them in another.

    def acquire(self, blocking: bool = True, timeout: Duration | None = None) -> _Later[bool]:
        """Whether the lock was taken in time."""
        return self._acquire(self._caller.caller(), blocking, timeout)

    def release(self) -> _Later[None]:
        """Undo one `acquire`. Raises LockLostError if the lock was not held throughout."""
        return self._release(self._caller.caller())

    def extend(self, seconds: Duration | None = None) -> _Later[None]:
        """Keep the lock for at least `seconds` (one lease) from now, or raise LockLostError."""
        return self._extend(self._caller.caller(), seconds)

    async def __aenter__(self) -> Self:
        await self._enter()
        return self

    async def __aexit__(
        self, kind: object, failure: BaseException | None, traceback: object
    ) -> None:
        await self._exit(failure)


class _Limiter(LimiterLogic[AsyncClient]):
    _caller_type = AsyncCaller

    async def hit(self, subject: Id = "", cost: int = 1) -> Decision:
        """Count `cost` against the allowance of `subject`, if that much is left."""
        return await self._hit(subject, cost)

    async def reset(self, subject: Id = "") -> None:
        """Give `subject` its whole allowance back."""
        await self._reset(subject)


class FixedWindow(FixedWindowLogic[AsyncClient], _Limiter):
    """See `russet.patterns.FixedWindow`."""


class SlidingWindow(SlidingWindowLogic[AsyncClient], _Limiter):
    """See `russet.patterns.SlidingWindow`."""


class TokenBucket(TokenBucketLogic[AsyncClient], _Limiter):
    """See `russet.patterns.TokenBucket`."""


class Cache(CacheLogic[AsyncClient]):
    """See `russet.patterns.Cache`."""

    _caller_type = AsyncCaller

    async def get(self, key: Id, loader: Callable[[], Awaitable[_T]]) -> _T | None:
        """The cached value, or else the loader's. None means that there is no such thing."""
        return cast("_T | None", await self._get(key, loader))

    async def get_many(
        self,
        keys: Iterable[_Key],
        loader: Callable[[list[_Key]], Awaitable[Mapping[_Key, _T]]] | None = None,
    ) -> dict[_Key, _T | None]:
        """`get` for many keys. The loader takes those that are not cached, and gives a dict."""
        return cast("dict[_Key, _T | None]", await self._get_many(keys, loader))

    async def set(self, key: Id, value: Any, ttl: Duration | None = None) -> None:
        """Store a value, which no load that is under way will replace."""
        await self._set(key, value, ttl)

    async def delete(self, key: Id) -> None:
        """Forget a value, and whatever a load that is under way has read."""
        await self._delete(key)

    async def clear(self) -> None:
        """Forget every value, and whatever loads under way have read, in constant time."""
        await self._clear()

    async def fill_bloom(self, keys: Iterable[Id]) -> None:
        """Tell the Bloom filter of every key that exists. Only then does it turn others away."""
        await self._filter().fill(keys)

    async def add_to_bloom(self, *keys: Id) -> None:
        """Tell the Bloom filter of new keys."""
        await self._filter().add(keys)

    def cached(
        self, *, key: Callable[..., Id] | None = None
    ) -> Callable[[Callable[_P, Awaitable[_T]]], Cached[_P, _Later[_T], _Later[None]]]:
        """A decorator. `key` takes the function's arguments, and gives the key of the call."""

        def wrap(function: Callable[..., Any], key_of: Callable[..., Id]) -> Any:
            async def wrapper(*args: Any, **kwargs: Any) -> Any:
                return await self.get(key_of(*args, **kwargs), lambda: function(*args, **kwargs))

            return wrapper

        return self._decorator(key, wrap, self.delete)


class DelayQueue(DelayQueueLogic[AsyncClient]):
    """See `russet.patterns.DelayQueue`."""

    _caller_type = AsyncCaller

    async def put(self, payload: Any, delay: Duration = 0.0, *, id: str | None = None) -> str:
        """Add a job that is due in `delay` seconds, replacing any with this ID. Gives its ID."""
        return await self._put(payload, delay, id)

    async def take(self, timeout: Duration | None = None) -> Job | None:
        """The job that has been due longest. If this is cancelled, the job stays due."""
        return await self._take(timeout)

    async def ack(self, job: Job) -> bool:
        """The job is done."""
        return await self._ack(job)

    async def retry(self, job: Job, delay: Duration = 0.0) -> bool:
        """Deliver the job again in `delay` seconds. Until then it can still be acknowledged."""
        return await self._retry(job, delay)

    async def bury(self, job: Job) -> bool:
        """Give the job up, but keep it among the `buried` until it is cancelled or put again."""
        return await self._bury(job)

    async def buried(self) -> list[Job]:
        return await self._buried()

    async def cancel(self, id: str) -> bool:
        """Remove a job in any state. Gives whether there was one."""
        return await self._cancel(id)

    async def pending(self) -> int:
        """How many jobs are waiting, or taken and not yet acknowledged."""
        return await self._pending()


class Invalidator(InvalidatorLogic[AsyncClient]):
    """See `russet.patterns.Invalidator`. `on_failure` may be a coroutine function."""

    _caller_type, _queue_type = AsyncCaller, DelayQueue

    @contextlib.asynccontextmanager
    async def changing(self, *keys: str) -> AsyncIterator[None]:
        """Surround a database write and its commit. Raises first if it cannot store the delete."""
        end_change = await self._begin_change(keys)
        try:
            yield
        finally:
            await end_change()

    async def invalidate(self, *keys: str) -> None:
        """Call after a commit. Raises only if the second delete cannot be stored."""
        await self._invalidate(keys)

    async def run(self, stop: asyncio.Event | None = None) -> None:
        """Make the stored deletes as they become due, until `stop` is set or this is cancelled."""
        await self._run(stop or asyncio.Event())

    async def run_pending(self) -> None:
        """Make the stored deletes that are due."""
        await self._run_pending()

    async def failures(self) -> list[str]:
        """The keys whose deletes were given up. They may be stale until they expire."""
        return await self._failures()

    async def retry_failures(self) -> None:
        """Queue those deletes afresh."""
        await self._retry_failures()
