"""What cluster mode costs one node."""

import contextlib
import time
from functools import partial

from benches.harness import SERVERS, Row, Server, at_least, at_most, generate_load, speed_under_load
from tests.support.clusters import form_cluster

KEYS = 500_000


@contextlib.contextmanager
def lone_node(kind):
    with Server(kind, cluster_enabled="yes") as server:
        form_cluster([server])
        yield server


def speed(command, requests, server):
    return speed_under_load(server, ["-t", command], requests, pipeline=16)


def bytes_a_key(kind):
    words = ["SET", "key:%07d", "value:%010d"]
    with lone_node(kind) as server:
        server.fill(words, 1000)
        server("FLUSHALL", "SYNC")
        before = server.resident_bytes()
        server.fill(words, KEYS)
        time.sleep(0.3)  # The peers finish growing their tables in the background.
        return (server.resident_bytes() - before) / KEYS


def measure(run):
    with contextlib.ExitStack() as stack:
        servers = {(kind, True): stack.enter_context(lone_node(kind)) for kind in SERVERS}
        servers |= {(kind, False): stack.enter_context(Server(kind)) for kind in SERVERS}
        for server in servers.values():
            generate_load(server, ["-t", "SET"], 500_000, pipeline=64)
        for command in ("GET", "SET"):
            taken = run.alternate(servers, partial(speed, command, run.size(400_000, 96_000)))
            clustered = {kind: taken[kind, True] for kind in SERVERS}
            yield Row(f"{command}, pipeline 16", "commands / CPU s", clustered, at_least(1.0))
            for kind in SERVERS:
                pairs = zip(taken[kind, False], clustered[kind], strict=True)
                ratios = {"russet": [alone / in_cluster for alone, in_cluster in pairs]}
                target = at_most(1.1) if kind == "russet" else None
                name = f"{command}: CPU time of {kind} in a cluster ÷ alone"
                yield Row(name, "ratio", ratios, target, lower_is_better=True)
    samples = run.alternate(SERVERS, bytes_a_key, run.size(3, 1))
    yield Row("Strings", "bytes a key", samples, at_most(1.0), lower_is_better=True)
