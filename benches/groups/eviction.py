"""Resident memory under `maxmemory`, and after a mass expiry."""

import time
from functools import partial
from itertools import count

from benches.harness import SERVERS, Row, Server
from tests.support.wire import OK, info_fields

ON_REQUEST = True
LIMIT = 24 << 20
BATCH_BYTES = 100_000
EXPIRING_KEYS = 500_000
CHURNS = {
    "allkeys-lru, 700 bytes": ("allkeys-lru", [700]),
    "allkeys-lru, 700 then 5,000": ("allkeys-lru", [700, 5000]),
    "allkeys-lfu, 700 then 5,000": ("allkeys-lfu", [700, 5000]),
    "allkeys-random, 700 then 5,000": ("allkeys-random", [700, 5000]),
}


def churn(policy, sizes, kind):
    """Write three times the limit in values of each size, and note the worst on the way."""
    with (
        Server(kind, maxmemory=LIMIT, maxmemory_policy=policy) as server,
        server.client() as client,
    ):
        before, numbers, most_used, most_grown = server.resident_bytes(), count(), 0, 0
        refused = 0
        for size in sizes:
            value = b"x" * size
            for _ in range(3 * LIMIT // BATCH_BYTES):
                keys = [f"key:{next(numbers)}" for _ in range(BATCH_BYTES // size)]
                replies = client.pipeline(["SET", key, value] for key in keys)
                refused += len(replies) - replies.count(OK)
                most_used = max(most_used, int(info_fields(client, "memory")["used_memory"]))
                most_grown = max(most_grown, server.resident_bytes() - before)
    assert kind != "russet" or not refused, "a write was refused"  # Redis does refuse some.
    return {"used_memory": most_used / LIMIT, "RSS growth": most_grown / LIMIT}


def fill_with_one_deadline(server, keys):
    """Give the deadline, for which the time that it took to write the keys is the measure."""
    started = time.time()
    server.fill(["SET", "key:%08d", "x" * 100], keys)
    deadline = time.time() + 1 + 3 * (time.time() - started)
    server.fill(["PEXPIREAT", "key:%08d", int(deadline * 1000)], keys)
    assert time.time() < deadline - 0.2, "keys expired before they were all given the deadline"
    return deadline


def percent_kept_after_expiry(kind):
    with Server(kind) as server:
        before = server.resident_bytes()
        deadline = fill_with_one_deadline(server, EXPIRING_KEYS)
        full = server.resident_bytes() - before
        time.sleep(deadline + 8 - time.time())
        assert server("DBSIZE") == 0
        return 100 * (server.resident_bytes() - before) / full


def measure(run):
    for name, (policy, sizes) in CHURNS.items():
        if run.wants(name):
            figures = run.alternate_many(SERVERS, partial(churn, policy, sizes), rounds=1)
            for figure, samples in figures.items():
                yield Row(f"{name}: {figure}", "times the limit", samples, lower_is_better=True)
    if run.wants(name := "RSS left 8 s after a mass expiry"):
        samples = run.alternate(SERVERS, percent_kept_after_expiry, rounds=1)
        yield Row(name, "%", samples, lower_is_better=True)
