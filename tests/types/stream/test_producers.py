import pytest

from tests.persistence.opened import Opened
from tests.support.wire import OK, Error, info_fields

FIELDS = [b"f", b"v"]
COUNTS = ["pids-tracked", "iids-tracked", "iids-added", "iids-duplicates"]
PLAIN, WITH_PRODUCERS = 21, 26


def add(client, request, producer="p", key="s"):
    return client("XADD", key, "IDMP", producer, request, "*", *FIELDS)


def described(client, names=COUNTS, key="s"):
    reply = client("XINFO", "STREAM", key)
    return [reply[reply.index(name.encode()) + 1] for name in names]


def test_a_repeated_request_gives_the_first_id_and_disturbs_nobody(client, connect):
    first, watcher = add(client, 1), connect()
    watcher("WATCH", "s")
    assert add(client, 1) == first
    assert watcher.pipeline([["MULTI"], ["XLEN", "s"], ["EXEC"]])[-1] == [1]
    assert add(client, 1, "other") != first
    assert described(client) == [2, 2, 2, 1]


def test_a_record_lasts_exactly_its_duration(client, clock):
    first = add(client, 1)
    clock.advance(99.999)
    assert add(client, 1) == first
    clock.advance(0.001)
    assert described(client) == [0, 0, 1, 1]
    assert add(client, 1) != first


def test_only_the_latest_requests_of_a_producer_are_kept(client):
    client("CONFIG", "SET", "stream-idmp-maxsize", 2)
    ids = [add(client, request) for request in range(3)]
    client("CONFIG", "SET", "stream-idmp-maxsize", 9)
    assert [add(client, request) == ids[request] for request in (2, 1, 0)] == [True, True, False]


def test_only_a_change_of_retention_forgets_the_records(client):
    first = add(client, 1)
    assert client("XCFGSET", "s", "IDMP-DURATION", 100) == OK
    assert add(client, 1) == first
    assert client("XCFGSET", "s", "IDMP-DURATION", 7) == OK
    assert described(client, ["idmp-duration", *COUNTS]) == [7, 0, 0, 1, 1]


def test_records_count_in_memory_until_the_sweep_frees_them(engine, client, clock):
    client.pipeline([["XADD", "plain", "*", *FIELDS]] * 2000)
    client.pipeline([["XADD", "s", "IDMP", n % 700, n, "*", *FIELDS] for n in range(2000)])
    assert client("MEMORY", "USAGE", "s") > client("MEMORY", "USAGE", "plain") + 2000 * 32
    assert "subexpiry=0" in info_fields(client, "keyspace")["db0"]
    changes = info_fields(client, "persistence")["rdb_changes_since_last_save"]
    client("RENAME", "s", "moved")
    clock.advance(100)
    with engine.working():
        assert engine.keyspace.sweep_expired(60)
    assert client("MEMORY", "USAGE", "moved") == client("MEMORY", "USAGE", "plain")
    assert (
        int(info_fields(client, "persistence")["rdb_changes_since_last_save"]) == int(changes) + 1
    )


def test_a_stream_needs_a_newer_format_only_once_it_has_producers(client):
    client("XADD", "s", "*", *FIELDS)
    assert client("DUMP", "s")[0] == PLAIN
    first = add(client, 1)
    assert client("DUMP", "s")[0] == WITH_PRODUCERS
    client.pipeline([["COPY", "s", "copy"], ["RESTORE", "restored", 0, client("DUMP", "s")]])
    client("XCFGSET", "s", "IDMP-MAXSIZE", 1)
    assert add(client, 1, key="copy") == add(client, 1, key="restored") == first


def test_a_standard_retention_that_was_chosen_outlasts_other_settings(client):
    client("CONFIG", "SET", "stream-idmp-duration", 5)
    client.pipeline([["XADD", "s", "*", *FIELDS], ["XCFGSET", "s", "IDMP-DURATION", 100]])
    for _ in range(2):
        assert client("RESTORE", "s", 0, client("DUMP", "s"), "REPLACE") == OK
    assert described(client, ["idmp-duration"]) == [100]


@pytest.mark.parametrize("rewrite", [None, "yes", "no"])
def test_the_log_keeps_records_and_both_uses_of_a_request_id(tmp_path, clock, rewrite):
    with Opened(tmp_path, clock, appendonly="yes", stream_idmp_duration=5) as client:
        add(client, 1)
        clock.advance(5)
        second = add(client, 1)
        assert add(client, 1) == second
        if rewrite:
            client.pipeline([["CONFIG", "SET", "aof-use-rdb-preamble", rewrite], ["BGREWRITEAOF"]])
            client.finish_jobs()
    clock.advance(-3)
    with Opened(tmp_path, clock, appendonly="yes") as client:
        assert described(client, ["length", "idmp-duration", *COUNTS]) == [2, 5, 1, 1, 2, 1]
        assert add(client, 1) == second


def test_a_record_must_not_contradict_another(client):
    first, second = add(client, 1), add(client, 2)
    assert client("XIDMPRECORD", "s", "p", 1, first) == OK
    assert isinstance(client("XIDMPRECORD", "s", "p", 1, second), Error)
    assert client("XIDMPRECORD", "s", "p", 3, second) == OK
    assert add(client, 3) == second
