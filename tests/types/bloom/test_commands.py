import pytest

from tests.support.effects import Effects
from tests.support.wire import OK, Error, Tagged

FULL = Error("ERR non scaling filter is full")


def dump(client, key):
    chunks, cursor = [], 0
    for _ in range(100):
        cursor, chunk = client("BF.SCANDUMP", key, cursor)
        if cursor == 0:
            return chunks
        chunks.append((cursor, chunk))
    raise AssertionError("the dump does not end")


def test_a_filter_grows_by_its_expansion_and_misses_nothing(client):
    client("BF.RESERVE", "f", 0.01, 100, "EXPANSION", 3)
    client("BF.MADD", "f", *range(1000))
    assert client("BF.MEXISTS", "f", *range(1000)) == [1] * 1000
    assert sum(client("BF.MEXISTS", "f", *range(-20_000, 0))) <= 1.2 * 0.01 * 20_000
    info = client("BF.INFO", "f")
    assert info[:2] + info[4:6] == ["Capacity", 1300, "Number of filters", 3]
    assert client("BF.INFO", "f", "expansion") == [3]


def test_a_full_filter_that_does_not_scale_refuses_new_items(client):
    insert = ["BF.INSERT", "f", "CAPACITY", 2, "ERROR", 0.0001, "NONSCALING", "ITEMS"]
    assert client(*insert, "a", "b", "c", "d") == [1, 1, FULL]
    assert [client("BF.ADD", "f", "a"), client("BF.ADD", "f", "e")] == [0, FULL]
    assert client("BF.INFO", "f", "EXPANSION") == [None]


def test_resp3_has_booleans_and_maps(client):
    client("HELLO", 3)
    assert client("BF.MADD", "f", "a", "a") == [Tagged("#", "t"), Tagged("#", "f")]
    assert client("BF.INFO", "f", "ITEMS") == Tagged("%", ["Number of items inserted", 1])


def test_an_empty_filter_is_a_key(client):
    assert client("BF.RESERVE", "f", 0.01, 10) == OK
    assert client("TYPE", "f") == "MBbloom--"
    assert client("BF.RESERVE", "f", 0.01, 10) == Error("ERR item exists")


@pytest.mark.parametrize(
    ("request_line", "error"),
    [
        ("BF.RESERVE f x 10", "ERR bad error rate"),
        ("BF.RESERVE f 1 10", "ERR error rate must be in the range"),
        ("BF.RESERVE f 0.1 0", "ERR capacity must be in the range"),
        ("BF.RESERVE f 0.1 10 EXPANSION", "ERR no expansion"),
        ("BF.RESERVE f 0.1 10 EXPANSION 2 NONSCALING", "Nonscaling filters cannot expand"),
        ("BF.RESERVE f 0.1 1073741825", "ERR capacity must be in the range"),
        ("BF.RESERVE f 1e-300 1073741824", "ERR Insufficient memory"),
        ("BF.INSERT f CAPACITY 100000000000000 ITEMS a", "Bad capacity"),
        ("BF.INSERT f NOCREATE ITEMS a", "ERR not found"),
        ("BF.INSERT f NOCREATE ITEMS", "ERR wrong number of arguments"),
        ("BF.INSERT f ERROR 2 ITEMS a", "Bad error rate"),
        ("BF.INFO f", "ERR not found"),
        ("BF.LOADCHUNK f 1 nonsense", "ERR received bad data"),
        ("BF.LOADCHUNK f 9 nonsense", "ERR not found"),
        ("BF.ADD string a", "WRONGTYPE"),
        ("BF.CARD string", "WRONGTYPE"),
    ],
)
def test_a_bad_request_is_refused_and_creates_nothing(client, request_line, error):
    client("SET", "string", "x")
    assert client(*request_line.split()).text.startswith(error)
    assert client("DBSIZE") == 1


def test_a_dump_loads_as_the_same_filter(client):
    client("BF.RESERVE", "f", 1e-9, 100, "EXPANSION", 30_000)
    client("BF.MADD", "f", *range(300))
    chunks = dump(client, "f")
    assert len(chunks) > 3
    assert all(client("BF.LOADCHUNK", "copy", *chunk) == OK for chunk in chunks)
    assert dump(client, "copy") == chunks
    assert client("BF.MEXISTS", "copy", *range(300)) == [1] * 300
    assert client("BF.LOADCHUNK", "copy", 2**62, "x").text.startswith("ERR invalid offset")


def test_only_a_new_item_has_an_effect(engine, client):
    client("BF.RESERVE", "f", 0.01, 2, "NONSCALING")
    effects = Effects(engine)
    client.pipeline([["BF.ADD", "f", "a"], ["BF.ADD", "f", "a"], ["BF.MADD", "f", *"abc"]])
    assert effects.take() == ["BF.ADD f a", "BF.MADD f a b"]
