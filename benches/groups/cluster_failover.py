"""From kill -9 of a cluster's master to the first write in its slots, with a 2 s node time-out."""

import contextlib
import random
import time

from benches.harness import SERVERS, Row, Server, at_most
from tests.support.clusters import ask, form_cluster, start_node
from tests.support.waiting import eventually
from tests.support.wire import OK

ON_REQUEST = True
KEY = "b"
"""It is in the first master's slots."""


def seconds_without_writes(kind):
    with contextlib.ExitStack() as stack:

        def start(kind, **settings):
            return stack.enter_context(Server(kind, **settings))

        nodes = [start_node(start, kind, cluster_node_timeout=2000) for _ in range(6)]
        form_cluster(nodes[:3], nodes[3:])
        assert ask(nodes[0], "SET", KEY, 1) == OK
        time.sleep(1 + random.random())  # So that the kill falls anywhere between two pings.
        with nodes[3].client() as replica:
            killed = time.monotonic()
            nodes[0].kill()
            eventually(lambda: replica("INCR", KEY) == 2)
            return time.monotonic() - killed


def measure(run):
    samples = run.alternate(SERVERS, seconds_without_writes, run.size(5, 1))
    yield Row("First write", "s", samples, at_most(1.0), lower_is_better=True)
    slowest = {"russet": [max(samples["russet"])]}
    yield Row("First write, slowest round", "s", slowest, at_most(3.2), lower_is_better=True)
