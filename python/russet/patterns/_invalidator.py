"""Delayed double delete, with the second delete kept in a queue and retried."""

import asyncio
import contextlib
import random
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from russet.patterns._arguments import Duration, milliseconds, whole
from russet.patterns._caller import SERVER_ERRORS, BlockingCaller, Caller, Client, finish, log
from russet.patterns._delay_queue import DelayQueue, Job

ClientT = TypeVar("ClientT")

_LONGEST_BACKOFF = 60.0
_WORKER_LEASE = 10.0
_STOP_CHECK = 0.5

_invalidators: "weakref.WeakSet[InvalidatorLogic[Any]]" = weakref.WeakSet()
_registering = threading.Lock()


class InvalidatorLogic(Generic[ClientT]):
    _caller_type: ClassVar[Callable[..., Caller]]
    _queue_type: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        client: ClientT,
        name: str = "default",
        *,
        delay: Duration = 1.0,
        attempts: int = 10,
        backoff: Duration = 0.5,
        queue_client: ClientT | None = None,
        on_failure: Callable[[list[str], Exception], object] | None = None,
    ) -> None:
        self._caller, self._name = type(self)._caller_type(client), name
        self._delay = milliseconds("delay", delay) / 1000
        self._backoff = milliseconds("backoff", backoff) / 1000
        self._attempts, self._on_failure = whole("attempts", attempts, 1000), on_failure
        self._queue_client = client if queue_client is None else queue_client
        self._queue = type(self)._queue_type(
            self._queue_client, f"invalidator:{name}", _WORKER_LEASE
        )
        self._refuse_shared_queue()

    def _refuse_shared_queue(self) -> None:
        """A worker would take the other cache's deletes, and make them in its own."""
        with _registering:
            for other in _invalidators:
                if (
                    other._name == self._name
                    and (other._queues_elsewhere() or self._queues_elsewhere())
                    and other._queue._caller.server() == self._queue._caller.server()
                    and other._caller.server() != self._caller.server()
                ):
                    raise ValueError(
                        f"invalidator {self._name!r} already has its queue there, for a cache on"
                        " another server: give each its own name"
                    )
            _invalidators.add(self)

    def _queues_elsewhere(self) -> bool:
        return self._queue_client is not self._caller.client

    async def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await self._caller.result_of(lambda: function(*args, **kwargs))

    async def _begin_change(self, keys: Sequence[str]) -> Callable[[], Coroutine[Any, Any, None]]:
        """Gives what must follow the write, even one that raised: it may have been committed."""
        check_keys(keys)
        job_id = await self._call(self._queue.put, keys, self._delay)

        async def postpone() -> bool:
            try:
                await self._call(self._queue.put, keys, self._delay, id=job_id)
            except SERVER_ERRORS as error:
                log.warning("Could not postpone the second delete of %r: %s", keys, error)
            return True

        async def end_change() -> None:
            stop_postponing()
            await postpone()
            await self._try_delete(keys)

        stop_postponing = self._caller.repeat(postpone, self._delay / 3)
        return end_change

    async def _invalidate(self, keys: Sequence[str]) -> None:
        check_keys(keys)
        try:
            await self._call(self._queue.put, keys, self._delay)
        finally:
            await self._try_delete(keys)

    async def _run(self, stop: threading.Event | asyncio.Event) -> None:
        while not stop.is_set():
            try:
                if job := await self._call(self._queue.take, _STOP_CHECK):
                    await self._work_on(job)
            except SERVER_ERRORS as error:
                log.warning("Invalidator %r cannot use its queue: %s", self._name, error)
                await self._caller.pause(stop, self._backoff)

    async def _run_pending(self) -> None:
        while job := await self._call(self._queue.take, 0):
            await self._work_on(job)

    async def _failures(self) -> list[str]:
        return sorted({key for job in await self._call(self._queue.buried) for key in job.payload})

    async def _retry_failures(self) -> None:
        for job in await self._call(self._queue.buried):
            await self._call(self._queue.put, job.payload, id=job.id)

    async def _work_on(self, job: Job) -> None:
        error = await self._try_delete(job.payload)
        if error is None:
            await self._call(self._queue.ack, job)
        elif job.attempts < self._attempts:
            pause = min(self._backoff * 2 ** (job.attempts - 1), _LONGEST_BACKOFF)
            await self._call(self._queue.retry, job, pause * random.uniform(1, 1.25))
        elif await self._call(self._queue.bury, job):
            log.error("Gave up deleting %r after %d attempts: %s", job.payload, job.attempts, error)
            try:
                if self._on_failure:
                    await self._call(self._on_failure, job.payload, error)
            except Exception:
                log.exception("on_failure of invalidator %r failed", self._name)

    async def _try_delete(self, keys: Sequence[str]) -> Exception | None:
        try:
            if keys:  # A cluster's client splits these by slot.
                await self._caller.ask(lambda: self._caller.client.delete(*keys))
        except SERVER_ERRORS as error:
            log.warning("Could not delete %r: %s", keys, error)
            return error
        return None


class Invalidator(InvalidatorLogic[Client]):
    """Deletes Redis keys when their rows change, and again `delay` seconds later.

    The second delete is stored on `queue_client` (by default, `client`), and made by any process
    that calls `run`. It is tried `attempts` times, at pauses that double from `backoff` seconds.
    Then it is logged, passed to `on_failure` and listed by `failures`.
    """

    _caller_type, _queue_type = BlockingCaller, DelayQueue

    @contextlib.contextmanager
    def changing(self, *keys: str) -> Iterator[None]:
        """Surround a database write, its commit included.

        The second delete is stored first. If that fails, this raises and the write is not begun.
        """
        end_change = finish(self._begin_change(keys))
        try:
            yield
        finally:
            finish(end_change())

    def invalidate(self, *keys: str) -> None:
        """Call after a commit. Raises only if the second delete cannot be stored."""
        finish(self._invalidate(keys))

    def run(self, stop: threading.Event | None = None) -> None:
        """Make the stored deletes as they become due, through outages, until `stop` is set."""
        finish(self._run(stop or threading.Event()))

    def run_pending(self) -> None:
        """Make the stored deletes that are due."""
        finish(self._run_pending())

    def failures(self) -> list[str]:
        """The keys whose deletes were given up. They may be stale until they expire."""
        return finish(self._failures())

    def retry_failures(self) -> None:
        """Queue those deletes afresh."""
        finish(self._retry_failures())


def check_keys(keys: Iterable[str]) -> None:
    for key in keys:
        if not isinstance(key, str):
            raise TypeError(f"a Redis key must be a str, such as cache.redis_key(…), not {key!r}")
