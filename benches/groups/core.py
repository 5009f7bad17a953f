"""The commands of redis-benchmark's own suite."""

from functools import partial

from benches.harness import Row, at_least, generate_load, running, speed_under_load

UNIT = "commands / CPU s"
SUITE = ["SET", "GET", "INCR", "LPUSH", "RPOP", "SADD", "HSET", "SPOP", "ZADD", "ZPOPMIN", "MSET"]
#: A pop is measured on a collection that holds something for every request.
FILLERS = {"RPOP": "LPUSH", "SPOP": "SADD", "ZPOPMIN": "ZADD"}


def speed(command, requests, pipeline, server):
    if filler := FILLERS.get(command):
        generate_load(server, ["-t", filler], requests + 10_000, pipeline=64, keys=10**9)
    figure = speed_under_load(server, ["-t", command], requests, pipeline=pipeline)
    if filler or command == "LPUSH":
        server("DEL", "mylist", "myset", "myzset")
    return figure


def measure(run):
    with running() as servers:
        for server in servers.values():
            generate_load(server, ["-t", "SET"], 500_000, pipeline=64)

        def rows(commands, pipeline, requests, floor):
            for command in commands:
                name = f"{command}, pipeline {pipeline}"
                count = requests // (4 if command in ("MSET", *FILLERS) else 1)
                if run.wants(name):
                    samples = run.alternate(servers, partial(speed, command, count, pipeline))
                    yield Row(name, UNIT, samples, at_least(floor))

        yield from rows(["GET", "SET"], 1, run.size(60_000, 15_000), 1.0)
        yield from rows(["GET", "SET"], 64, run.size(1_000_000, 256_000), 1.5)
        suite = []
        for row in rows(SUITE, 16, run.size(400_000, 128_000), 0.9):
            suite.append(row)
            yield row
        if len(suite) == len(SUITE):
            yield Row.mean_of(suite, at_least(1.2))
