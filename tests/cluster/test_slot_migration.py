"""Atomic slot migration between processes, of russet and of Redis. `{b}` is in the slot 3300."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.clusters import (
    ask,
    cluster_info,
    form_cluster,
    is_ok,
    move_slot,
    node_id,
    start_node,
    wait_for_agreement,
    wait_for_sync,
)
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields
from tests.types.samples import KEY, sample_of

LIBRARY = "#!lua name=lib\nredis.register_function('one', function() return 1 end)"
TYPES = {path.parent.name for path in Path(__file__).parents[1].glob("types/*/sample.py")}
CORE_TYPES = TYPES & {"string", "list", "hash", "set", "zset", "stream", "array"}
PAIRS = [("russet", "russet"), ("russet", "redis"), ("redis", "russet")]


def start_import(target, first=3000, last=4000):
    return ask(target, "CLUSTER", "MIGRATION", "IMPORT", first, last)


def status(server, task):
    rows = ask(server, "CLUSTER", "MIGRATION", "STATUS", "ID", task)
    return dict(zip(rows[0][::2], rows[0][1::2], strict=True)) if rows else {b"state": None}


def wait_for_state(server, task, state):
    eventually(lambda: status(server, task)[b"state"] == state.encode(), 60)


def stored(server):
    """Hidden keys count."""
    with server.client() as client:
        counts = info_fields(client, "keyspace").get("db0", "keys=0")
    return int(counts.split(",")[0].removeprefix("keys="))


def digests(server, keys):
    """Redis digests every gap of an array, which takes hours, so arrays are read instead."""
    with server.client() as client:
        client("READONLY")
        return client.pipeline(
            ("ARSCAN", key, 0, 2**40) if b"array" in key else ("DEBUG", "DIGEST-VALUE", key)
            for key in keys
        )


def fill(server, count):
    with server.client() as client:
        assert set(client.pipeline(("SET", f"{{b}}{n}", n) for n in range(count))) == {OK}


def start_slow_import(source, target):
    """Some keys have arrived, and the rest take a long time."""
    fill(source, 100)
    ask(source, "CONFIG", "SET", "rdb-key-save-delay", 50_000)
    task = start_import(target)
    eventually(lambda: stored(target) > 2)
    ask(source, "CONFIG", "SET", "rdb-key-save-delay", 0)
    return task


def fill_with_types(client, names):
    for name, count in itertools.product(names, (5, 4000)):
        key = f"{{b}}{name}{count}"
        replies = client.pipeline(
            [key if word == KEY else word for word in words]
            for words in sample_of(name).fill(count)
        )
        assert not any(isinstance(reply, Error) for reply in replies)
        client("PEXPIREAT", key, 2**42)
    for key in ("{b}hash5", "{b}hash4000"):
        client("HPEXPIREAT", key, 2**42, "FIELDS", 1, client("HRANDFIELD", key))
    client("XADD", "{b}once", "IDMP", "producer", "message", "*", "field", 1)
    client("FUNCTION", "LOAD", LIBRARY)


def write_until(stop, owner, other):
    """Each round checks that it finds the last. Gives their number."""
    script = "redis.call('rpush', KEYS[1], 'x') return redis.call('llen', KEYS[1])"
    with owner.client() as here, other.client() as there:
        for count in range(1, 100_000):
            unit = [
                ("MULTI",),
                ("INCR", "{b}count"),
                ("EVAL", script, 1, "{b}pushed"),
                ("SADD", "{b}members", count),
                ("SREM", "{b}members", count - 1),
                ("SUNIONSTORE", "{b}copy", "{b}members"),
                ("ZUNIONSTORE", "{b}scores", 1, "{b}members"),
                ("SET", "{b}brief", 1, "PX", 1),
                ("EXEC",),
            ]
            while isinstance(reply := here.pipeline(unit)[-1], Error):
                assert reply.text.startswith(("MOVED", "EXECABORT")), reply
                here, there = there, here
            assert reply[:6] == [count, count, 1, int(count > 1), 1, 1]
            if stop.wait(0.005):
                break
    return count


@pytest.mark.parametrize(("giver", "taker"), PAIRS)
def test_every_type_moves_under_writes_and_reaches_the_replicas(start_server, giver, taker):
    kinds = (giver, taker, taker, giver)  # Each master has a replica of the other kind.
    nodes = [start_node(start_server, kind, appendonly="yes") for kind in kinds]
    source, target, source_copy, target_copy = nodes
    form_cluster(nodes[:2], nodes[2:])
    with source.client() as client, source.client() as blocked, ThreadPoolExecutor() as pool:
        fill_with_types(client, TYPES if giver == taker else CORE_TYPES)
        keys, stop = client("KEYS", "*"), threading.Event()
        before, pending = digests(source, keys), client("XPENDING", "{b}stream4000", "group")[0]
        assert all(isinstance(each, list) and each for each in before)
        client("SET", "{g}stays", 1)
        client("CONFIG", "SET", "rdb-key-save-delay", 20_000)
        blocked.send("BLPOP", "{b}empty", 0)
        writer = pool.submit(write_until, stop, source, target)
        try:
            task = start_import(target)
            for server in (target, source):
                wait_for_state(server, task, "completed")
        finally:
            stop.set()
        assert writer.result() == int(ask(target, "GET", "{b}count"))
        assert blocked.read() == Error(f"MOVED 3300 127.0.0.1:{target.port}")
    ask(target, "XADD", "{b}once", "IDMP", "producer", "message", "*", "field", 1)
    assert ask(target, "XLEN", "{b}once") == 1
    assert ask(target, "FCALL", "one", 0) == 1
    assert ask(target, "XPENDING", "{b}stream4000", "group")[0] == pending > 0
    assert ask(target, "PEXPIRETIME", "{b}list4000") == 2**42
    eventually(lambda: stored(source) == stored(source_copy) == 1)
    eventually(lambda: stored(target) == stored(target_copy) == len(keys) + 5)
    assert digests(target, keys) == digests(target_copy, keys) == before
    assert status(target, task)[b"last_error"] == b""
    for server in nodes:
        count = stored(server)
        server.kill()
        assert stored(server.start()) == count
        assert "Traceback" not in server.log()
    eventually(lambda: is_ok(target), 90)
    assert digests(target, keys) == before


@pytest.mark.parametrize(("giver", "taker"), PAIRS)
def test_either_side_is_killed_part_way(start_server, giver, taker):
    durable = {"appendonly": "yes", "cluster_node_timeout": 3000}
    source, target = (start_node(start_server, kind, **durable) for kind in (giver, taker))
    form_cluster([source, target])
    start_slow_import(source, target)
    target.kill()
    assert (stored(target.start()), stored(source)) == (0, 100)
    wait_for_agreement([source, target])
    task = start_slow_import(source, target)
    source.kill()
    eventually(lambda: stored(target) == 0)
    source.start()
    wait_for_state(target, task, "completed")
    eventually(lambda: (stored(source), stored(target)) == (0, 100))


@pytest.mark.parametrize(("master", "replica"), PAIRS)
def test_failover_of_the_destination_leaves_no_key(start_server, master, replica):
    source, target, copy = (start_node(start_server, kind) for kind in ("russet", master, replica))
    form_cluster([target, source], [copy])
    move_slot(3300, target, source)
    wait_for_agreement([source, target, copy])
    fill(source, 100)
    ask(source, "CONFIG", "SET", "rdb-key-save-delay", 50_000)
    start_import(target, 3300, 3300)
    eventually(lambda: stored(copy) > 2)
    assert ask(copy, "DBSIZE") == 0
    ask(copy, "CLUSTER", "FAILOVER")
    eventually(lambda: ask(target, "ROLE")[0] == b"slave")
    wait_for_sync(target, copy)
    eventually(lambda: (stored(source), stored(target), stored(copy)) == (100, 0, 0))


def test_promoted_replica_trims_what_its_master_had_not(start_server):
    source, target, copy = (
        start_node(start_server, kind) for kind in ("redis", "russet", "russet")
    )
    form_cluster([source, target], [copy])
    fill(source, 100)
    ask(source, "DEBUG", "ASM-TRIM-METHOD", "none")
    wait_for_state(source, start_import(target), "completed")
    wait_for_sync(copy, source)
    eventually(lambda: (stored(copy), ask(copy, "DBSIZE")) == (100, 0))
    source.kill()
    assert ask(copy, "CLUSTER", "FAILOVER", "TAKEOVER") == OK
    eventually(lambda: (stored(copy), stored(target)) == (0, 100))


def test_arriving_keys_are_hidden_and_go_when_the_import_is_cancelled(start_server):
    source, target = start_node(start_server), start_node(start_server)
    form_cluster([source, target])
    for interruption, reason in [
        (("CLUSTER", "MIGRATION", "CANCEL", "ALL"), b"user request"),
        (("CLIENT", "PAUSE", 1), b"client pause"),
        (("FLUSHDB",), b"flushdb"),
    ]:
        task = start_slow_import(source, target)
        looks = [("DBSIZE",), ("KEYS", "*"), ("SCAN", 0, "COUNT", 999), ("RANDOMKEY",)]
        looks += [("CLUSTER", "COUNTKEYSINSLOT", 3300), ("CLUSTER", "GETKEYSINSLOT", 3300, 9)]
        assert [ask(target, *words) for words in looks] == [0, [], [b"0", []], None, 0, []]
        for server, flags in ((source, b"gI"), (target, b"oI")):
            assert b" flags=%b " % flags in ask(server, "CLIENT", "LIST")
            assert cluster_info(server)["cluster_slot_migration_active_tasks"] == "1"
            assert "active atomic" in ask(server, "CLUSTER", "SETSLOT", 3300, "STABLE").text
        ask(target, *interruption)
        assert reason in status(target, task)[b"last_error"]
        wait_for_state(source, task, "failed")
        eventually(lambda: stored(target) == 0)
    task = start_slow_import(source, target)
    ask(source, "FLUSHALL")
    wait_for_state(target, task, "completed")
    assert stored(target) == 0


def test_write_that_a_script_keeps_from_replicas_moves_too(start_server):
    source, target = start_node(start_server), start_node(start_server)
    form_cluster([source, target])
    task = start_slow_import(source, target)
    script = "redis.set_repl(redis.REPL_NONE) redis.call('set', KEYS[1], 'local')"
    assert ask(source, "EVAL", script, 1, "{b}0") is None
    wait_for_state(target, task, "completed")
    assert ask(target, "GET", "{b}0") == b"local"


def test_replica_finishes_a_long_trim_before_it_goes_on(start_server):
    source, target, copy = (start_node(start_server, kind) for kind in ("redis", "redis", "russet"))
    form_cluster([source, target], [copy])
    ask(source, "DEBUG", "POPULATE", 30_000, "{b}")
    ask(copy, "CLUSTER", "RESET")  # What DEBUG makes reaches a replica only in a snapshot.
    ask(copy, "CLUSTER", "MEET", "127.0.0.1", source.port)
    eventually(lambda: ask(copy, "CLUSTER", "REPLICATE", node_id(source)) == OK)
    eventually(lambda: stored(copy) == 30_000)
    wait_for_state(source, start_import(target), "completed")
    ask(source, "SET", "{g}", 1)
    wait_for_sync(copy, source)
    assert stored(copy) == 1


def test_only_a_node_may_ask_for_slots(start_server, client):
    node = start_node(start_server)
    assert "internal clients" in ask(node, "CLUSTER", "SYNCSLOTS", "SYNC", "a" * 40, 0, 1).text
    script = "return redis.pcall('cluster', 'syncslots', 'sync')"
    assert "internal clients" in ask(node, "EVAL", script, 0).text
    assert ask(node, "EVAL", "return redis.call('ping')", 0) == "PONG"
    for guess in ("", "0" * 40):
        assert ask(node, "AUTH", "internal connection", guess).text.startswith("WRONGPASS")
    assert "non-cluster" in client("AUTH", "internal connection", "").text
