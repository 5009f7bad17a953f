"""The cost of a command and of a key as the keyspace grows."""

from functools import partial

from benches.harness import Row, running, speed_under_load

# The keys that redis-benchmark asks for.
SET = ["SET", "key:%012d", "0123456789abcdef"]


def nanoseconds(command, requests, keys, server):
    return 1e9 / speed_under_load(server, ["-t", command], requests, keys=keys)


def measure(run):
    requests, filled = run.size(320_000, 96_000), 0
    with running() as servers:
        empty = {kind: server.resident_bytes() for kind, server in servers.items()}
        for keys in run.size([100_000, 1_000_000, 10_000_000], [100_000, 1_000_000]):
            if not any(run.wants(f"{row}, {keys:,} keys") for row in ("Memory", "GET", "SET")):
                continue
            for server in servers.values():
                server.fill(SET, keys, start=filled)
            filled = keys
            for command in ("GET", "SET"):
                samples = run.alternate(servers, partial(nanoseconds, command, requests, keys))
                yield Row(f"{command}, {keys:,} keys", "CPU ns", samples, lower_is_better=True)
            sizes = {
                kind: [(s.resident_bytes() - empty[kind]) / keys] for kind, s in servers.items()
            }
            yield Row(f"Memory, {keys:,} keys", "bytes a key", sizes, lower_is_better=True)
