"""A server's start, and its cost while idle."""

import time

from benches.harness import SERVERS, Row, Server

UNITS = {"Start to first reply": "ms", "Idle RSS": "MB", "Idle CPU": "ms a second"}


def figures(kind):
    started = time.perf_counter()
    with Server(kind) as server:
        ready = time.perf_counter()
        before = server.cpu_seconds()
        time.sleep(1)
        idle = server.cpu_seconds() - before
        taken = [1000 * (ready - started), server.resident_bytes() / 2**20, 1000 * idle]
        return dict(zip(UNITS, taken, strict=True))


def measure(run):
    for name, samples in run.alternate_many(SERVERS, figures, run.size(3, 1)).items():
        yield Row(name, UNITS[name], samples, lower_is_better=True)
