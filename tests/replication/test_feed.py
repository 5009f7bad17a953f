"""A master, under replicas that the test plays."""

import contextlib

import pytest
import redis

from tests.replication.scripted import ScriptedReplica, stream_of
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, rest_of


@pytest.fixture
def serve(open_store):
    """Gives the client of a store, and a function that connects to its port."""
    with contextlib.ExitStack() as links:

        def serve(*path, **settings):
            store, client = open_store(*path, repl_ping_replica_period=3600, **settings)
            port = int(store.serve().rpartition(":")[2])
            return client, lambda: links.enter_context(ScriptedReplica(port))

        yield serve


def replicas_of(client):
    return client.info()["connected_slaves"]


def test_a_replica_resumes_from_any_offset_in_the_backlog(serve):
    client, connect = serve(repl_backlog_size=100)
    stream_id, start, _ = connect().sync()
    client.set("a", "x" * 50)
    client.set("b", "y")
    stream = stream_of("SELECT 0", f"SET a {'x' * 50}", "SET b y")
    end = start + len(stream)
    for missing in (0, 1, 100):
        replica = connect()
        assert replica("REPLCONF", "capa", "psync2") == OK
        assert replica("PSYNC", stream_id, end - missing + 1) == f"CONTINUE {stream_id}"
        assert replica.stream.read(missing) == stream[len(stream) - missing :]
    for wanted in ((stream_id, end - 100), (stream_id, end + 2), ("b" * 40, end + 1)):
        assert connect()("PSYNC", *wanted) == f"FULLRESYNC {stream_id} {end}"
    info = client.info()
    assert [info[f"sync_{kind}"] for kind in ("full", "partial_ok", "partial_err")] == [4, 3, 3]


def test_what_is_for_the_log_and_what_is_for_replicas_stay_apart(serve, tmp_path, start_program):
    client, connect = serve(tmp_path, aof_timestamp_enabled=True)
    _, start, _ = (replica := connect()).sync()
    guest = "russet.Redis(sys.argv[1]).set('k', 'a\\r\\n#b\\r\\n')"
    start_program(guest, tmp_path).finish()
    client.publish("channel", "secret")
    assert replica.commands(5) == [
        *("SELECT 0", "MULTI", "SET k a\r\n#b\r\n", "EXEC", "PUBLISH channel secret")
    ]
    size = len(stream_of("SELECT 0", "MULTI", "SET k 1234567", "EXEC", "PUBLISH channel secret"))
    assert client.info()["master_repl_offset"] == start + size
    logged = b"".join(path.read_bytes() for path in tmp_path.glob("*/*.incr.aof"))
    assert logged.count(b"\r\n#") > 1
    assert b"secret" not in logged


def test_wait_counts_those_that_have_the_connection_s_writes(serve):
    _, connect = serve()
    fast, slow, writer, other = connect(), connect(), connect(), connect()
    fast.sync(), slow.sync()
    assert writer("WAIT", 1, 20) == 0
    offset = len(stream_of(*fast.commands(1)))
    for replica in (fast, slow):
        replica.send("REPLCONF", "ACK", offset)
    assert writer("WAIT", 2, 0) == 2
    writer("SET", "k", 1)
    writer.send("WAIT", 1, 0)
    lines = fast.commands(3)
    assert lines == ["SELECT 0", "SET k 1", "REPLCONF GETACK *"]
    offset += len(stream_of(*lines[:2]))
    slow.send("REPLCONF", "ACK", offset - 1)
    fast.send("REPLCONF", "ACK", offset, "FACK", offset - 1)
    assert writer.read() == 1
    other("SET", "later", 1)
    assert (writer("WAIT", 2, 20), other("WAIT", 1, 20)) == (1, 0)
    assert writer("WAITAOF", 0, 1, 20) == [0, 0]
    writer.send("WAITAOF", 0, 1, 0)
    fast.send("REPLCONF", "ACK", offset, "FACK", offset)
    assert writer.read() == [0, 1]


def test_writes_need_enough_replicas_that_keep_up(serve):
    client, connect = serve(min_replicas_to_write=1)
    for write in (lambda: client.set("k", 1), lambda: client.eval("redis.call('DEL', 'k')", 0)):
        with pytest.raises(redis.ResponseError, match="Not enough good replicas"):
            write()
    (replica := connect()).sync()
    eventually(lambda: client.info()["min_slaves_good_slaves"])
    assert client.set("k", 1)
    client.config_set("min-replicas-max-lag", 1)
    writer = connect()
    eventually(lambda: isinstance(writer("DEL", "other"), Error))
    assert client.get("k") == b"1"
    replica.send("REPLCONF", "ACK", 0)
    eventually(lambda: writer("DEL", "other") == 0)


@pytest.mark.parametrize("limits", ["2mb 0 0", "0 2mb 0"])
@pytest.mark.parametrize("is_syncing", [False, True])
def test_a_replica_that_does_not_read_meets_its_output_limit(serve, limits, is_syncing):
    client, connect = serve(client_output_buffer_limit=f"replica {limits}")
    if is_syncing:
        client.set("slow", 1)
        client.config_set("rdb-key-save-delay", 60_000_000)
        assert connect()("PSYNC", "?", -1).startswith("FULLRESYNC")
    else:
        connect().sync()
    for _ in range(300):
        client.set("k", bytes(100_000))
    eventually(lambda: not replicas_of(client))
    assert client.info()["client_output_buffer_limit_disconnections"] == 1


def test_a_snapshot_does_not_count_against_the_output_limit(serve):
    limits = {"client_output_buffer_limit": "replica 1kb 1kb 0", "repl_backlog_size": 1}
    client, connect = serve(rdbcompression=False, **limits)
    client.set("k", bytes(10_000_000))
    assert len(connect().sync()[2]) > 10_000_000
    eventually(lambda: client.info()["slave0"]["state"] == "online")


def test_a_silent_replica_is_dropped_and_then_the_backlog(serve):
    client, connect = serve(repl_backlog_ttl=1)
    stream_id, offset, _ = (replica := connect()).sync()
    client.config_set("repl-timeout", 1)
    assert rest_of(replica) == b""
    eventually(lambda: not client.info()["repl_backlog_active"])
    client.set("uncounted", 1)
    assert connect()("PSYNC", stream_id, offset + 1).startswith("FULLRESYNC")


def test_a_replica_cannot_use_its_link_for_commands(serve):
    client, connect = serve()
    (replica := connect()).sync()
    replica.send("SET", "k", 1)
    assert rest_of(replica) == b""
    assert not client.exists("k")


@pytest.mark.parametrize(
    "line",
    [
        *("PSYNC ? x", "PSYNC ? -1 FAILOVER", "REPLCONF a", "REPLCONF a b", "REPLCONF"),
        *("REPLCONF listening-port x", "REPLCONF rdb-only 2", "REPLCONF rdb-filter-only keys"),
        *("REPLICAOF host 70000", "REPLICAOF host x", "SLAVEOF NO ONE", "ROLE x"),
        *(
            "WAIT 0 0",
            "WAIT -1 0",
            "WAIT 1 -1",
            "WAIT x 1",
            "WAIT 1 x",
            "WAIT 1 9223372036854775807",
        ),
        *("FAILOVER", "FAILOVER ABORT", "FAILOVER ABORT FORCE", "FAILOVER TIMEOUT 0"),
        *("FAILOVER TO host", "FAILOVER TO host x", "FAILOVER FORCE FORCE", "FAILOVER TIMEOUT x"),
    ],
)
def test_a_lone_master_answers_as_redis_does(client, reference, line):
    assert client(*line.split()) == reference(*line.split())


def test_an_address_cannot_forge_a_line_of_info(client):
    assert isinstance(client("REPLCONF", "ip-address", "a\r\nrole:slave"), Error)
    assert isinstance(client("REPLICAOF", "a\r\nrole:master", 1), Error)
