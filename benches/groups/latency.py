"""Throughput and latency by the clock, as 50 clients see them."""

import re
from functools import partial

from benches.harness import Row, generate_load, running

PERCENTILES = (50, 99, 99.9)


def figures(command, requests, pipeline, server):
    report = generate_load(server, ["-t", command], requests, pipeline=pipeline)
    # Lines such as `99.219% <= 0.511 milliseconds`, from the histogram.
    steps = sorted(
        (float(share), float(limit))
        for share, limit in re.findall(r"([\d.]+)% <= ([\d.]+) milliseconds", report)
    )
    found = {"throughput": float(re.search(r"throughput summary: ([\d.]+)", report)[1])}
    for percentile in PERCENTILES:
        found[f"p{percentile}"] = 1000 * next(ms for share, ms in steps if share >= percentile)
    return found


def measure(run):
    with running() as servers:
        for pipeline, requests in [(1, run.size(60_000, 15_000)), (16, run.size(480_000, 96_000))]:
            for command in ("SET", "GET"):
                name = f"{command}, pipeline {pipeline}"
                if not run.wants(name):
                    continue
                results = run.alternate_many(servers, partial(figures, command, requests, pipeline))
                yield Row(f"{name}: throughput", "commands / s", results.pop("throughput"))
                for figure, samples in results.items():
                    yield Row(f"{name}: {figure}", "µs", samples, lower_is_better=True)
