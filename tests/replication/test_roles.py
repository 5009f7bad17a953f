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
