import pytest

from tests.support.wire import NULL_ARRAY, OK, Error


def described(client):
    return dict(field.split("=") for field in client("CLIENT", "INFO").decode().split())


def test_a_connection_is_described_by_its_state(client):
    client("CLIENT", "SETNAME", "worker")
    client("CLIENT", "NO-TOUCH", "on")
    client("WATCH", "a", "b")
    wanted = {"name": "worker", "flags": "T", "watch": "2", "user": "default", "cmd": "client|info"}
    assert wanted.items() <= described(client).items()


def test_subscriptions_are_counted_by_their_kind(client, connect):
    connect().pipeline([("SUBSCRIBE", "a"), ("PSUBSCRIBE", "b*"), ("PSUBSCRIBE", "c*")])
    assert b" sub=1 psub=2 ssub=0 " in client("CLIENT", "LIST", "TYPE", "pubsub")


def test_a_label_cannot_add_a_field_or_a_line(client):
    assert isinstance(client("CLIENT", "SETNAME", "a flags=M"), Error)
    assert isinstance(client("CLIENT", "SETINFO", "lib-ver", "1\nid=9"), Error)
    assert isinstance(client("HELLO", 3, "SETNAME", "a b"), Error)
    assert described(client)["resp"] == "2"


def test_kill_takes_those_that_pass_every_filter(client, connect):
    subscriber, plain = connect(), connect()
    subscriber("SUBSCRIBE", "news")
    assert client("CLIENT", "KILL", "TYPE", "pubsub", "ID", plain.connection.id) == 0
    assert client("CLIENT", "KILL", "TYPE", "pubsub") == 1
    assert (subscriber.connection.closing, plain.connection.closing) == (True, False)
    assert client("CLIENT", "KILL", "USER", "default", "SKIPME", "no") == 2


def test_unblock_ends_a_wait_as_a_timeout_or_an_error(client, connect):
    other = connect()
    error = Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    for reason, reply in (("timeout", NULL_ARRAY), ("error", error)):
        other.send("XREAD", "BLOCK", 0, "STREAMS", "s", "$")
        assert client("CLIENT", "UNBLOCK", other.connection.id, reason) == 1
        assert other.read() == reply


def test_replies_can_be_skipped(client):
    for request in ("CLIENT REPLY SKIP", "ECHO 1", "ECHO 2", "CLIENT REPLY OFF", "ECHO 3"):
        client.send(*request.split())
    assert (client.read(), client("CLIENT", "REPLY", "ON")) == (b"2", OK)
    assert not client.has_reply()


@pytest.mark.parametrize("mode", ["SKIP", "OFF"])
def test_the_late_reply_of_a_wait_is_skipped_too(client, connect, mode):
    waiter = connect()
    for words in (["CLIENT", "REPLY", mode], ["BLPOP", "queue", 0], ["CLIENT", "REPLY", "ON"]):
        waiter.send(*words)
    assert client.pipeline([["RPUSH", "queue", "x"], ["LLEN", "queue"]]) == [1, 0]
    assert (waiter.read(), waiter.has_reply()) == (OK, False)


def test_a_write_pause_holds_writes_expiry_and_eviction(engine, client, connect, clock):
    writer = connect()
    client("SET", "brief", 1, "PX", 10)
    client("SET", "lasting", 1)
    client("CLIENT", "PAUSE", 3_600_000, "WRITE")
    writer.send("DEL", "lasting")
    writer.send("ECHO", "after")
    client("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "allkeys-lru")
    clock.advance(1)
    engine.tick()
    assert (client("GET", "brief"), client("DBSIZE"), writer.has_reply()) == (None, 2, False)
    client("CONFIG", "SET", "maxmemory", 0)
    client("CLIENT", "UNPAUSE")
    engine.run_timers()
    assert (writer.read(), writer.read()) == (1, b"after")
    engine.tick()
    assert client("DBSIZE") == 0


def test_a_pause_ends_by_itself(engine, client):
    client("CLIENT", "PAUSE", 0)
    client.send("PING")
    assert not client.has_reply()
    engine.run_timers()
    engine.run_timers()
    assert client.read() == "PONG"


def test_a_connection_has_the_fields_that_redis_gives(client, reference):
    assert list(described(client)) == list(described(reference))


def test_requests_are_counted_with_those_of_scripts_and_of_waits_that_time_out(engine, client):
    client.pipeline([("PING",), ("EVAL", "redis.call('ping') redis.call('ping')", 0)])
    client.send("BLPOP", "k", 1)
    engine.timers.skip(1)
    engine.run_timers()
    client.read()
    fields = described(client)
    names = "tot-cmds", "avg-pipeline-len-sum", "avg-pipeline-len-cnt", "qbuf"
    assert [int(fields[name]) for name in names] == [5, 3, 2, 26]


def test_touch_touches_for_a_client_that_otherwise_does_not(client, clock):
    client.pipeline([("SET", "k", 1), ("CLIENT", "NO-TOUCH", "on")])
    clock.advance(9)
    client.pipeline([("MULTI",), ("TOUCH", "other"), ("GET", "k"), ("EXEC",)])
    assert client("OBJECT", "IDLETIME", "k") == 9
    client("TOUCH", "k")
    assert client("OBJECT", "IDLETIME", "k") == 0
