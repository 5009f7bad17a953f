"""A replica, under a master that the test plays."""

import logging

import pytest
import redis

from tests.replication.scripted import EMPTY_SNAPSHOT, STREAM_ID, stream_of
from tests.support.waiting import eventually
from tests.support.wire import to_request

GETACK = "REPLCONF GETACK *"
FULL_SYNC = f"+FULLRESYNC {'b' * 40} 7\r\n".encode()
ONE_KEY = b"REDIS0011\xfe\x00\x00\x03new\x011\xff" + bytes(8)
MARK = b"m" * 40


@pytest.fixture
def follow(master, open_store):
    """Gives the client of a store that has run some commands from the master."""

    def follow(*lines, path=(), **settings):
        _, client = open_store(*path, master=master, **settings)
        assert master.accept() == ["?", "-1"]
        master.sync()
        master.link.write(stream := stream_of(*lines, GETACK))
        master.wait_for_offset(len(stream))
        return client

    return follow


def offset_of(client):
    return client.info("replication")["slave_repl_offset"]


def test_a_link_may_drop_at_any_byte(master, follow):
    client = follow("SELECT 0")
    start, unit = offset_of(client), stream_of("MULTI", "INCR a", "INCR b", "EXEC")
    for cut in range(1, len(unit), 7):
        master.link.write(unit[:cut])
        assert master.accept() == [STREAM_ID, str(start + 1)]
        assert client.mget("a", "b") == [None, None]
        master.link.write(b"+CONTINUE\r\n")
    for byte in unit:
        master.link.write(bytes([byte]))
    eventually(lambda: offset_of(client) == start + len(unit))
    assert client.mget("a", "b") == [b"1", b"1"]


def test_a_value_may_look_like_the_stream_and_be_larger_than_any_read(master, follow):
    client = follow(proto_max_bulk_len="1mb")
    value = stream_of("EXEC", "MULTI", "FLUSHALL") * 40_000
    master.link.write(stream_of("MULTI") + to_request(["RPUSH", "k", value]) + stream_of("EXEC"))
    assert eventually(lambda: client.lindex("k", 0)) == value


@pytest.mark.parametrize("load", ["disabled", "swapdb"])
def test_a_broken_full_sync_leaves_the_old_data(master, follow, tmp_path, load):
    client = follow("SET old 1", path=[tmp_path], repl_diskless_load=load)
    resumption = master.accept()
    for broken in (
        b"",
        b"-ERR no\r\n",
        b"$%d\r\n%b" % (len(ONE_KEY), ONE_KEY[:-1]),
        b"$EOF:%b\r\n%b%b" % (MARK, ONE_KEY, MARK[:-1]),
        b"$%d\r\n%b" % (len(ONE_KEY), ONE_KEY[:-1] + b"x"),
    ):
        master.link.write(FULL_SYNC + broken)
        assert master.accept() == resumption
        assert client.keys() == [b"old"]
    master.link.write(FULL_SYNC + b"$EOF:%b\r\n%b%b" % (MARK, ONE_KEY, MARK))
    master.wait_for_offset(7)
    assert client.keys() == [b"new"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["GRAPH.DELETE k"], "GRAPH.DELETE"),
        (["MULTI", "SET half 1", "GRAPH.DELETE k", "EXEC"], "GRAPH.DELETE"),
        (["MULTI", "SET k 1 NOVEL", "EXEC"], "syntax error"),
        (["SELECT 99"], "DB index"),
    ],
)
def test_a_command_that_cannot_be_run_ends_the_link_aloud(master, follow, caplog, lines, cause):
    client = follow("SET old 1")
    offset = offset_of(client)
    master.link.write(stream_of(*lines, "SET after 1", GETACK))
    info = eventually(lambda: "master_link_error" in (info := client.info()) and info)
    assert cause in info["master_link_error"]
    assert (info["master_link_status"], info["slave_repl_offset"]) == ("down", offset)
    assert info["unexpected_error_replies"] == 1
    assert info["master_replid"] != STREAM_ID
    assert [cause in r.message for r in caplog.records if r.levelno == logging.ERROR] == [True]
    assert client.keys() == [b"old"]


def test_a_full_sync_closes_the_gap(master, follow):
    client = follow()
    master.link.write(stream_of("NOVEL"))
    eventually(lambda: client.info()["unexpected_error_replies"])
    assert master.accept() == ["?", "-1"]
    master.sync(ONE_KEY, 50)
    master.wait_for_offset(50)
    assert client.keys() == [b"new"]
    assert "master_link_error" not in client.info()


def test_a_writable_replica_outlives_a_clash_with_its_own_write(master, follow):
    client = follow(replica_read_only=False)
    start = offset_of(client)
    client.rpush("k", "own")
    assert offset_of(client) == start
    master.link.write(stream := stream_of("INCR k", "SET after 1", GETACK))
    master.wait_for_offset(start + len(stream))
    assert client.get("after") == b"1"
    assert client.info()["unexpected_error_replies"] == 1


def test_expired_keys_are_hidden_until_the_master_removes_them(master, follow, clock):
    soon = int(clock() * 1000) + 10
    lines = (f"SET {key} 1 PXAT {soon}" for key in ("gone", "kept", "own"))
    client = follow(
        *lines, "HSET h f 1 g 2", f"HPEXPIREAT h {soon} FIELDS 1 f", clock=clock, hz=500
    )
    clock.advance(1)
    assert (client.get("gone"), client.keys(), client.hget("h", "f")) == (None, [b"h"], None)
    assert client.dbsize() == 4
    master.link.write(stream_of("DEL gone", "HPERSIST h FIELDS 1 f", "INCR kept", "PERSIST kept"))
    assert eventually(lambda: client.get("kept")) == b"2"
    assert (client.dbsize(), client.hget("h", "f")) == (3, b"1")
    client.replicaof("NO", "ONE")
    eventually(lambda: client.dbsize() == 2)


def test_a_replica_refuses_writes_and_leaves_eviction_to_its_master(follow):
    client = follow("SET k 1", maxmemory=1, maxmemory_policy="allkeys-lru")
    for write in (
        lambda: client.set("k", 2),
        lambda: client.eval("return redis.call('SET', 'k', 2)", 0),
        lambda: client.pipeline().incr("k").execute(),
    ):
        with pytest.raises(redis.ResponseError, match="read only replica"):
            write()
    assert client.eval("return redis.call('GET', 'k')", 0) == b"1"
    client.config_set("replica-ignore-maxmemory", "no")
    eventually(lambda: client.get("k") is None)


def test_stale_data_can_be_refused(master, follow):
    client = follow("SET k 1", replica_serve_stale_data=False)
    assert client.get("k") == b"1"
    master.accept()
    with pytest.raises(redis.ResponseError, match="Link with MASTER is down"):
        client.get("k")
    assert client.role()[3:] == [b"handshake", -1]
    assert client.info()["master_link_down_since_seconds"] >= 0
    master.link.write(b"+CONTINUE\r\n")
    eventually(lambda: client.role()[3] == b"connected")
    assert client.get("k") == b"1"


def test_a_silent_master_is_left(master, follow):
    client = follow()
    client.config_set("repl-timeout", 1)
    eventually(lambda: "silent" in client.info().get("master_link_error", ""))


def test_watchers_and_blocked_readers_see_the_stream(master, follow):
    client = follow()
    reader = client.connection_pool.get_connection()
    reader.send_command("XREAD", "BLOCK", 0, "STREAMS", "s", "$")
    with client.pipeline() as watcher:
        watcher.watch("s")
        master.link.write(stream_of("MULTI", "XADD s 1-1 a 1", "XADD s 2-1 b 2", "EXEC"))
        assert "2-1" in str(reader.read_response())
        watcher.multi()
        with pytest.raises(redis.WatchError):
            watcher.xlen("s").execute()


def test_nothing_arrives_after_a_promotion(master, follow):
    client = follow("SET old 1")
    master.accept()
    master.link.write(FULL_SYNC + b"$%d\r\n" % len(EMPTY_SNAPSHOT))
    eventually(lambda: client.info()["master_sync_in_progress"])
    client.replicaof("NO", "ONE")
    master.link.write(EMPTY_SNAPSHOT)
    assert client.incr("old") == 2
    assert client.info()["master_replid2"] == STREAM_ID


def test_a_writable_replica_removes_its_own_expired_keys_and_no_others(follow, clock):
    soon = int(clock() * 1000) + 10
    client = follow(f"SET masters 1 PXAT {soon}", clock=clock, replica_read_only=False, hz=100)
    client.set("brief", 1, px=10)
    client.set("extended", 1, px=10)
    client.expire("extended", 5)
    clock.advance(1)
    eventually(lambda: client.dbsize() == 2)
    assert client.keys() == [b"extended"]
    clock.advance(5)
    eventually(lambda: client.dbsize() == 1)
    assert client.info()["slave_expires_tracked_keys"] == 0


def test_a_paused_replica_stands_still(master, follow):
    client = follow()
    offset = offset_of(client)
    client.client_pause(60_000, all=False)
    master.link.write(stream_of("SET k 1"))
    master.wait_for_offset(offset)
    assert client.get("k") is None
    client.client_unpause()
    eventually(lambda: client.get("k"))
