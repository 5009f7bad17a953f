"""A durable embedded SET beside redis-py to Redis with the same `appendfsync`."""

import contextlib
import tempfile
import time

import redis

import russet
from benches.harness import Row, Server, at_least
from benches.harness.programs import opener


def sets_a_second(client, seconds):
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        for number in range(calls, calls + 20):
            client.set(f"key:{number % 10_000}", b"0123456789abcdef")
        calls += 20
    return calls / elapsed


def measure(run):
    """Each row has a directory to itself, so that no other store is syncing or rewriting."""
    for appendfsync, owners_floor in [("everysec", 25), ("always", 10)]:
        for place, least in [("In a lone process", owners_floor), ("Through a keeper", 1)]:
            with contextlib.ExitStack() as stack:
                path = stack.enter_context(tempfile.TemporaryDirectory())
                server = Server("redis", appendonly="yes", appendfsync=appendfsync)
                stack.enter_context(server)
                if place == "Through a keeper":
                    stack.enter_context(opener(path, keeper=True, appendfsync=appendfsync))
                clients = {
                    "russet": stack.enter_context(russet.Redis(path, appendfsync=appendfsync)),
                    "redis-py": stack.enter_context(redis.Redis("127.0.0.1", server.port)),
                }
                samples = run.alternate(clients, lambda c: sets_a_second(c, run.size(0.5, 0.2)))
            yield Row(f"{place}, {appendfsync}", "calls / s", samples, at_least(least))
