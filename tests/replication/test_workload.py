"""After any writes, a replica holds what its master holds."""

import itertools
import threading

import pytest

from tests.differential.rounds import draw_round
from tests.persistence.contents import contents, fill
from tests.replication.nodes import PAIRS
from tests.support.waiting import eventually
from tests.support.wire import Error

FAMILIES = [
    *("strings", "bitmaps", "hashes", "lists", "sets", "sorted_sets", "geo", "hyperloglogs"),
    *("streams", "keys", "sort"),
]
CLOCK_AND_CHANCE = (
    "redis.call('SET', KEYS[1], table.concat(redis.call('TIME'), '.'), 'EX', 1000) "
    "return redis.call('RPUSH', 'drawn', redis.call('SPOP', 'pool'), tostring(math.random()))"
)
LIBRARY = (
    f"#!lua name=timely\nredis.register_function('stamp', function(KEYS) {CLOCK_AND_CHANCE} end)"
)


def irreproducible_writes(number):
    """Each would come out differently if a replica ran it again."""
    lines = [
        f"SELECT {number % 3}",
        f"SADD pool {' '.join(f'{number}.{member}' for member in range(9))}",
        *("SPOP pool", "SPOP pool 2", f"SET timed:{number} v EX 1000", "SETEX brief 1000 v"),
        *("GETEX brief PX 2000000", "EXPIRE pool 3000", f"SET fleeting:{number} v PX 1"),
        *("INCRBYFLOAT float 0.1", "HINCRBYFLOAT hash float 1e-3", "ZINCRBY ranks 0.1 member"),
        *(f"HSET hash {number} v", f"HEXPIRE hash 1000 FIELDS 2 {number} float"),
        *("HINCRBYFLOAT hash float 0.7", "HSETEX hash EX 500 FIELDS 1 set v"),
        *("HGETEX hash PX 900000 FIELDS 1 set", "HSETEX hash PX 1 FIELDS 1 fleeting v"),
        *["XADD events MAXLEN ~ 12 * field value"] * 4,
        *(f"XGROUP CREATE events group:{number % 2} 0", "XTRIM events MAXLEN ~ 10"),
        f"XREADGROUP GROUP group:{number % 2} reader COUNT 2 STREAMS events >",
        f"XREADGROUP GROUP group:{number % 2} other COUNT 1 NOACK STREAMS events >",
        f"XAUTOCLAIM events group:{number % 2} thief 0 0 COUNT 1",
        *("RPUSH queue a b c", "BLMOVE queue done LEFT RIGHT 0", "BLMPOP 0 1 queue RIGHT"),
        *("MULTI", "SPOP pool", "SELECT 5", "INCR crossed", f"SELECT {number % 3}", "EXEC"),
        "FCALL stamp 1 stamped",
    ]
    return [*map(str.split, lines), ["EVAL", CLOCK_AND_CHANCE, 1, "evaluated"]]


def assert_alike(master, replica):
    def are_alike():
        # Until its master has removed them, a replica hides what has expired in its own way.
        nonlocal seen
        replica.catch_up(master)
        seen = contents(master.client), contents(replica.client)
        return seen[0] == seen[1]

    seen = None
    try:
        eventually(are_alike, 10)
    except AssertionError:
        assert seen[0] == seen[1]
        raise


def run_round(master, seed):
    requests = [exchange.request for exchange in draw_round(seed, FAMILIES).exchanges]
    with master.server.client() as client:
        client.pipeline([["FLUSHALL"], *requests])


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_a_replica_that_joins_under_writes_ends_up_equal(start, first, second):
    master = start(first, stream_node_max_entries=5)
    fill(master.client, bloom=first == second)
    master("FUNCTION", "LOAD", LIBRARY)
    master.configure(rdb_key_save_delay=2000)
    enough, failures = threading.Event(), []

    def write():
        with master.server.client() as client:
            for number in itertools.takewhile(lambda _: not enough.wait(0.01), range(100_000)):
                replies = client.pipeline(irreproducible_writes(number))
                failures.extend(r.text for r in replies if isinstance(r, Error))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        replica = start(second, master=master, stream_node_max_entries=5)
        for _ in range(3):
            replica.catch_up(master)
    finally:
        enough.set()
        writer.join()
    master.client.pipeline(irreproducible_writes(0))
    with master.server.client() as blocked:
        blocked.send("BLMOVE", "awaited", "served", "LEFT", "LEFT", 0)
        eventually(lambda: master["blocked_clients"])
        master("RPUSH", "awaited", 1, 2)
        assert blocked.read() == b"1"
    assert all(failure.startswith("BUSYGROUP") for failure in failures)
    assert_alike(master, replica)

    master.client.pipeline(["SET", f"filler:{number}", bytes(50_000)] for number in range(60))
    replica.catch_up(master)
    master.configure(maxmemory_policy="allkeys-random", maxmemory=master["used_memory"] - 1_000_000)
    eventually(lambda: master["evicted_keys"])
    master.configure(maxmemory=0)
    assert_alike(master, replica)

    if first != "valkey":  # It lacks some of the commands.
        for seed in range(3):
            run_round(master, seed)
            assert_alike(master, replica)
    assert master.syncs == (1, 0)
    assert replica["unexpected_error_replies"] == 0
