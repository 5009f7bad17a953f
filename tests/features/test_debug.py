import pytest

from russet.assembly.standard import standard_catalog
from russet.kernel.engine import Engine
from tests.support.wire import OK, EngineClient

DATA = [
    "SET text hello EX 1000",
    "SET number 12",
    "RPUSH list a 1 b",
    "SADD set a 2",
    "ZADD zset 1.5 a 2 7 5e9 b -1e15 c 123456789e7 d 1e-7 e -0 f inf g",
    "HSET hash a 1 b c",
    "HEXPIRE hash 1000 FIELDS 1 a",
    "XADD stream 5-1 a 1",
    "SELECT 2",
    "SET key:1 mine",
    "DEBUG POPULATE 3",
    "DEBUG POPULATE 2 padded 20",
    "SELECT 0",
]
TYPES = "string integer double bignum null array set map attrib push verbatim true false other"


@pytest.fixture
def client(clock):
    return EngineClient(
        Engine(
            standard_catalog().parse({"enable-debug-command": "yes"}),
            standard_catalog(),
            clock=clock,
        )
    )


def test_digests_equal_those_of_redis(client, reference):
    keys = "text number list set zset hash stream nothing"
    requests = [line.split() for line in (*DATA, f"DEBUG DIGEST-VALUE {keys}", "DEBUG DIGEST")]
    assert client.pipeline(requests) == reference.pipeline(requests)


@pytest.mark.parametrize("protocol", [2, 3])
def test_samples_of_each_type_are_those_of_redis(client, reference, protocol):
    def replies(each):
        each("HELLO", protocol)
        for name in TYPES.split():
            each.send("DEBUG", "PROTOCOL", name)
        each.send("PING")
        return list(iter(each.read, "PONG"))

    assert replies(client) == replies(reference)


@pytest.mark.parametrize("words", ["nope", "SLEEP", "OBJECT none", "POPULATE -1", "ERROR OOPS"])
def test_errors_are_those_of_redis(client, reference, words):
    assert client("DEBUG", *words.split()) == reference("DEBUG", *words.split())


def test_a_population_beyond_memory_is_refused(client):
    assert "would not fit" in client("DEBUG", "POPULATE", 2**62).text


def test_an_expired_key_stays_while_active_expiry_is_off(client, clock):
    assert client.pipeline([("DEBUG", "SET-ACTIVE-EXPIRE", 0), ("SET", "k", 1, "EX", 1)]) == [
        OK,
        OK,
    ]
    clock.advance(2)
    client.connection.engine.tick()
    assert "encoding:int" in client("DEBUG", "OBJECT", "k")
    assert client("DEBUG", "SET-ACTIVE-EXPIRE", 1) == OK
    client.connection.engine.tick()
    assert client("DBSIZE") == 0


@pytest.mark.parametrize("write", [["SET", "k", "text"], ["RPUSH", "k", *range(3000), "x" * 9000]])
def test_an_object_is_described_in_the_fields_of_redis(client, reference, write):
    def described(server):
        server(*write)
        return dict(word.split(":") for word in server("DEBUG", "OBJECT", "k").split()[1:])

    ours, theirs = described(client), described(reference)
    assert list(ours) == list(theirs)
    assert ours["encoding"] == theirs["encoding"]
    assert int(ours["serializedlength"]) == pytest.approx(int(theirs["serializedlength"]), 0.1)


def test_debug_can_show_what_has_expired(client, clock):
    client("SET", "k", "v", "EX", 1)
    client("HSETEX", "h", "EX", 1, "FIELDS", 1, "f", "v")
    client("DEBUG", "SET-ALLOW-ACCESS-EXPIRED", 1)
    clock.advance(2)
    client.connection.engine.tick()
    assert (client("GET", "k"), client("HGET", "h", "f")) == (b"v", b"v")
    client("DEBUG", "SET-ALLOW-ACCESS-EXPIRED", 0)
    assert (client("GET", "k"), client("HGET", "h", "f")) == (None, None)
