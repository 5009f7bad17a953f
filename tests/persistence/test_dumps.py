import random

import pytest

from tests.persistence.contents import contents, fill
from tests.persistence.rdb_builder import crc64
from tests.support.effects import Effects
from tests.support.wire import OK, Error

BAD_FRAME = Error("ERR DUMP payload version or checksum are wrong")
BAD_BODY = Error("ERR Bad data format")
HUGE = b"\x81" + (2**40).to_bytes(8)


def sealed(body, version=11):
    """A payload with a correct checksum."""
    data = body + version.to_bytes(2, "little")
    return data + crc64(data)


def test_every_type_is_restored_as_it_was_dumped(client):
    fill(client, bloom=True)
    written = contents(client)
    for key in client("KEYS", "*"):
        deadline, dumped = max(client("PEXPIRETIME", key), 0), client("DUMP", key)
        assert client("RESTORE", key, deadline, dumped, "ABSTTL", "REPLACE") == OK
    assert contents(client) == written


def test_the_frame_is_checked(client):
    assert client("RESTORE", "a", 0, sealed(b"\0\1x")) == OK
    for dumped in (b"", sealed(b"\0\1x", 15), sealed(b"\0\1x").replace(b"x", b"y")):
        assert client("RESTORE", "b", 0, dumped) == BAD_FRAME


def test_a_checksum_of_zero_is_none(client, reference):
    for server in (client, reference):
        assert server("RESTORE", "a", 0, sealed(b"\0\1x")[:-8] + bytes(8)) == OK
        assert server("RESTORE", "b", 0, sealed(b"\x63\1x")[:-8] + bytes(8)) == BAD_BODY


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"", id="nothing"),
        pytest.param(b"\0\1xy", id="bytes after the value"),
        pytest.param(b"\0" + HUGE, id="a huge string"),
        pytest.param(b"\0\xc3\2" + HUGE + b"\0x", id="a huge compressed string"),
        pytest.param(b"\2" + HUGE, id="a huge set"),
        pytest.param(b"\2\0", id="an empty set"),
        pytest.param(b"\2\2\1x\1x", id="a repeated member"),
        pytest.param(b"\4\2\1f\1v\1f\1w", id="a repeated field"),
        pytest.param(b"\5\1\1m" + b"\xff" * 8, id="a score that is not a number"),
        pytest.param(b"\x0b\x0c\2\0\0\0\2\0\0\0\2\0\1\0", id="an intset out of order"),
        pytest.param(b"\x10\x09\x09\0\0\0\1\0\7\1\xff", id="a field with no value"),
        pytest.param(b"\x14\x09\x09\0\0\0\1\0\7\5\xff", id="a wrong back length"),
    ],
)
def test_a_malformed_value_is_refused_and_replaces_nothing(client, body):
    client("SET", "a", 1)
    assert client("RESTORE", "a", 0, sealed(body), "REPLACE") == BAD_BODY
    assert client("GET", "a") == b"1"


def test_whatever_restore_accepts_can_be_read_and_dumped(engine, client):
    rng = random.Random(6)
    for line in (
        *("RPUSH l a 1 b", "SADD i 1 2", "SADD s a b", "ZADD z 1.5 a 2 b", "HSET h a 1 b 2"),
        *("HSETEX t EX 9 FIELDS 1 a 1", "XADD x 1-1 a 1", "XADD x 2-1 b 2"),
        *("XGROUP CREATE x g 0", "XREADGROUP GROUP g c STREAMS x >"),
    ):
        client(*line.split())
    bodies = [client("DUMP", key)[:-10] for key in sorted(client("KEYS", "*"))]
    client("FLUSHALL")
    for number in range(1500):
        body = bytearray(rng.choice(bodies))
        body[rng.randrange(len(body))] ^= 1 << rng.randrange(8)
        assert client("RESTORE", number, 0, sealed(bytes(body))) in (OK, BAD_BODY)
    with engine.working():
        engine.keyspace.sweep_expired(3600)
    accepted = contents(client)["databases"]["0"]
    assert len(accepted) > 100
    for key in accepted:
        assert client("RESTORE", key, 0, client("DUMP", key), "REPLACE") == OK


def test_a_relative_deadline_is_recorded_as_an_absolute_one(engine, client):
    client("SET", "a", 1)
    dumped, effects = client("DUMP", "a"), Effects(engine)
    client("RESTORE", "b", 5000, dumped)
    client("RESTORE", "a", 1, dumped, "ABSTTL", "REPLACE")
    payload = dumped.decode("latin-1")
    assert effects.take() == [f"RESTORE b 1800000005000 {payload} ABSTTL", "DEL a"]
