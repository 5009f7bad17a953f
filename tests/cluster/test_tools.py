"""Redis's own tools and redis-py, on a cluster of russet."""

import asyncio
import subprocess
import threading
from collections import Counter

import redis
import redis.asyncio

from russet import key_slot
from tests.support.clusters import (
    address,
    ask,
    cluster_info,
    node_id,
    redis_cli,
    start_node,
    view,
    wait_for_agreement,
)
from tests.support.servers import peer_program
from tests.support.waiting import eventually
from tests.support.wire import OK

MOVED = 40
# Two keys for each of the slots that will move.
TAGS = list({key_slot(n): n for n in range(100_000) if key_slot(n) < MOVED}.values())
KEYS = [f"{{{tag}}}{part}" for tag in TAGS for part in "xy"]


class Appender(threading.Thread):
    """Appends ever greater numbers to lists, so that a lost or repeated write shows."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.port, self.written, self.is_wanted = port, Counter(), True

    def run(self):
        with redis.RedisCluster("127.0.0.1", self.port, socket_timeout=60) as client:
            while self.is_wanted:
                for key in KEYS:
                    client.rpush(key, self.written[key])
                    self.written[key] += 1

    def finish(self):
        assert self.is_alive()
        self.is_wanted = False
        self.join(60)


def cluster_cli(verb, server, *words):
    return redis_cli("--cluster", verb, address(server), *words, "--cluster-yes")


def reshard(servers, source, target, count):
    ends = ["--cluster-from", node_id(source), "--cluster-to", node_id(target)]
    cluster_cli("reshard", source, *ends, "--cluster-slots", count)
    wait_for_agreement(servers)


async def use_asynchronously(port):
    async with redis.asyncio.RedisCluster("127.0.0.1", port) as client:
        pipeline = client.pipeline()
        for key in "abg":
            pipeline.set(key, key)
        await pipeline.execute()
        return await client.mget_nonatomic(list("abg"))


def test_life_of_a_cluster_under_redis_cli(start_server):
    # A rebalance stops if a master that it has drained turns into a replica meanwhile.
    settings = {"cluster_node_timeout": 15_000, "cluster_allow_replica_migration": "no"}
    *servers, extra = (start_node(start_server, **settings) for _ in range(4))
    first, second, third = servers
    cluster_cli("create", first, address(second), address(third))
    wait_for_agreement(servers)
    assert "All 16384 slots covered" in cluster_cli("check", first)

    load = ["--cluster", "-p", str(first.port), "-t", "set,get", "-n", "600", "-c", "3", "-q"]
    subprocess.run([peer_program("redis-benchmark"), *load], check=True, timeout=60)
    assert all(ask(server, "DBSIZE") for server in servers)
    assert asyncio.run(use_asynchronously(first.port)) == [b"a", b"b", b"g"]
    assert [ask(server, "FLUSHALL") for server in servers] == [OK] * 3

    cluster_cli("add-node", extra, address(first))
    wait_for_agreement([*servers, extra])
    # redis-py knows only the nodes that own slots, and fails at an ASK that names another.
    reshard([*servers, extra], second, extra, 1)
    appender = Appender(first.port)
    appender.start()
    eventually(lambda: len(appender.written) == len(KEYS))
    reshard([*servers, extra], first, extra, MOVED)
    assert [ask(server, "DBSIZE") for server in (first, extra)] == [0, len(KEYS)]
    weights = [f"{node_id(extra)}=0"]
    cluster_cli("rebalance", first, "--cluster-weight", *weights, "--cluster-threshold", 0.01)
    wait_for_agreement([*servers, extra])
    appender.finish()
    cluster_cli("del-node", first, node_id(extra))
    eventually(lambda: [len(view(server)) for server in [*servers, extra]] == [3, 3, 3, 1])

    # A migration that stopped halfway, and a slot that nobody owns.
    slot = key_slot(KEYS[0])
    [source] = [each for each in servers if ask(each, "CLUSTER", "COUNTKEYSINSLOT", slot)]
    target = second if source is third else third
    ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(source))
    ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", node_id(target))
    assert ask(source, "MIGRATE", "127.0.0.1", target.port, KEYS[0], 0, 30_000) == OK
    cluster_cli("fix", first)
    wait_for_agreement(servers)
    for server in (third, first, second):
        eventually(lambda server=server: ask(server, "CLUSTER", "DELSLOTS", 16383) == OK)
    fix = [peer_program("redis-cli"), "--cluster", "fix", address(first)]
    subprocess.run(fix, input=b"yes\n", check=True, timeout=60)
    wait_for_agreement(servers)
    assert cluster_info(first)["cluster_slots_assigned"] == "16384"

    assert sum(ask(server, "DBSIZE") for server in servers) == len(KEYS)
    with redis.RedisCluster("127.0.0.1", first.port) as client:
        for key, count in appender.written.items():
            assert list(map(int, client.lrange(key, 0, -1))) == list(range(count))
