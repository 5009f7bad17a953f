import random
import struct

import pytest

from tests.support.effects import Effects
from tests.support.wire import OK, Error

NOW = 1_800_000_000_000
TOO_LONG = Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")


@pytest.mark.parametrize(
    ("request_line", "effect"),
    [
        ("SET k 2 EX 5", f"SET k 2 PXAT {NOW + 5000}"),
        ("SET k 2 IFEQ 1 GET", "SET k 2"),
        ("SET k 2 PXAT 1", "DEL k"),
        ("SETEX k 5 2", f"SET k 2 PXAT {NOW + 5000}"),
        ("PSETEX k 5 2", f"SET k 2 PXAT {NOW + 5}"),
        ("MSETEX 2 k 2 j 3 PX 5", f"MSETEX 2 k 2 j 3 PXAT {NOW + 5}"),
        ("GETSET k 2", "SET k 2"),
        ("GETEX k EX 5", f"PEXPIREAT k {NOW + 5000}"),
        ("GETEX k EXAT 1", "DEL k"),
        ("GETEX k PERSIST", "PERSIST k"),
        ("GETDEL k", "DEL k"),
        ("DELEX k", "DEL k"),
        ("DELEX k IFNE 2", "DEL k"),
        ("DELIFEQ k 1", "DEL k"),
        ("INCRBYFLOAT k 0.5", "SET k 1.5 KEEPTTL"),
        ("INCREX k BYFLOAT 9 UBOUND 1.5 SATURATE", "SET k 1.5 KEEPTTL"),
        ("INCREX k EX 5", f"SET k 2 PXAT {NOW + 5000}"),
        ("INCREX k EX 5 ENX", "SET k 2 KEEPTTL"),
        ("INCREX k PERSIST", "SET k 2"),
        ("INCREX k PXAT 1", "DEL k"),
        ("INCR k", "INCR k"),
    ],
)
def test_an_effect_does_not_depend_on_when_or_where_it_is_replayed(
    engine, client, request_line, effect
):
    client("SET", "k", 1, "EX", 100)
    effects = Effects(engine)
    client(*request_line.split())
    assert effects.take() == [effect]


@pytest.mark.parametrize(
    "request_line",
    ["SETNX k 2", "MSETNX j 1 k 2", "SET k 2 IFEQ 0", "GETEX k PERSIST", "DELIFEQ k 2", "DELEX j"],
)
def test_a_write_that_changes_nothing_has_no_effect(engine, client, request_line):
    client("SET", "k", 1)
    effects = Effects(engine)
    client(*request_line.split())
    assert effects.take() == []
    assert client("MGET", "k", "j") == [b"1", None]


@pytest.mark.parametrize(
    "request_line",
    [
        "INCR k",
        "INCRBYFLOAT k 1",
        "APPEND k x",
        "SETRANGE k 3 x",
        "SETBIT k 99 1",
        "SET k 2 KEEPTTL",
    ],
)
def test_an_edit_keeps_the_deadline(client, request_line):
    client("SET", "k", 1, "EX", 100)
    client(*request_line.split())
    assert client("GET", "k") != b"1"
    assert client("TTL", "k") == 100


def test_delifeq_compares_only_strings(client):
    client("RPUSH", "list", "a")
    assert client("DELIFEQ", "list", "a").text.startswith("WRONGTYPE")
    assert client("DELIFEQ", "missing", "") == 0


def test_a_string_cannot_grow_past_the_limit(client):
    client("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    assert client("SETRANGE", "k", 2**20, "x") == TOO_LONG
    assert client("SETBIT", "k", 2**23, 1).text.startswith("ERR bit offset")
    assert client("EXISTS", "k") == 0
    assert client("SETRANGE", "k", 2**20 - 1, "x") == 2**20
    assert client("APPEND", "k", "y") == TOO_LONG
    assert client("STRLEN", "k") == 2**20


def test_appending_reallocates_rarely(engine, client):
    sizes = set()
    for _ in range(2000):
        client("APPEND", "log", "x" * 500)
        sizes.add(engine.keyspace.used_memory)
    assert len(sizes) < 40
    assert max(sizes) < 1.5 * 2000 * 500


def test_editing_a_copy_leaves_the_original(client):
    client("SET", "a", "x" * 5000)
    client("COPY", "a", "b")
    client("SETRANGE", "b", 0, "y")
    assert client("GETRANGE", "a", 0, 0) == b"x"


def test_lcs_refuses_huge_strings(client):
    assert client("MSET", "a", "x" * 100_000, "b", "y" * 100_000) == OK
    assert client("LCS", "a", "b").text.startswith("ERR Insufficient memory")


def test_doubles_are_read_and_written_as_redis_does(client, reference):
    rng = random.Random(1)
    doubles = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(3000)]
    pieces = ["0", "1", "9", ".", "e", "-", "+", "0x", "p", "f", "inf", "inity", "nan", " "]
    texts = [
        *map(repr, doubles),
        *map(float.hex, doubles[:200]),
        *(repr(2.0**exponent) for exponent in range(-1074, 1024, 3)),
        *(f"{rng.randrange(10 ** rng.randint(1, 19))}e{rng.randint(-30, 25)}" for _ in range(2000)),
        *("".join(rng.choices(pieces, k=rng.randint(0, 5))) for _ in range(1000)),
    ]
    for text in texts:
        request = ("ZINCRBY", "scores", text, text)
        assert client(*request) == reference(*request), text
