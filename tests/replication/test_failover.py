import threading

from tests.support.waiting import eventually
from tests.support.wire import OK, Error


def test_no_acknowledged_write_is_lost(start_pair):
    old, new = start_pair()
    replies = []

    def write():
        with old.server.client() as client:
            while len(replies) < 1_000_000 and not (replies and isinstance(replies[-1], Error)):
                replies.append(client("INCR", "count"))

    writer = threading.Thread(target=write)
    writer.start()
    eventually(lambda: len(replies) > 50)
    assert old("FAILOVER", "TO", "127.0.0.1", new.port, "TIMEOUT", 30_000) == OK
    writer.join()
    assert replies[-1].text.startswith("READONLY")
    assert new("INCR", "count") == replies[-2] + 1
    old.catch_up(new)
    assert new.syncs == (0, 1)


def test_a_frozen_replica_is_not_counted_and_not_promoted_unless_by_force(start_pair):
    old, new = start_pair(appendonly="yes")
    target = ("TO", "127.0.0.1", new.port)
    old("INCR", "count")
    assert old("WAITAOF", 1, 1, 0) == [1, 1]
    assert old("FAILOVER", "TO", "127.0.0.1", 1).text.endswith("is not a replica.")
    assert "requires both" in old("FAILOVER", *target, "FORCE").text
    for refused in (["FAILOVER"], ["WAIT", 0, 0], ["WAITAOF", 0, 0, 0]):
        assert "replica" in new(*refused).text

    with new.frozen(), old.server.client() as writer:
        old("INCR", "count")
        assert (old("WAIT", 1, 50), old("WAITAOF", 0, 1, 50)[1]) == (0, 0)
        assert old("FAILOVER", "TIMEOUT", 50) == OK
        assert old("INCR", "count") == 3

        assert old("FAILOVER") == OK
        writer.send("INCR", "count")
        eventually(lambda: old["blocked_clients"])
        assert old["master_failover_state"] == "waiting-for-sync"
        assert "failing over" in old("REPLICAOF", "NO", "ONE").text
        assert old("FAILOVER", "ABORT") == OK
        assert writer.read() == 4

        assert old("FAILOVER", *target, "FORCE", "TIMEOUT", 1) == OK
        eventually(lambda: old["master_failover_state"] == "failover-in-progress")
    old.catch_up(new)
    assert (old["master_failover_state"], new["role"]) == ("no-failover", "master")
    assert old("GET", "count") == new("GET", "count")


def test_a_master_whose_target_refuses_stays_the_master(start_pair):
    old, new = start_pair("russet", "redis")
    new("ACL", "SETUSER", "default", "-psync")
    assert old("FAILOVER") == OK
    assert old("INCR", "count") == 1
    new.catch_up(old)
    assert new("GET", "count") == b"1"
    assert old.syncs == (1, 1)


def test_a_shutdown_waits_for_a_replica_that_lags(start_pair):
    master, replica = start_pair("russet", "redis", shutdown_timeout=100)
    with replica.frozen(), master.server.client() as operator:
        master("SETRANGE", "large", 0, bytes(30_000_000))
        operator.send("SHUTDOWN")
        eventually(lambda: master["blocked_clients"])
        assert master("SHUTDOWN", "ABORT") == OK
        assert operator.read() == Error("ERR Errors trying to SHUTDOWN. Check logs.")
        assert master("INCR", "count") == 1
        master.server.process.terminate()
        eventually(lambda: master["paused_reason"] == "during_shutdown")
        operator.send("INCR", "count")
    assert master.server.process.wait(60) == 0
    assert replica("GET", "count") == b"1"
