"""Keys that cannot be named are swept away whole: at once, and again after the invalidator's delay.

The second sweep has the reasons of the second delete. Besides, a server sends a change before it
has committed it, so a load that starts just after the first sweep may still read the old row.
"""

import json
from collections.abc import Callable, Iterable, Mapping

from russet.patterns._binlog.key_functions import Unknown
from russet.patterns._binlog.server import BinlogError
from russet.patterns._cache import Cache
from russet.patterns._caller import finish, log
from russet.patterns._delay_queue import DelayQueue


class Sweeper:
    def __init__(
        self,
        caches: Mapping[str, Cache],
        handler: Callable[[str], object] | None,
        queue: DelayQueue,
        delay: float,
    ) -> None:
        self._caches, self._handler, self._queue, self._delay = caches, handler, queue, delay
        self._waiting: dict[tuple[str, str | None], Unknown] = {}

    def add(self, unknown: Iterable[Unknown]) -> None:
        """Many changes share one sweep."""
        for each in unknown:
            earlier = self._waiting.get(part := (each.table, each.cache))
            if not earlier or each.may_be_new > earlier.may_be_new:
                self._waiting[part] = each

    def forget(self) -> None:
        """Drop what a reading that failed has left: the next comes upon it again, if it is to."""
        self._waiting.clear()

    def sweep(self) -> None:
        waiting, self._waiting = self._waiting.values(), {}
        for each in sorted(waiting, key=lambda each: each.cache is None):
            if each.cache is None and not self._handler:
                raise BinlogError(
                    f"cannot tell which keys of {each.table} are stale: {each.cause}. Pair each "
                    "key function with its Cache or pass on_unmapped=, and run again; or call "
                    "skip_to_end(), then delete those keys"
                )
            action = "calling on_unmapped" if each.cache is None else f"emptying {each.cache!r}"
            log.warning("Keys of %s are stale, so %s: %s", each.table, action, each.cause)
            part = [each.table, each.cache]
            self._queue.put(part, self._delay, id=json.dumps(part))
            self._empty(each.table, each.cache, each.may_be_new)

    def sweep_again(self) -> None:
        while job := self._queue.take(0):
            self._empty(*job.payload)
            self._queue.ack(job)

    def _empty(self, table: str, name: str | None, may_be_new: bool = False) -> None:
        if name is None:
            if self._handler:
                self._handler(table)
        elif cache := self._caches.get(name):
            if may_be_new and cache._bloom and finish(cache._bloom.remove()):
                log.warning("The Bloom filter of %r may lack new rows; call fill_bloom", name)
            cache.clear()
