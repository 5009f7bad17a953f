"""Rules and the index of labels, as keys come and go."""

import pytest

from tests.support.wire import NULL_ARRAY, OK
from tests.types.timeseries.lines import LINKED, info, links, run, samples


@pytest.fixture(autouse=True)
def linked(client):
    assert run(client, *LINKED, "TS.QUERYINDEX room=hall") == [b"raw", b"sums"]


def in_hall(client):
    return b" ".join(client("TS.QUERYINDEX", "room=hall")).decode()


@pytest.mark.parametrize(
    ("lines", "here", "in_other"),
    [
        (["DEL raw"], "sums", ""),
        (["UNLINK raw sums"], "", ""),
        (["SET raw 1"], "sums", ""),
        (["SADD set a", "SUNIONSTORE raw set"], "sums", ""),
        (["RENAME raw moved"], "moved sums", ""),
        (["SET text 1", "RENAME text raw"], "sums", ""),
        (["COPY raw copy"], "copy raw sums", ""),
        (["COPY raw copy DB 1"], "raw sums", "copy"),
        (["MOVE raw 1"], "sums", "raw"),
        (["SWAPDB 0 1"], "", "raw sums"),
        (["COPY raw copy DB 1", "FLUSHDB"], "", "copy"),
        (["FLUSHALL", "TS.ADD new 1 1 LABELS room hall"], "new", ""),
        (["TS.ALTER raw LABELS room shed"], "sums", ""),
        (["TS.ALTER raw LABELS"], "sums", ""),
        (["TS.CREATE bare", "TS.ALTER bare LABELS room hall"], "bare raw sums", ""),
    ],
)
def test_the_index_follows_a_command(client, connect, lines, here, in_other):
    other = connect()
    assert run(other, "SELECT 1", "TS.QUERYINDEX room=hall") == []
    run(client, *lines)
    assert (in_hall(client), in_hall(other)) == (here, in_other)


def test_a_restored_series_is_indexed_and_has_no_rules(client):
    assert client("RESTORE", "again", 0, client("DUMP", "raw")) == OK
    assert client("RESTORE", "raw", 0, client("DUMP", "raw"), "REPLACE") == OK
    assert in_hall(client) == "again raw sums"
    assert [links(client, key) for key in ("again", "raw", "sums")] == [(None, [])] * 3


def test_a_copy_has_no_rules_even_under_the_old_name(client):
    run(client, "COPY raw copy", "RENAME copy raw", "TS.ADD raw 21 1")
    assert (links(client, "raw"), samples(client, "sums")) == ((None, []), [(0, 3)])


def test_rules_follow_a_rename_of_either_key(client):
    run(client, "RENAME raw source", "RENAME sums totals", "TS.ADD source 21 1")
    assert (links(client, "source"), links(client, "totals")) == (
        (None, [b"totals"]),
        (b"source", []),
    )
    assert samples(client, "totals") == [(0, 3), (10, 4)]


def test_a_compaction_renamed_over_another_keeps_only_its_own_rule(client):
    run(client, "TS.CREATE peaks", "TS.CREATERULE raw peaks AGGREGATION max 5", "RENAME peaks sums")
    assert info(client, "raw")["rules"] == [[b"sums", 5, "MAX", 0]]


@pytest.mark.parametrize(("old", "new"), [("raw", "sums"), ("sums", "raw")])
def test_a_series_renamed_over_its_partner_has_no_rule(client, old, new):
    run(client, f"RENAME {old} {new}", f"TS.ADD {new} 100 1")
    assert links(client, new) == (None, [])


def test_a_new_series_under_a_compactions_name_is_left_alone(client):
    run(client, "DEL sums", "TS.CREATE sums", "TS.ADD raw 21 1")
    assert (links(client, "raw"), samples(client, "sums")) == ((None, []), [])


@pytest.mark.parametrize(("gone", "left"), [("raw", "sums"), ("sums", "raw")])
def test_a_key_that_has_expired_leaves_the_index_and_its_rule(client, clock, gone, left):
    client("EXPIRE", gone, 1)
    clock.advance(2)
    assert links(client, left) == (None, [])
    assert [row[0] for row in client("TS.MGET", "FILTER", "room=hall")] == [left.encode()]
    assert client("TS.ADD", left, 100, 1) == 100


def test_an_evicted_key_leaves_the_index_and_its_rule(client):
    run(client, "EXPIRE sums 1000", "CONFIG SET maxmemory-policy volatile-ttl maxmemory 1")
    assert client("TS.ADD", "raw", 21, 1).text.startswith("OOM")
    run(client, "CONFIG SET maxmemory 0", "TS.ADD raw 21 1")
    assert (in_hall(client), links(client, "raw")) == ("raw", (None, []))


def test_the_index_is_counted_and_shrinks_without_a_query(client, engine):
    def size_with(labels):
        run(client, *(f"TS.CREATE s{n} LABELS {labels}" for n in range(2000)))
        return engine.keyspace.used_memory

    def remove_all():
        run(client, *(f"DEL s{n}" for n in range(2000)))
        return engine.keyspace.used_memory

    indexed, emptied = size_with("room shed"), remove_all()
    run(client, "FLUSHALL")
    unindexed, bare = size_with("room shed"), remove_all()
    assert indexed - unindexed > 2000 * 32
    # One page of entries stays.
    assert emptied - bare < (indexed - unindexed) / 2


def test_rules_are_followed_in_their_own_database(client):
    run(client, "SWAPDB 0 1", "SELECT 1", "TS.ADD raw 3 10", "TS.DEL raw 1 1")
    assert samples(client, "sums", "LATEST") == [(0, 12), (10, 4)]


@pytest.mark.parametrize(("write", "is_seen"), [("12 1", False), ("21 1", True), ("3 1", True)])
def test_watch_sees_a_bucket_reach_its_compaction(client, connect, write, is_seen):
    watcher = connect()
    watcher("WATCH", "sums")
    run(client, f"TS.ADD raw {write}")
    assert (watcher.pipeline([["MULTI"], ["EXEC"]])[1] == NULL_ARRAY) is is_seen


def test_a_compactions_event_comes_before_its_sources(client, connect):
    listener = connect()
    run(client, "CONFIG SET notify-keyspace-events Ed")
    listener("PSUBSCRIBE", "*")
    run(client, "TS.ADD raw 21 1")
    assert [listener.read()[2:] for _ in range(2)] == [
        [b"__keyevent@0__:ts.add:dest", b"sums"],
        [b"__keyevent@0__:ts.add", b"raw"],
    ]
