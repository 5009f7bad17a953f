import re

import pytest

from tests.replication.nodes import PAIRS
from tests.support.waiting import eventually
from tests.support.wire import OK


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_only_the_first_sync_is_full(start, first, second):
    old = start(first)
    old("SET", "before", 1)
    new = start(second, master=old)
    new.catch_up(old)
    assert new("GET", "before") == b"1"

    old("SELECT", 3)
    old("INCR", "count")
    assert old("WAIT", 1, 0) == 1
    assert new("CLIENT", "KILL", "TYPE", "master") == 1
    old("INCR", "count")
    new.catch_up(old)
    assert old("CLIENT", "KILL", "TYPE", "replica") == 1
    old("INCR", "count")
    new.catch_up(old)
    assert old.syncs == (1, 2)

    assert old("FAILOVER") == OK
    eventually(lambda: new["role"] == "master")
    new("SELECT", 3)
    assert new("INCR", "count") == 4
    old.catch_up(new)
    assert old("GET", "count") == b"4"
    assert new.syncs == (0, 1)

    new.configure(repl_ping_replica_period=3600)
    old.catch_up(new)
    assert old("REPLICAOF", "NO", "ONE") == OK
    assert old("INCR", "count") == 5
    new.follow(old)
    new.catch_up(old)
    assert new("GET", "count") == b"5"
    assert old.syncs == (1, 3)


@pytest.mark.parametrize(
    ("kind", "files"),
    [("redis", {"save": "3600 1"}), ("valkey", {"appendonly": "yes"})],
)
def test_a_clean_restart_costs_a_partial_resync_and_a_crash_loses_nothing(start, kind, files):
    master = start(kind)
    master("SELECT", 2)
    master("INCR", "count")
    replica = start(master=master, **files)
    for count, end in enumerate([replica.server.stop, replica.server.stop, replica.server.kill], 1):
        replica.catch_up(master)
        assert master.syncs == (1, count - 1)
        master("INCR", "count")
        replica.catch_up(master)
        end()
        master("INCR", "count")
        replica.restart()
    replica.catch_up(master)
    replica("SELECT", 2)
    assert replica("GET", "count") == b"7"


def test_an_empty_replica_keeps_its_place_at_a_shutdown_but_not_at_a_flush(start):
    master = start("redis")
    replica = start(master=master, save="3600 1")
    replica.catch_up(master)
    # Until Redis has reaped the child that sent the data, FLUSHALL makes it drop the replica.
    eventually(lambda: master["rdb_bgsave_in_progress"] == 0)
    master.client.pipeline([["SET", "key", 1], ["FLUSHALL"]])
    replica.catch_up(master)
    assert b"repl-id" not in (replica.server.directory / "dump.rdb").read_bytes()
    replica.client.send("SHUTDOWN")
    assert replica.server.process.wait(60) == 0
    replica.restart()
    replica.catch_up(master)
    assert master.syncs == (1, 1)


def test_a_chain_passes_the_stream_on_and_survives_the_loss_of_its_head(start):
    head = start("redis", repl_ping_replica_period=3600)
    middle = start(master=head, repl_diskless_sync="no")
    middle.catch_up(head)
    head("SELECT", 4)
    head("INCR", "count")
    middle.catch_up(head)
    tails = [start(kind, master=middle) for kind in ("russet", "valkey")]
    with tails[0].server.client() as subscriber:
        subscriber("SUBSCRIBE", "news")
        for tail in tails:
            tail.catch_up(head)
        head("INCR", "count")
        head("PUBLISH", "news", "hello")
        assert subscriber.read() == [b"message", b"news", b"hello"]
    for tail in tails:
        tail.catch_up(head)
        assert tail["slave_repl_offset"] == head["master_repl_offset"]

    head.server.kill()
    assert middle.client.pipeline([["REPLICAOF", "NO", "ONE"], ["SELECT", 4]]) == [OK, OK]
    middle("INCR", "count")
    tails[1].catch_up(middle)
    tails[0].catch_up(middle)
    tails[0].follow(tails[1])
    tails[0].catch_up(middle)
    for tail in tails:
        assert tail.client.pipeline([["SELECT", 4], ["GET", "count"]]) == [OK, b"3"]
    assert (middle.syncs, tails[1].syncs) == ((2, 2), (0, 1))


def test_a_master_that_has_diverged_gives_up_its_writes(start_pair):
    old, new = start_pair()
    new("REPLICAOF", "NO", "ONE")
    new("SET", "kept", 1)
    with old.server.client() as blocked:
        blocked.send("BLPOP", "queue", 0)
        eventually(lambda: old["blocked_clients"])
        demotion = [["MULTI"], ["SET", "lost", 1], ["SLAVEOF", "127.0.0.1", new.port], ["EXEC"]]
        assert old.client.pipeline(demotion)[-1] == [OK, OK]
        assert blocked.read().text.startswith("UNBLOCKED")
    old.catch_up(new)
    assert old("KEYS", "*") == [b"kept"]
    assert old("REPLICAOF", "127.0.0.1", new.port) == "OK Already connected to specified master"
    assert old("ROLE")[:4] == [b"slave", b"127.0.0.1", new.port, b"connected"]
    assert [replica[:2] for replica in new("ROLE")[2]] == [[b"127.0.0.1", b"%d" % old.port]]


def test_config_rewrite_keeps_the_role(start, tmp_path):
    master, path = start("redis"), tmp_path / "redis.conf"
    path.write_text(f"slaveof 127.0.0.1 {master.port}\n")
    replica = start("russet", path)
    replica.catch_up(master)
    assert replica.client.pipeline([["REPLICAOF", "NO", "ONE"], ["CONFIG", "REWRITE"]]) == [OK, OK]
    assert not re.search("(slave|replica)of", path.read_text())
    replica.follow(master)
    replica("CONFIG", "REWRITE")
    assert f"replicaof 127.0.0.1 {master.port}\n" in path.read_text()


def test_a_replica_counts_its_tries_and_its_time_without_a_master(start_pair):
    master, replica = start_pair()
    assert (replica["master_current_sync_attempts"], replica["total_disconnect_time_sec"]) == (1, 0)
    assert replica["master_link_up_since_seconds"] >= 0
    with master.frozen():
        assert replica("CLIENT", "KILL", "TYPE", "master") == 1
        eventually(lambda: replica["total_disconnect_time_sec"] >= 1)
        assert replica["master_link_up_since_seconds"] is None
    master("SET", "k", 1)
    replica.catch_up(master)
    assert replica["total_disconnect_time_sec"] >= 1
    assert replica["master_current_sync_attempts"] == replica["master_total_sync_attempts"] - 1
    link = replica("CLIENT", "LIST", "TYPE", "master").decode()
    assert re.search(r"read-events=[1-9]\d* avg-pipeline-len-sum=[1-9]", link)
