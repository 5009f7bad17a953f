"""CLUSTER SLOT-STATS and HOTKEYS on a node, against Redis where the figures are not times."""

import contextlib

import pytest

from russet._core import key_slot
from tests.features.test_hotkeys import paired, report, size
from tests.support.clusters import form_cluster, start_node
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields

SETTING = "cluster-slot-stats-enabled"
SLOT = key_slot(b"k")


@pytest.fixture(scope="module")
def lone_nodes(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        settings = {"cluster_enabled": "yes", "cluster_slot_stats_enabled": "yes"}
        servers = [
            stack.enter_context(ServerProcess(kind, tmp_path_factory.mktemp(kind), **settings))
            for kind in ("russet", "redis")
        ]
        for server in servers:
            form_cluster([server])
        yield servers


@pytest.fixture
def both(lone_nodes):
    with lone_nodes[0].client() as ours, lone_nodes[1].client() as theirs:
        for client in (ours, theirs):
            client.pipeline([["FLUSHALL"], ["CONFIG", "RESETSTAT"]])
        yield ours, theirs


@pytest.fixture
def node(both):
    return both[0]


def stats(client, slot=SLOT):
    [(_, fields)] = client("CLUSTER", "SLOT-STATS", "SLOTSRANGE", slot, slot)
    return {name.decode(): value for name, value in paired(fields).items()}


def traffic(client, slot=SLOT):
    found = stats(client, slot)
    return found["network-bytes-in"], found["network-bytes-out"]


def microseconds(client, command):
    counted = info_fields(client, "commandstats")[f"cmdstat_{command}"]
    return int(counted.split(",")[1].removeprefix("usec="))


def test_commands_and_messages_have_the_traffic_that_redis_counts(lone_nodes, both):
    for server, client in zip(lone_nodes, both, strict=True):
        with server.client() as subscriber, server.client() as waiter:
            subscriber("SSUBSCRIBE", "k")
            client("SPUBLISH", "k", "hello")
            waiter.send("BLPOP", "{k}list", 0)
            eventually(lambda c=client: info_fields(c, "clients")["blocked_clients"] == "1")
            client("RPUSH", "{k}list", "x")
            client("MSET", "k", 1, "{k}2", 2)
            client("ZUNION", 1, "{k}z")
            client("PING")
            client.write(b"GET k\r\n")
            client.read()
    ours, theirs = both
    assert list(stats(ours)) == list(stats(theirs))
    assert traffic(ours) == traffic(theirs)


def test_a_transaction_is_charged_once_and_in_full(node):
    requests = [["MULTI"], ["SET", "k", "v"], ["PING"], ["GET", "k"], ["EXEC"]]
    node.pipeline(requests)
    assert stats(node)["cpu-usec"] == microseconds(node, "exec")
    received = sum(size(*request) for request in requests) - size("PING")
    assert traffic(node) == (received, len(b"*3\r\n+OK\r\n+PONG\r\n$1\r\nv\r\n"))


def test_a_script_is_charged_only_if_it_keeps_to_one_slot(node):
    node("EVAL", "redis.call('get', KEYS[1]) redis.call('get', 'elsewhere')", 1, "k")
    assert (stats(node)["cpu-usec"], traffic(node)) == (0, (0, 0))
    node("CONFIG", "RESETSTAT")
    node("EVAL", "redis.call('get', KEYS[1])", 1, "k")
    assert stats(node)["cpu-usec"] == microseconds(node, "eval")


def test_memory_is_that_of_the_slots_keys(node):
    node.pipeline([["SET", "k", "v" * 1000], ["HSET", "{k}h", "f", "v"], ["SET", "other", 1]])
    usages = node.pipeline([["MEMORY", "USAGE", key] for key in ("k", "{k}h")])
    assert stats(node)["memory-bytes"] == sum(usages)
    node("DEL", "k", "{k}h")
    assert stats(node)["memory-bytes"] == 0


@pytest.mark.parametrize("metric", ["memory-bytes", "network-bytes-in", "NETWORK-BYTES-OUT"])
def test_slots_are_ordered_by_any_metric_as_in_redis(both, metric):
    orders = []
    for client in both:
        for key, length in (("a", 1000), ("b", 100_000), ("c", 10_000)):
            client.pipeline([["SET", key, "v" * length], ["GET", key]])
        for options in (["LIMIT", 5], ["ASC", "LIMIT", 2]):
            rows = client("CLUSTER", "SLOT-STATS", "ORDERBY", metric, *options)
            orders.append([slot for slot, _ in rows])
    assert orders[:2] == orders[2:]


def test_a_slot_that_leaves_and_returns_starts_from_nothing(node):
    node.pipeline([["GET", "k"], ["GET", "a"]])
    node.pipeline([["CLUSTER", "DELSLOTS", SLOT], ["CLUSTER", "ADDSLOTS", SLOT]])
    assert (traffic(node), traffic(node, key_slot(b"a"))) == ((0, 0), (size("GET", "a"), 5))
    eventually(lambda: node("GET", "k") is None)


def test_hot_keys_can_be_confined_to_slots(both):
    start, found = ("HOTKEYS", "START", "METRICS", 1, "NET"), []
    for client in both:
        mistakes = (["SLOTS", 2, 1], ["SLOTS", 2, 1, 1], ["SLOTS", 1, -1], ["SLOTS", 1, 1] * 2)
        refusals = client.pipeline([*start, *words] for words in mistakes)
        client(*start, "SLOTS", 4, SLOT, 2, 0, 1)
        client.pipeline([["GET", "k"], ["GET", "a"], ["HOTKEYS", "STOP"]])
        timeless = {n: v for n, v in report(client).items() if not n.endswith(("-us", "-ms"))}
        found.append((refusals, timeless))
    assert found[0] == found[1]


def test_writes_count_once_more_for_each_replica(start_server):
    master, replica = (start_node(start_server, cluster_slot_stats_enabled="net") for _ in "12")
    form_cluster([master], [replica])
    with master.client() as source, replica.client() as copy:
        source("SET", "k", "v")
        assert traffic(source) == (size("SET", "k", "v"), 5 + size("SET", "k", "v"))
        eventually(lambda: traffic(copy) == (size("SET", "k", "v"), 0))
        assert list(stats(source)) == ["key-count", "network-bytes-in", "network-bytes-out"]
        assert isinstance(source("CLUSTER", "SLOT-STATS", "ORDERBY", "cpu-usec"), Error)
        assert source("CONFIG", "SET", SETTING, "cpu") == OK
        assert list(stats(source)) == ["key-count", "cpu-usec"]


def test_the_setting_is_read_and_shown_as_in_redis(client, reference):
    values = ("net CPU", "cpu no", "mem", "yes", "disk", "", "no")
    requests = [each for v in values for each in (["SET", SETTING, v], ["GET", SETTING])]
    ours, theirs = (c.pipeline(["CONFIG", *each] for each in requests) for c in (client, reference))
    assert ours == theirs
