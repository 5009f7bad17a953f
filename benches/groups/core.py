"""The commands of redis-benchmark's own suite, and transactions."""

import contextlib
import random
from functools import partial

from benches.harness import Row, at_least, generate_load, running, speed_under_load
from tests.support.wire import to_request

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


def transaction_speed(transactions, server):
    """redis-benchmark cannot send these. As it would, 50 clients each send 16 at a time."""
    value, keys = b"x" * 16, random.Random(0)

    def transaction():
        key = b"key:%012d" % keys.randrange(100_000)
        requests = ["MULTI"], ["SET", key, value], ["HSET", "hash", "f", value], ["GET", key]
        return b"".join(map(to_request, [*requests, ["EXEC"]]))

    pipelines = [b"".join(transaction() for _ in range(16)) for _ in range(500)]
    replies = 16 * (b"+OK\r\n" + 3 * b"+QUEUED\r\n" + b"*3\r\n+OK\r\n:0\r\n$16\r\n%b\r\n" % value)
    server("HSET", "hash", "f", value)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.client()) for _ in range(50)]
        turns, before = transactions // (16 * len(clients)), server.cpu_seconds()
        for _ in range(turns):
            for client in clients:
                client.write(keys.choice(pipelines))
            assert all(client.stream.read(len(replies)) == replies for client in clients)
        return turns * 16 * len(clients) / (server.cpu_seconds() - before)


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
        if run.wants(name := "MULTI/EXEC of 3, pipeline 16"):
            samples = run.alternate(servers, partial(transaction_speed, run.size(160_000, 48_000)))
            yield Row(name, "transactions / CPU s", samples, at_least(1.0))
