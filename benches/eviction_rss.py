"""Resident memory under `maxmemory`, and after a mass expiry, beside Redis.

Run `python -m benches.eviction_rss` at the root of the repository, on Linux.
"""

import tempfile
import time
from itertools import count
from pathlib import Path

from tests.support.servers import ServerProcess
from tests.support.wire import OK

LIMIT = 24 << 20
BATCH_BYTES = 100_000
EXPIRING_KEYS = 500_000


def resident(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) << 10


def used(client):
    return int(client("INFO", "memory").partition(b"used_memory:")[2].split()[0])


def churn(server, client, policy, sizes):
    """Write three times the limit in values of each size, and note the worst on the way."""
    client("CONFIG", "SET", "maxmemory", LIMIT, "maxmemory-policy", policy)
    before, numbers, most_used, most_grown = resident(server), count(), 0, 0
    for size in sizes:
        value = b"x" * size
        for _ in range(3 * LIMIT // BATCH_BYTES):
            batch = [["SET", f"key:{next(numbers)}", value] for _ in range(BATCH_BYTES // size)]
            assert set(client.pipeline(batch)) == {OK}
            most_used = max(most_used, used(client))
            most_grown = max(most_grown, resident(server) - before)
    return f"used {most_used / LIMIT:.2f}, RSS growth {most_grown / LIMIT:.2f} times the limit"


def expire(server, client):
    before, deadline = resident(server), time.time() + 30
    for start in range(0, EXPIRING_KEYS, 1000):
        keys = (f"key:{number}" for number in range(start, start + 1000))
        client.pipeline(["SET", key, b"x" * 100, "PXAT", int(deadline * 1000)] for key in keys)
    assert client("DBSIZE") == EXPIRING_KEYS, "the keys were not all written before they expired"
    full = resident(server) - before
    time.sleep(deadline + 15 - time.time())
    kept = (resident(server) - before) / full
    return f"15 s later {client('DBSIZE')} keys and {kept:.0%} of {full >> 20} MB of RSS are left"


CASES = {
    "allkeys-lru, 700 bytes": (churn, "allkeys-lru", [700]),
    "allkeys-lru, 700 then 5,000": (churn, "allkeys-lru", [700, 5000]),
    "allkeys-lfu, 700 then 5,000": (churn, "allkeys-lfu", [700, 5000]),
    "allkeys-random, 700 then 5,000": (churn, "allkeys-random", [700, 5000]),
    "mass expiry": (expire,),
}


def main():
    for name, (measure, *arguments) in CASES.items():
        for kind in ("russet", "redis"):
            with (
                tempfile.TemporaryDirectory() as directory,
                ServerProcess(kind, Path(directory, "data")) as server,
                server.client() as client,
            ):
                print(f"{name:32}{kind:8}{measure(server, client, *arguments)}", flush=True)


if __name__ == "__main__":
    main()
