"""Idempotency records and released entries pass between russet and Redis, in either direction."""

import pytest

from tests.differential.families.streams import as_stored
from tests.persistence.opened import Opened, finish_jobs
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields, to_request

REPEATS = [
    ["XADD", "s", "IDMP", "p", "one", "*", "n", 1],
    ["XADD", "s", "IDMPAUTO", "q", "*", "n", 2, "long", "x" * 2000],
    ["XADD", "s", "IDMPAUTO", "q", "*", "", ""],
]
BOTH_WAYS = pytest.mark.parametrize(("first", "second"), [("russet", "redis"), ("redis", "russet")])


def fill(client):
    """Give the IDs that the repeats must get."""
    client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM")
    client("XCFGSET", "s", "IDMP-DURATION", 5000)
    ids = client.pipeline(REPEATS)
    client("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">")
    client("XNACK", "s", "g", "FATAL", "IDS", 1, ids[2])
    client("XNACK", "s", "g", "SILENT", "IDS", 1, ids[0])
    assert client.pipeline(REPEATS) == ids
    return ids


def stored(client):
    reply = client("XINFO", "STREAM", "s", "FULL")
    return reply if isinstance(reply, Error) else as_stored(reply, None)


def assert_goes_on(client, ids):
    assert client.pipeline(REPEATS) == ids
    [[_, claimed]] = client("XREADGROUP", "GROUP", "g", "d", "CLAIM", 10**6, "STREAMS", "s", ">")
    assert [(entry[0], entry[3]) for entry in claimed] == [(ids[2], 2**63 - 1), (ids[0], 0)]


@BOTH_WAYS
@pytest.mark.parametrize("form", ["snapshot", "log", "commands"])
def test_files_keep_them(start_server, tmp_path, first, second, form):
    settings = {"appendonly": "no" if form == "snapshot" else "yes", "aof_use_rdb_preamble": "no"}
    with start_server(first, directory=tmp_path, **settings).client() as client:
        ids, expected = fill(client), stored(client)
        if form != "log":
            client("SAVE" if form == "snapshot" else "BGREWRITEAOF")
            finish_jobs(client)
        client.send("SHUTDOWN", "NOSAVE")
        with pytest.raises((EOFError, ConnectionError)):
            client.read()
    with start_server(second, directory=tmp_path, **settings).client() as client:
        if (first, form) == ("redis", "commands"):
            expected[b"iids-duplicates"] = 0  # Redis's rewrite leaves that count out.
        assert stored(client) == expected
        assert_goes_on(client, ids)


@BOTH_WAYS
def test_a_replica_and_a_payload_keep_them(start_server, first, second):
    master = start_server(first, repl_diskless_sync_delay=0)
    replica = start_server(second, replicaof=("127.0.0.1", master.port))
    with master.client() as source, replica.client() as target:
        eventually(lambda: info_fields(target, "replication")["master_link_status"] == "up")
        ids = fill(source)
        eventually(lambda: stored(target) == stored(source))
        assert target("REPLICAOF", "NO", "ONE") == OK
        assert_goes_on(target, ids)
        assert target("RESTORE", "s", 0, source("DUMP", "s"), "REPLACE") == OK
        assert stored(target) == stored(source)
        assert_goes_on(target, ids)


def test_redis_keeps_both_entries_of_a_request_id_that_was_used_again(
    start_server, tmp_path, clock
):
    with Opened(tmp_path, clock, appendonly="yes") as client:
        for _ in range(2):
            client(*REPEATS[0])
            clock.advance(100)
    with start_server("redis", directory=tmp_path, appendonly="yes").client() as redis:
        assert redis("XLEN", "s") == 2


def test_in_a_log_from_redis_the_id_says_whether_a_request_was_a_repeat(tmp_path):
    """The records do not, since they have all expired by now."""
    ids = ["1-0", "*", "200000-0", "*"]
    requests = [["XADD", "s", "IDMP", "p", "one", id_, "n", 1] for id_ in ids]
    (tmp_path / "appendonly.aof").write_bytes(b"".join(map(to_request, requests)))
    with Opened(tmp_path, appendonly="yes") as client:
        assert [entry[0] for entry in client("XRANGE", "s", "-", "+")] == [b"1-0", b"200000-0"]
        assert stored(client)[b"iids-duplicates"] == 2
