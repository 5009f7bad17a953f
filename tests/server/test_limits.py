import contextlib

import pytest

from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields, rest_of, to_request

MESSAGE = b"m" * 100_000


def dropped(client, buffer):
    return int(info_fields(client, "stats")[f"client_{buffer}_buffer_limit_disconnections"])


def test_a_subscriber_that_stops_reading_is_dropped_and_the_others_miss_nothing(serve):
    server = serve(client_output_buffer_limit="pubsub 1mb 0 0")
    stalled, keen, publisher = server.client(), server.client(), server.client()
    for subscriber in (stalled, keen):
        subscriber("SUBSCRIBE", "news")
    for _ in range(300):
        receivers = publisher("PUBLISH", "news", MESSAGE)
        assert keen.read() == [b"message", b"news", MESSAGE]
        assert int(info_fields(publisher, "clients")["client_recent_max_output_buffer"]) <= 2**20
    assert (receivers, dropped(publisher, "output")) == (1, 1)


def test_a_client_that_stays_over_the_soft_limit_is_dropped(serve):
    server = serve(client_output_buffer_limit="normal 0 1mb 0", hz=100)
    stalled, observer = server.client(), server.client()
    stalled("SET", "k", MESSAGE)
    stalled.write(b"GET k\r\n" * 300)
    eventually(lambda: dropped(observer, "output") == 1)
    assert len(rest_of(stalled)) < 300 * len(MESSAGE)


def test_a_new_hard_limit_holds_for_clients_that_are_connected(server):
    client = server.client()
    client("SET", "k", MESSAGE)
    assert server.client()("CONFIG", "SET", "client-output-buffer-limit", "normal 50kb 0 0") == OK
    client.write(b"GET k\r\nSET later 1\r\n")
    assert rest_of(client) == b""
    assert server.client()("EXISTS", "later") == 0


def test_the_limit_for_subscribers_ends_with_the_last_subscription(serve):
    client = serve(client_output_buffer_limit="pubsub 1kb 0 0").client()
    client.pipeline([("SUBSCRIBE", "news"), ("UNSUBSCRIBE",)])
    assert client("ECHO", MESSAGE) == MESSAGE


def test_a_client_over_the_query_buffer_limit_is_dropped(serve):
    server = serve(client_query_buffer_limit="1mb")
    client = server.client()
    with pytest.raises(ConnectionError):
        client("SET", "k", b"v" * 5_000_000)
    assert dropped(server.client(), "query") == 1


def test_a_transaction_counts_towards_the_query_buffer_limit(serve):
    server = serve(client_query_buffer_limit="1mb")
    client = server.client()
    client("MULTI")
    assert [client("ECHO", MESSAGE) for _ in range(10)] == ["QUEUED"] * 10
    with pytest.raises(ConnectionError):
        client("ECHO", MESSAGE)
    assert dropped(server.client(), "query") == 1


def test_a_stranger_cannot_pile_up_replies(serve):
    server = serve()
    admin = server.client()
    admin("CONFIG", "SET", "requirepass", "secret")
    with contextlib.suppress(ConnectionError):
        server.client().write(b"HELLO\n" * 150_000)
    eventually(lambda: dropped(admin, "output") == 1)


@pytest.mark.parametrize("limit", ["1mb", "10%"])
def test_the_largest_clients_make_way_when_all_together_pass_their_limit(serve, limit):
    server = serve(maxmemory="10mb", maxmemory_clients=limit, hz=100)
    spared, small, large, observer = (server.client() for _ in range(4))
    spared("CLIENT", "NO-EVICT", "ON")
    for client, count in ((spared, 20), (small, 4), (large, 8)):
        client.write(b"MULTI\r\n" + to_request(["ECHO", MESSAGE]) * count)
    eventually(lambda: info_fields(observer, "stats")["evicted_clients"] == "1")
    assert b"*" not in rest_of(large)
    for client, count in ((spared, 20), (small, 4)):
        assert [client.read() for _ in range(count + 1)][-1] == "QUEUED"
        assert client("EXEC") == [MESSAGE] * count


def test_the_longest_bulk_is_a_setting(serve):
    client = serve(proto_max_bulk_len="1mb").client()
    assert client("SET", "k", b"v" * 2**20) == OK
    client.write(b"*2\r\n$4\r\nECHO\r\n$1048577\r\n")
    assert client.read() == Error("ERR Protocol error: invalid bulk length")


def test_a_client_past_maxclients_is_told_so(serve):
    server = serve(maxclients=2)
    first, second = server.client(), server.client()
    assert rest_of(server.client()) == b"-ERR max number of clients reached\r\n"
    assert info_fields(first)["rejected_connections"] == "1"
    second.send("QUIT")
    rest_of(second)
    assert server.client()("PING") == "PONG"


def test_idle_clients_are_closed_unless_they_wait_for_something(serve):
    server = serve()
    subscriber, waiter, monitor, idle = (server.client() for _ in range(4))
    subscriber("SUBSCRIBE", "news")
    waiter.send("BLPOP", "queue", 0)
    eventually(lambda: info_fields(idle)["blocked_clients"] == "1")
    monitor("MONITOR")
    assert idle("CONFIG", "SET", "timeout", 1) == OK
    assert rest_of(idle) == b""
    assert server.client().pipeline([("PUBLISH", "news", "x"), ("RPUSH", "queue", "x")]) == [1, 1]
    assert waiter.read() == [b"queue", b"x"]
    assert monitor.read().endswith('"PUBLISH" "news" "x"')
