import pytest

from tests.support.effects import Effects
from tests.support.wire import NULL_ARRAY, OK, Error, info_fields


def transact(client, *lines):
    return client.pipeline([["MULTI"], *map(str.split, lines), ["EXEC"]])[-1]


@pytest.mark.parametrize("refused", ["NOSUCH", "GET", "OBJECT NOSUCH"])
def test_a_command_refused_while_queued_aborts_the_rest(client, refused):
    assert transact(client, "SET a 1", refused, "SET b 1").text.startswith("EXECABORT")
    assert client("DBSIZE") == 0


@pytest.mark.parametrize("stale_in", [[0], [1], [0, 1]])
@pytest.mark.parametrize("change", ["SWAPDB 0 1", "SWAPDB 1 0", "FLUSHALL"])
def test_moving_a_key_that_had_expired_before_the_watch_does_not_abort(
    client, clock, stale_in, change
):
    for db in stale_in:
        client.pipeline([["SELECT", db], ["SET", "k", 1, "PX", 1]])
    clock.advance(1)
    client.pipeline([["SELECT", 0], ["WATCH", "k"], change.split()])
    assert transact(client, "PING") == ["PONG"]


def test_a_full_store_runs_a_transaction_that_only_reads(client):
    client("CONFIG", "SET", "maxmemory", 1)
    assert transact(client, "GET a") == [None]
    assert transact(client, "SET a 1").text.startswith("EXECABORT")


def test_watchers_are_counted_and_marked_once_a_key_has_changed(client, connect):
    connect()("WATCH", "a")
    client("WATCH", "a", "b")
    fields = info_fields(client, "clients")
    assert (fields["watching_clients"], fields["total_watched_keys"]) == ("2", "2")
    assert b" flags=N " in client("CLIENT", "INFO")
    client("SET", "b", 1)
    assert b" flags=d " in client("CLIENT", "INFO")
    assert transact(client, "PING") == NULL_ARRAY


def test_an_error_at_run_time_does_not_stop_the_rest(client):
    replies = transact(client, "SET a x", "INCR a", "SET b 1")
    assert replies == [OK, Error("ERR value is not an integer or out of range"), OK]


@pytest.mark.parametrize(
    "change",
    [
        "SET k 1",
        "DEL k",
        "EXPIRE k 9",
        "RENAME k j",
        "MOVE k 1",
        "FLUSHALL",
        "FLUSHDB",
        "SWAPDB 0 1",
    ],
)
def test_a_change_to_a_watched_key_aborts(connect, change):
    client, other = connect(), connect()
    client.pipeline([["SET", "k", 1], ["WATCH", "k"]])
    other(*change.split())
    assert transact(client, "PING") == NULL_ARRAY
    assert transact(client, "PING") == ["PONG"]


@pytest.mark.parametrize(
    "lines",
    [["GET k"], ["DEL k"], ["SET k 1 XX"], ["FLUSHALL"], ["SWAPDB 0 1"], ["SELECT 1", "SET k 1"]],
)
def test_what_leaves_a_watched_key_missing_does_not_abort(connect, lines):
    client, other = connect(), connect()
    client("WATCH", "k")
    other.pipeline(map(str.split, lines))
    assert transact(client, "PING") == ["PONG"]


def test_a_watched_key_that_comes_and_goes_aborts(connect):
    client, other = connect(), connect()
    client("WATCH", "k")
    other.pipeline([["SET", "k", 1], ["DEL", "k"]])
    assert transact(client, "PING") == NULL_ARRAY


def test_a_watched_key_that_expires_aborts(client, clock):
    client.pipeline([["SET", "k", 1, "EX", 1], ["WATCH", "k"]])
    clock.advance(2)
    assert transact(client, "PING") == NULL_ARRAY


def test_a_key_that_had_expired_when_it_was_watched_does_not_abort(client, clock):
    client("SET", "k", 1, "EX", 1)
    clock.advance(2)
    client.pipeline([["WATCH", "k"], ["DEL", "k"]])
    assert transact(client, "PING") == ["PONG"]


@pytest.mark.parametrize("lines", [["UNWATCH"], ["MULTI", "DISCARD"], ["RESET"]])
def test_watching_can_be_called_off(client, lines):
    client.pipeline([["WATCH", "k"], *map(str.split, lines), ["SET", "k", 1]])
    assert transact(client, "PING") == ["PONG"]


def test_a_connection_that_closes_runs_nothing_that_it_queued(connect):
    client, other = connect(), connect()
    other.pipeline([["MULTI"], ["SET", "k", 1]])
    other.close()
    assert client("DBSIZE") == 0


def test_only_writes_are_recorded_and_several_stay_together(engine, client):
    effects = Effects(engine)
    transact(client, "GET a")
    transact(client, "GET a", "SET a 1")
    transact(client, "SET b 1", "GET a", "SET c 1")
    assert effects.take() == ["SET a 1", "MULTI", "SET b 1", "SET c 1", "EXEC"]
