"""The worst PING while keys expire, while the keyspace grows, and during a BGSAVE under writes.

One process sends a batch of writes, times a PING on another connection, and then reads the batch's
replies, so nothing competes with the clock for the client's core. A save shares the server's core.
"""

import gc
import random
import time
from functools import partial

from benches.groups.eviction import fill_with_one_deadline
from benches.harness import SERVERS, Row, Server, at_most
from tests.support.wire import info_fields, to_request

ON_REQUEST = True
BATCH = 100
SET = to_request(["SET", "key:00000000", "x" * 16]).replace(b"00000000", b"%08d")
ACKNOWLEDGED = b"+OK\r\n"


def worst_ping(server, batches):
    """In milliseconds. Each batch is the numbers of the keys to write."""
    worst = 0
    with server.client() as writer, server.client() as pinger:
        gc.collect()
        for numbers in batches:
            writer.write(b"".join([SET % number for number in numbers]))
            started = time.perf_counter()
            pinger("PING")
            worst = max(worst, time.perf_counter() - started)
            expected = ACKNOWLEDGED * len(numbers)
            assert writer.stream.read(len(expected)) == expected
    return 1000 * worst


def during_expiry(keys, kind):
    def until_empty():
        while client("DBSIZE"):
            yield from [()] * 20
        end = time.monotonic() + 1.5  # Memory goes back to the system after the keys have gone.
        while time.monotonic() < end:
            yield ()

    with Server(kind) as server, server.client() as client:
        time.sleep(fill_with_one_deadline(server, keys) - 0.1 - time.time())
        return worst_ping(server, until_empty())


def during_growth(keys, kind):
    with Server(kind) as server:
        return worst_ping(server, (range(n, n + BATCH) for n in range(0, keys, BATCH)))


def during_save(keys, kind):
    def until_saved():
        rng = random.Random(1)
        client.send("BGSAVE")
        yield ()
        assert client.read() == "Background saving started"
        while info_fields(client, "persistence")["rdb_bgsave_in_progress"] == "1":
            yield from (rng.choices(range(keys), k=BATCH) for _ in range(20))

    with Server(kind) as server, server.client() as client:
        server.fill(["SET", "key:%08d", "x" * 16], keys)
        return worst_ping(server, until_saved())


def at_a_write_to_one_value(members, kind):
    """The first write to a value that a save shares is the one that copies."""
    with Server(kind) as server, server.client() as writer, server.client() as pinger:
        server.fill(["ZADD", "large", "%08d", "member:%08d"], members)
        numbers = random.Random(1).sample(range(members), 20)
        worst = 0
        for request in [["BGSAVE"], *(["ZADD", "large", n, f"new:{n}"] for n in numbers)]:
            writer.send(*request)
            started = time.perf_counter()
            pinger("PING")
            worst = max(worst, time.perf_counter() - started)
            assert writer.read() in (1, "Background saving started")
        assert info_fields(writer, "persistence")["rdb_bgsave_in_progress"] == "1"
        return 1000 * worst


def measure(run):
    for name, case, keys in [
        ("{:,} keys expire at one instant", during_expiry, 500_000),
        ("Growth to {:,} keys", during_growth, 2_000_000),
        ("BGSAVE of {:,} keys under writes", during_save, 1_000_000),
        ("ZADD to {:,} members as a BGSAVE starts", at_a_write_to_one_value, 4_000_000),
    ]:
        keys = run.size(keys, keys // 5)
        if run.wants(name := name.format(keys)):
            samples = run.alternate(SERVERS, partial(case, keys), rounds=3)
            yield Row(name, "ms", samples, at_most(1), lower_is_better=True)
