"""Real processes, russet alone and mixed with Redis."""

import threading

import pytest
import redis

from tests.support.clusters import (
    ask,
    form_cluster,
    move_slot,
    node_id,
    start_node,
    view,
    wait_for_agreement,
    wait_for_sync,
)
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields

TIMEOUT = 60_000


def is_master(server):
    return ask(server, "ROLE")[0] == b"master"


def set_timeout(servers, milliseconds):
    for server in servers:
        assert ask(server, "CONFIG", "SET", "cluster-node-timeout", milliseconds) == OK


def fail_over(master, replica, everyone):
    """Kill a master, see its replica take over with its data, and see it return as a replica."""
    others = [server for server in everyone if server is not master]
    wait_for_sync(replica, master)
    size = ask(master, "DBSIZE")
    master.kill()
    set_timeout(others, 1500)
    eventually(lambda: is_master(replica), 90)
    set_timeout(others, TIMEOUT)
    assert ask(replica, "DBSIZE") == size > 0
    master.start()
    wait_for_sync(master, replica)
    assert ask(master, "DBSIZE") == size


def test_mixed_cluster_moves_slots_and_fails_over_both_ways(start_server):
    masters = [start_node(start_server, kind) for kind in ("russet", "redis", "russet")]
    replicas = [start_node(start_server, kind) for kind in ("redis", "russet", "redis")]
    everyone = masters + replicas
    form_cluster(masters, replicas)
    with redis.RedisCluster("127.0.0.1", masters[0].port) as client:
        keys = [f"{{{tag}}}{number}" for tag in "abg" for number in range(30)]
        for key in keys:
            client.hset(key, "name", key)
        client.expire("{b}0", 1000)
        client.hexpire("{g}0", 1000, "name")

        move_slot(client.keyslot("b"), masters[0], masters[1])
        move_slot(client.keyslot("g"), masters[1], masters[0])
        wait_for_agreement(everyone)
        assert [ask(master, "DBSIZE") for master in masters] == [30, 30, 30]
        assert [client.hget(key, "name").decode() for key in keys] == keys
        assert client.ttl("{b}0") > 0
        assert client.httl("{g}0", "name")[0] > 0

    listeners = [server.client() for server in everyone]
    for listener in listeners:
        listener("SUBSCRIBE", "news")
    for publisher in masters[:2]:
        ask(publisher, "PUBLISH", "news", publisher.kind)
        for listener in listeners:
            assert listener.read() == [b"message", b"news", publisher.kind.encode()]
    for listener in listeners:
        listener.close()

    fail_over(masters[0], replicas[0], everyone)
    fail_over(masters[1], replicas[1], everyone)
    wait_for_agreement(everyone)
    for former, acting in zip(masters[:2], replicas[:2], strict=True):
        assert ask(former, "CLUSTER", "FAILOVER") == OK
        eventually(lambda former=former: is_master(former))
        wait_for_sync(acting, former)
    wait_for_agreement(everyone)


def test_manual_failover_under_writes_loses_nothing(start_server):
    master, replica = start_node(start_server), start_node(start_server)
    form_cluster([master], [replica])
    acknowledged, blocked = [0], master.client()
    blocked.send("BLPOP", "{b}list", 0)

    def count():
        with master.client() as client:
            while not isinstance(reply := client("INCR", "counter"), Error):
                acknowledged[0] = reply
        acknowledged.append(reply)

    writer = threading.Thread(target=count, daemon=True)
    writer.start()
    eventually(lambda: acknowledged[0] > 100)
    assert ask(replica, "CLUSTER", "FAILOVER") == OK
    writer.join(60)
    assert acknowledged[1] == Error(f"MOVED 6680 127.0.0.1:{replica.port}")
    assert ask(replica, "GET", "counter") == b"%d" % acknowledged[0]
    with blocked:
        assert blocked.read() == Error(f"MOVED 3300 127.0.0.1:{replica.port}")
    wait_for_sync(master, replica)
    with replica.client() as client:
        assert info_fields(client, "stats")["sync_full"] == "0"
    assert ask(master, "CLUSTER", "COUNTKEYSINSLOT", 6680) == 1


@pytest.mark.parametrize(("before", "after"), [("redis", "russet"), ("russet", "redis")])
def test_node_restarts_as_the_other_kind_from_the_same_files(start_server, before, after):
    node, peer = start_node(start_server, before, appendonly="yes"), start_node(start_server)
    form_cluster([node, peer])
    identity = node_id(node)
    assert ask(node, "SET", "b", "kept") == OK
    node.stop()
    node.kind = after
    node.start()
    wait_for_agreement([node, peer])
    assert node_id(node) == identity
    assert set(view(peer)) == {identity, node_id(peer)}
    assert ask(node, "GET", "b") == b"kept"
    assert ask(node, "CLUSTER", "GETKEYSINSLOT", 3300, 9) == [b"b"]
