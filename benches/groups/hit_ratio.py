"""Hits on a Zipf(0.9) trace at 40,000 reads a second, beside an exact LRU of as many keys."""

import random
import time
from collections import OrderedDict
from functools import partial
from itertools import accumulate

from benches.harness import SERVERS, Row, Server
from tests.support.wire import Error

ON_REQUEST = True
KEYS = 200_000
LIMIT = 24 << 20
VALUE = b"x" * 700
READS_A_SECOND = 40_000
BATCH = 100


def zipf_batches(reads):
    weights = [*accumulate(rank**-0.9 for rank in range(1, KEYS + 1))]
    names, rng = [b"key:%d" % number for number in range(KEYS)], random.Random(1)
    return [rng.choices(names, cum_weights=weights, k=BATCH) for _ in range(reads // BATCH)]


def hit_percent(misses):
    """Of the second half of the trace, when the cache is full."""
    counted = misses[len(misses) // 2 :]
    return 100 - 100 * sum(counted) / (BATCH * len(counted))


def exact_lru_misses(batches, capacity):
    cache = OrderedDict()
    for batch in batches:
        yield sum(key not in cache for key in batch)
        for key in batch:
            cache[key] = None
            cache.move_to_end(key)
        while len(cache) > capacity:
            cache.popitem(last=False)


def server_misses(batches, client):
    """Read each batch when it is due, and write what it missed."""
    started = time.monotonic()
    for number, batch in enumerate(batches):
        time.sleep(max(started + number * BATCH / READS_A_SECOND - time.monotonic(), 0))
        missed = [
            key for key, value in zip(batch, client("MGET", *batch), strict=True) if not value
        ]
        replies = client.pipeline(["SET", key, VALUE] for key in dict.fromkeys(missed))
        assert not any(isinstance(reply, Error) for reply in replies)
        yield len(missed)


def figures(batches, policy, kind):
    with (
        Server(kind, maxmemory=LIMIT, maxmemory_policy=policy) as server,
        server.client() as client,
    ):
        started = time.monotonic()
        hits = hit_percent([*server_misses(batches, client)])
        rate, held = BATCH * len(batches) / (time.monotonic() - started), client("DBSIZE")
    return {
        ("hits", "%"): hits,
        ("an exact LRU's hits", "%"): hit_percent([*exact_lru_misses(batches, held)]),
        ("keys held", "keys"): held,
        ("rate reached", "reads / s"): rate,
    }


def measure(run):
    batches = zipf_batches(run.size(400_000, 200_000))
    for policy in filter(run.wants, ("allkeys-lru", "allkeys-lfu")):
        results = run.alternate_many(SERVERS, partial(figures, batches, policy), rounds=1)
        for (figure, unit), samples in results.items():
            yield Row(f"{policy}: {figure}", unit, samples)
