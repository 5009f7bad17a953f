import pytest

from tests.support.effects import Effects


def test_a_key_lives_through_its_last_millisecond(client, clock):
    client("SET", "k", 1, "PX", 500)
    clock.advance(0.5)
    assert client("PTTL", "k") == 0
    clock.advance(0.002)
    assert client("PTTL", "k") == -2


@pytest.mark.parametrize(
    ("request_line", "reply"),
    [
        ("GET k", None),
        ("EXISTS k", 0),
        ("TYPE k", "none"),
        ("DEL k", 0),
        ("PERSIST k", 0),
        ("EXPIRE k 100", 0),
        ("COPY k other", 0),
        ("RANDOMKEY", None),
        ("SCAN 0", [b"0", []]),
    ],
)
def test_a_command_that_meets_an_expired_key_removes_it(engine, client, clock, request_line, reply):
    client("SET", "k", 1, "EX", 1)
    clock.advance(2)
    effects = Effects(engine)
    assert client(*request_line.split()) == reply
    assert effects.take() == ["DEL k"]
    assert engine.keyspace.stats()["expired_keys"] == 1


def test_a_write_to_an_expired_key_starts_afresh(engine, client, clock):
    client("SET", "k", 41, "EX", 1)
    clock.advance(2)
    effects = Effects(engine)
    assert [client("INCR", "k"), client("TTL", "k")] == [1, -1]
    assert effects.take() == ["MULTI", "DEL k", "INCR k", "EXEC"]


def test_keys_that_nobody_asks_for_go_in_the_background(engine, client, clock):
    for db in (0, 9):
        client("SELECT", db)
        client.pipeline(["SET", number, 1, "EX", 1 + number % 2 * 100] for number in range(2000))
    clock.advance(2)
    with engine.working():
        assert engine.keyspace.sweep_expired(60)
    assert [len(engine.databases[db]) for db in (0, 9)] == [1000, 1000]


def test_a_tick_removes_an_expired_key(engine, client, clock):
    client("SET", "k", 1, "EX", 1)
    clock.advance(2)
    effects = Effects(engine)
    engine.tick()
    assert client("DBSIZE") == 0
    assert effects.take() == ["DEL k"]


def test_a_deadline_is_recorded_as_a_time_or_as_a_removal(engine, client):
    client("SET", "k", 1)
    effects = Effects(engine)
    client.pipeline([["EXPIRE", "k", 5], ["EXPIRE", "k", 9, "NX"], ["EXPIRE", "k", 0]])
    assert effects.take() == ["PEXPIREAT k 1800000005000", "DEL k"]


def test_scan_removes_only_the_expired_keys_that_match_its_pattern(client, clock):
    client.pipeline([("SET", key, 1, "PX", 1) for key in ("a1", "b1")])
    clock.advance(1)
    assert client("SCAN", 0, "MATCH", "a*", "TYPE", "list") == [b"0", []]
    assert client("DBSIZE") == 1


@pytest.mark.parametrize("words", [("SCAN", 0), ("RANDOMKEY",)])
def test_a_transaction_can_be_kept_from_expiring_keys_that_it_does_not_name(client, clock, words):
    client("CONFIG", "SET", "lazyexpire-nested-arbitrary-keys", "no")
    client("SET", "k", 1, "PX", 1)
    clock.advance(1)
    client.pipeline([("MULTI",), words, ("EXEC",)])
    assert client("DBSIZE") == 1
    client(*words)
    assert client("DBSIZE") == 0
