import pytest

from russet.assembly.standard import standard_catalog
from tests.support.wire import Error


def test_a_constant_pattern_keeps_the_stored_order(client):
    client("RPUSH", "list", "c", "a", "d", "b")
    client("ZADD", "zset", 1, "c", 2, "a", 3, "d", 4, "b")
    for key in ("list", "zset"):
        assert client("SORT", key, "BY", "none") == [b"c", b"a", b"d", b"b"]
        assert client("SORT", key, "BY", "none", "DESC", "LIMIT", 1, 2) == [b"d", b"a"]


def test_an_expired_field_weighs_nothing(client, clock):
    client("RPUSH", "list", "a", "b")
    client("HSETEX", "of:a", "EX", 1, "FIELDS", 1, "weight", 9)
    client("HSET", "of:b", "weight", 5)
    assert client("SORT", "list", "BY", "of:*->weight") == [b"b", b"a"]
    clock.advance(2)
    assert client("SORT", "list", "BY", "of:*->weight") == [b"a", b"b"]


@pytest.mark.parametrize(
    ("request_", "positions"),
    [
        ("SORT k", [1]),
        ("SORT k GET store BY store", [1]),
        ("SORT k STORE x STORE y", [1, 5]),
        ("SORT k STORE get STORE y", [1, 5]),
    ],
)
def test_the_target_is_found_where_the_handler_finds_it(request_, positions):
    assert [
        at for at, _ in standard_catalog().commands["sort"].find_keys(request_.encode().split())
    ] == positions


@pytest.mark.parametrize(
    ("pattern", "allowed"), [("{a}:*", True), ("#", True), ("{b}:*", False), ("*{a}", False)]
)
def test_in_a_cluster_patterns_stay_in_the_slot_of_the_key(engine, client, pattern, allowed):
    engine.mode = "cluster"
    assert isinstance(client("SORT", "{a}list", "GET", pattern), Error) != allowed
