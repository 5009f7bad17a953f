import pytest

from russet.features.pubsub.channels import PubSub
from tests.support.wire import OK, Tagged


def push(*items):
    return Tagged(">", list(items))


def test_a_subscriber_that_has_gone_holds_no_channel(client, connect):
    with connect() as subscriber:
        subscriber.pipeline([["SUBSCRIBE", "a"], ["PSUBSCRIBE", "*"], ["SSUBSCRIBE", "a"]])
        assert client("PUBLISH", "a", "m") == 2
    assert (client("PUBLISH", "a", "m"), client("SPUBLISH", "a", "m")) == (0, 0)
    assert client("PUBSUB", "CHANNELS") == []


def test_unsubscribing_from_all_confirms_each_and_ends_the_mode(client):
    client.pipeline([["SUBSCRIBE", "a"], ["SUBSCRIBE", "b"]])
    assert client("UNSUBSCRIBE") == [b"unsubscribe", b"a", 1]
    assert client.read() == [b"unsubscribe", b"b", 0]
    assert client("UNSUBSCRIBE") == [b"unsubscribe", None, 0]
    assert client("PING") == "PONG"


def test_a_message_to_oneself_follows_the_whole_transaction(client):
    client.pipeline([["HELLO", 3], ["SUBSCRIBE", "a"]])
    replies = client.pipeline([["MULTI"], ["PUBLISH", "a", "m"], ["PING"], ["EXEC"]])
    assert replies[-1] == [1, "PONG"]
    assert client.read() == push(b"message", b"a", b"m")


def test_pushes_arrive_while_replies_are_off(client, connect):
    client("HELLO", 3)
    client.send("CLIENT", "REPLY", "OFF")
    assert client("SUBSCRIBE", "a") == push(b"subscribe", b"a", 1)
    connect()("PUBLISH", "a", "m")
    assert client.read() == push(b"message", b"a", b"m")


def test_a_subscriber_that_overflows_costs_the_others_nothing(client, connect):
    slow, quick = connect(), connect()
    for subscriber in (slow, quick):
        subscriber("SUBSCRIBE", "a")
    slow.connection.output_limit = 10
    assert client("PUBLISH", "a", "m") == 2
    assert quick.read() == [b"message", b"a", b"m"]
    assert client("PUBSUB", "NUMSUB", "a") == [b"a", 1]


def test_hooks_see_what_clients_publish_and_not_keyspace_events(engine, client):
    seen = []
    engine.part(PubSub).on_publish.append(lambda _, *message: seen.append(message))
    client("CONFIG", "SET", "notify-keyspace-events", "KEA")
    client.pipeline([["PUBLISH", "a", "m"], ["SET", "k", "v"], ["SPUBLISH", "b", "n"]])
    assert seen == [(b"a", b"m", False), (b"b", b"n", True)]


def test_expiry_is_announced_with_no_command(engine, client, clock):
    client("CONFIG", "SET", "notify-keyspace-events", "Ex")
    client.pipeline([["SET", "k", "v"], ["EXPIRE", "k", 1], ["PSUBSCRIBE", "*"]])
    clock.advance(2)
    engine.tick()
    assert client.read() == [b"pmessage", b"*", b"__keyevent@0__:expired", b"k"]
    assert not client.has_reply()


@pytest.mark.parametrize(
    ("given", "shown"), [("KA", b"AK"), ("EKlg", b"glKE"), ("nAE", b"AnE"), ("", b"")]
)
def test_event_classes_are_shown_in_one_order(client, given, shown):
    assert client("CONFIG", "SET", "notify-keyspace-events", given) == OK
    assert client("CONFIG", "GET", "notify-keyspace-events")[1] == shown


def test_an_unknown_event_class_is_refused(client):
    assert "Invalid event class" in client("CONFIG", "SET", "notify-keyspace-events", "KQ").text


def _heard(client):
    heard = []
    while client.has_reply():
        heard.append(tuple(client.read()[2:]))
    return heard


def test_each_subkey_channel_has_its_own_form(client, connect):
    client("CONFIG", "SET", "notify-keyspace-events", "hSTIV")
    client("PSUBSCRIBE", "*")
    connect()("HSET", "k", "a", 1, "b,c", 2)
    assert _heard(client) == [
        (b"__subkeyspace@0__:k", b"hset|1:a,3:b,c"),
        (b"__subkeyevent@0__:hset", b"1:k|1:a,3:b,c"),
        (b"__subkeyspaceitem@0__:k\na", b"hset"),
        (b"__subkeyspaceitem@0__:k\nb,c", b"hset"),
        (b"__subkeyspaceevent@0__:hset|k", b"1:a,3:b,c"),
    ]


def test_a_key_with_a_line_feed_has_no_channel_for_each_subkey(client, connect):
    client("CONFIG", "SET", "notify-keyspace-events", "hIV")
    client("PSUBSCRIBE", "*")
    connect()("HSET", "k\na", "b", 1)
    assert _heard(client) == [(b"__subkeyspaceevent@0__:hset|k\na", b"1:b")]


def test_fields_that_expire_together_are_announced_together(engine, client, clock):
    client("CONFIG", "SET", "notify-keyspace-events", "hS")
    client("HSET", "k", "a", 1, "b", 2, "c", 3)
    client.pipeline([["HEXPIRE", "k", n, "FIELDS", 1, name] for n, name in [(1, "b"), (2, "a")]])
    client("PSUBSCRIBE", "*")
    clock.advance(3)
    engine.tick()
    assert _heard(client) == [(b"__subkeyspace@0__:k", b"hexpired|1:b,1:a")]


@pytest.mark.parametrize(
    ("request_", "events"),
    [
        ("HGET k f", "del"),
        ("HMGET k f", "hexpired del"),
        ("HSETNX k f v", "del new hset"),
        ("HINCRBY k f 1", "hincrby"),
        ("HSETEX k FNX FIELDS 1 f v", "hexpired hset"),
        ("HSETEX k FXX FIELDS 1 f v", "hexpired del"),
    ],
)
def test_the_events_of_a_command_that_finds_the_last_field_expired(
    client, connect, clock, request_, events
):
    client("CONFIG", "SET", "notify-keyspace-events", "KAn")
    client("HSETEX", "k", "EX", 1, "FIELDS", 1, "f", 1)
    client("PSUBSCRIBE", "*")
    clock.advance(2)
    connect()(*request_.split())
    assert [event for _, event in _heard(client)] == events.encode().split()
