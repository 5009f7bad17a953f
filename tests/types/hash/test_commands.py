import pytest

from tests.support.effects import Effects
from tests.support.wire import Error


@pytest.fixture
def effects(engine):
    return Effects(engine).take


@pytest.fixture(params=["listpackex", "hashtable"])
def stale(request, client, clock):
    """A hash `h` whose field `old` has just expired, beside `kept`."""
    client("HSET", "h", "old", 1, "kept", "v" * (100 if request.param == "hashtable" else 1))
    client("HPEXPIRE", "h", 10, "FIELDS", 1, "old")
    assert client("OBJECT", "ENCODING", "h") == request.param.encode()
    clock.advance(1)


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("HGET h old", None),
        ("HEXISTS h old", 0),
        ("HMGET h old", [None]),
        ("HKEYS h", [b"kept"]),
        ("HSCAN h 0 NOVALUES", [b"0", [b"kept"]]),
        ("HRANDFIELD h -2", [b"kept", b"kept"]),
        ("HINCRBY h old 5", 5),
        ("HSETNX h old 5", 1),
        ("HTTL h FIELDS 2 old kept", [-2, -1]),
        ("HEXPIRE h 9 FIELDS 1 old", [-2]),
        ("HPERSIST h FIELDS 1 old", [-2]),
        ("HGETDEL h FIELDS 1 old", [None]),
        ("HGETEX h PERSIST FIELDS 1 old", [None]),
        ("HSETEX h FXX FIELDS 1 old 5", 0),
    ],
)
def test_no_command_sees_an_expired_field(client, stale, request_, reply):
    assert client(*request_.split()) == reply


def test_a_value_does_not_inherit_a_deadline_that_has_passed(client, stale):
    client("HSETEX", "h", "KEEPTTL", "FIELDS", 1, "old", 5)
    assert client("HGET", "h", "old") == b"5"


def test_the_sweep_removes_expired_fields_and_then_the_key(engine, client, clock, stale, effects):
    engine.tick()
    assert (client("HLEN", "h"), effects()) == (1, ["HDEL h old"])
    client("HEXPIRE", "h", 1, "FIELDS", 1, "kept")
    clock.advance(2)
    engine.tick()
    assert client("DBSIZE") == 0


def test_effects_have_absolute_times_and_no_conditions(client, clock, effects):
    at = int(clock() * 1000) + 5000
    for request, recorded in [
        ("HSETEX h FNX EX 5 FIELDS 2 a 1 b 2", [f"HSETEX h PXAT {at} FIELDS 2 a 1 b 2"]),
        ("HINCRBYFLOAT h a 0.5", ["HSETEX h KEEPTTL FIELDS 1 a 1.5"]),
        ("HINCRBYFLOAT h c 0.5", ["HSET h c 0.5"]),
        ("HEXPIRE h 5 NX FIELDS 3 a c z", [f"HPEXPIREAT h {at} FIELDS 1 c"]),
        ("HGETEX h PERSIST FIELDS 2 a z", ["HSET h a 1.5"]),
        ("HPEXPIRE h 5000 FIELDS 1 a", [f"HPEXPIREAT h {at} FIELDS 1 a"]),
        ("HPERSIST h FIELDS 2 a z", ["HSET h a 1.5"]),
        ("HGETEX h FIELDS 1 a", []),
        ("HEXPIRE h 0 FIELDS 2 a z", ["HDEL h a"]),
        ("HGETDEL h FIELDS 1 b", ["HDEL h b"]),
    ]:
        client(*request.split())
        assert effects() == recorded, request


def test_a_scan_meets_every_field_that_stays_while_the_hash_grows_and_shrinks(client):
    kept = {b"kept%d" % n for n in range(600)}
    client("HSET", "h", *[word for name in kept for word in (name, 1)])
    seen, cursor = set(), 0
    for step in range(2000):
        cursor, names = client("HSCAN", "h", cursor, "COUNT", 20, "NOVALUES")
        seen.update(names)
        if cursor == b"0":
            break
        others = [f"other{step % 10}:{n}" for n in range(3600)]
        if step < 10:
            client("HSET", "h", *[word for name in others for word in (name, 1)])
        elif step < 20:
            client("HDEL", "h", *others)
    assert cursor == b"0"
    assert kept <= seen


def test_a_huge_sample_is_refused(client):
    client("HSET", "h", "a", 1)
    assert isinstance(client("HRANDFIELD", "h", -(2**62)), Error)
