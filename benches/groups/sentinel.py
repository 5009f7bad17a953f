"""Sentinel: three servers and three Sentinels of one kind, with down-after-milliseconds 1000."""

import contextlib
import random
import tempfile
import time
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from benches.harness import Row, at_most
from tests.support.sentinels import NAME, Deployment, replication_of
from tests.support.waiting import eventually

ON_REQUEST = True

FAILOVER = "From kill -9 of the master to a client's first write"
REJOIN = "From the old master's restart until it is a replica"
LIMITS = {FAILOVER: 2, REJOIN: 5}


def seconds_until(condition):
    started = time.perf_counter()
    eventually(condition, 120)
    return time.perf_counter() - started


def write(client):
    with contextlib.suppress(redis.ConnectionError):
        return client.set("key", "value")


def figures(kind):
    with (
        tempfile.TemporaryDirectory() as directory,
        Deployment(Path(directory), [kind] * 3, [kind] * 3) as deployment,
    ):
        # The client's own pauses between tries would hide the servers' time.
        eager = {"retry": Retry(NoBackoff(), 0)}
        with deployment.redis_py(sentinel_kwargs=eager, **eager).master_for(NAME) as client:
            eventually(lambda: write(client))
            time.sleep(1 + random.random())  # The crash falls anywhere between two PINGs.
            old = deployment.servers[0]
            old.kill()
            failover = seconds_until(lambda: write(client))
        eventually(deployment.agreed_master, 120)
        rejoin = seconds_until(old.start) + seconds_until(
            lambda: replication_of(old).get("role") == "slave"
        )
        return {FAILOVER: failover, REJOIN: rejoin}


def measure(run):
    for name, samples in run.alternate_many(["russet", "redis"], figures, run.size(3, 1)).items():
        yield Row(name, "s", samples, lower_is_better=True)
        yield Row(
            f"{name}, slowest round",
            "s",
            {"russet": [max(samples["russet"])]},
            at_most(LIMITS[name]),
        )
