"""Delayed double delete, with the second delete kept in a queue and retried."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from russet.patterns._arguments import milliseconds, whole
from russet.patterns._delay_queue import DelayQueue, Job
from russet.patterns._link import SERVER_ERRORS, BlockingLink, Client, finish, log

_LONGEST_BACKOFF = 60.0
_WORKER_LEASE = 10.0
_STOP_CHECK = 0.5


class Invalidator:
    """Deletes Redis keys when their rows change, and again `delay` seconds later.

    The second delete is stored on `queue_client` (by default, `client`), and made by any process
    that calls `run`. It is tried `attempts` times, at pauses that double from `backoff` seconds.
    Then it is logged, passed to `on_failure` and listed by `failures`.
    """

    def __init__(
        self,
        client: Client,
        name: str = "default",
        *,
        delay: float = 1.0,
        attempts: int = 10,
        backoff: float = 0.5,
        queue_client: Client | None = None,
        on_failure: Callable[[list[str], Exception], object] | None = None,
    ) -> None:
        self._link, self._name = BlockingLink(client), name
        self._delay = milliseconds("delay", delay) / 1000
        self._backoff = milliseconds("backoff", backoff) / 1000
        self._attempts, self._on_failure = whole("attempts", attempts, 1000), on_failure
        self._queue_client = client if queue_client is None else queue_client
        self._queue = DelayQueue(self._queue_client, f"invalidator:{name}", _WORKER_LEASE)

    @contextlib.contextmanager
    def changing(self, *keys: str) -> Iterator[None]:
        """Surround a database write, its commit included.

        The second delete is stored first. If that fails, this raises and the write is not begun.
        """
        check_keys(keys)
        job_id = self._queue.put(keys, self._delay)

        async def postpone() -> bool:
            try:
                self._queue.put(keys, self._delay, id=job_id)
            except SERVER_ERRORS as error:
                log.warning("Could not postpone the second delete of %r: %s", keys, error)
            return True

        stop_postponing = self._link.repeat(postpone, self._delay / 3)
        try:
            yield
        finally:  # A write that raised may have been committed all the same.
            stop_postponing()
            finish(postpone())
            self._try_delete(keys)

    def invalidate(self, *keys: str) -> None:
        """Call after a commit. Raises only if the second delete cannot be stored."""
        check_keys(keys)
        try:
            self._queue.put(keys, self._delay)
        finally:
            self._try_delete(keys)

    def run(self, stop: threading.Event | None = None) -> None:
        """Make the stored deletes as they become due, through outages, until `stop` is set."""
        stop = stop or threading.Event()
        while not stop.is_set():
            try:
                if job := self._queue.take(_STOP_CHECK):
                    self._work_on(job)
            except SERVER_ERRORS as error:
                log.warning("Invalidator %r cannot use its queue: %s", self._name, error)
                stop.wait(self._backoff)

    def run_pending(self) -> None:
        """Make the stored deletes that are due."""
        while job := self._queue.take(0):
            self._work_on(job)

    def failures(self) -> list[str]:
        """The keys whose deletes were given up. They may be stale until they expire."""
        return sorted({key for job in self._queue.buried() for key in job.payload})

    def retry_failures(self) -> None:
        """Queue those deletes afresh."""
        for job in self._queue.buried():
            self._queue.put(job.payload, id=job.id)

    def _work_on(self, job: Job) -> None:
        error = self._try_delete(job.payload)
        if error is None:
            self._queue.ack(job)
        elif job.attempts < self._attempts:
            pause = min(self._backoff * 2 ** (job.attempts - 1), _LONGEST_BACKOFF)
            self._queue.retry(job, pause * random.uniform(1, 1.25))
        elif self._queue.bury(job):
            log.error("Gave up deleting %r after %d attempts: %s", job.payload, job.attempts, error)
            try:
                if self._on_failure:
                    self._on_failure(job.payload, error)
            except Exception:
                log.exception("on_failure of invalidator %r failed", self._name)

    def _try_delete(self, keys: Sequence[str]) -> Exception | None:
        try:
            if keys:
                self._link.client.delete(*keys)  # A cluster's client splits these by slot.
        except SERVER_ERRORS as error:
            log.warning("Could not delete %r: %s", keys, error)
            return error
        return None


def check_keys(keys: Iterable[str]) -> None:
    for key in keys:
        if not isinstance(key, str):
            raise TypeError(f"a Redis key must be a str, such as cache.redis_key(…), not {key!r}")
