"""Embedded pipelines and transactions beside redis-py to Redis on loopback."""

import contextlib
import tempfile
import time
from functools import partial

import redis

import russet
from benches.harness import Row, Server, at_least

KEYS = [f"key:{n:07}" for n in range(10_000)]
VALUE = b"0123456789abcdef"


def batches_a_second(size, is_transaction, seconds, client):
    """A batch is SET, INCR and GET in turn, and is built anew each time."""
    started, batches = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        for number in range(batches, batches + 10):
            pipe, key = client.pipeline(transaction=is_transaction), KEYS[number % len(KEYS)]
            for _ in range(size // 3):
                pipe.set(key, VALUE).incr("counter").get(key)
            for _ in range(size % 3):
                pipe.set(key, VALUE)
            pipe.execute()
        batches += 10
    return batches / elapsed


@contextlib.contextmanager
def clients(is_durable):
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(tempfile.TemporaryDirectory()) if is_durable else None
        server = stack.enter_context(Server("redis", appendonly="yes" if is_durable else "no"))
        yield {
            "russet": stack.enter_context(russet.Redis(path)),
            "redis-py": stack.enter_context(redis.Redis("127.0.0.1", server.port)),
        }


def measure(run):
    for place, is_durable, floors in [
        ("in memory", False, {3: 10, 100: 5}),
        ("durable", True, {3: 8, 100: 5}),
    ]:
        with clients(is_durable) as contenders:
            for size, floor in floors.items():
                for kind in ("Pipeline", "MULTI"):
                    if run.wants(name := f"{kind} of {size}, {place}"):
                        speed = partial(batches_a_second, size, kind == "MULTI", run.size(0.5, 0.1))
                        samples = run.alternate(contenders, speed)
                        yield Row(name, "batches / s", samples, at_least(floor))
