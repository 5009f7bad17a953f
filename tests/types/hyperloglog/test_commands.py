import random

import pytest

from tests.support.wire import NULL_ARRAY, OK, Error, Tagged


@pytest.mark.parametrize("count", [0, 10, 1500, 30_000])
def test_the_string_is_the_one_that_redis_makes(client, reference, count):
    requests = [
        ["PFADD", "a", *range(count)],
        ["PFADD", "b", *range(count // 2, count + 50)],
        ["PFMERGE", "b", "a"],
        ["PFCOUNT", "a"],
        ["PFCOUNT", "a", "b"],
        ["MGET", "a", "b"],
        ["PFDEBUG", "GETREG", "b"],
    ]
    assert client.pipeline(requests) == reference.pipeline(requests)


@pytest.mark.parametrize("count", [100, 30_000])
def test_a_value_that_is_moved_from_redis_goes_on_counting(client, reference, count):
    reference("PFADD", "k", *range(count))
    client("SET", "k", reference("GET", "k"))
    requests = [["PFCOUNT", "k"], ["PFADD", "k", *range(-500, 0)], ["PFCOUNT", "k"]]
    assert client.pipeline(requests) == reference.pipeline(requests)


@pytest.mark.parametrize("count", [300, 5000])
def test_a_damaged_value_is_counted_or_refused(client, count):
    rng = random.Random(count)
    client("PFADD", "whole", *range(count))
    whole = client("GET", "whole")
    for _ in range(200):
        at = rng.randrange(len(whole))
        client("SET", "k", whole[:at] + rng.randbytes(2) + whole[at + rng.choice([2, 2, 99_999]) :])
        for request in (["PFCOUNT", "k"], ["PFADD", "k", at], ["PFMERGE", "k", "whole"]):
            reply = client(*request)
            assert not isinstance(reply, Error) or reply.text.startswith(
                ("INVALIDOBJ", "WRONGTYPE")
            )


def test_the_self_test_passes(client):
    assert client("PFSELFTEST") == OK


@pytest.mark.parametrize("count", [1, 5000])
def test_a_count_spoils_a_watch_only_if_it_refreshes_the_cache(client, reference, count):
    watched_count = [["WATCH", "k"], ["PFCOUNT", "k"], ["MULTI"], ["EXEC"]]
    requests = [["PFADD", "k", *range(count)], *watched_count, *watched_count]
    replies = client.pipeline(requests)
    assert (replies[4], replies[8]) == (NULL_ARRAY, [])
    assert replies == reference.pipeline(requests)


def test_a_count_that_refreshes_the_cache_invalidates_copies_and_raises_no_event(connect):
    client, reader = connect(), connect()
    client("PFADD", "k", "a")
    client("CONFIG", "SET", "notify-keyspace-events", "KEA")
    reader.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON"], ["GET", "k"], ["PSUBSCRIBE", "*"]])
    assert client("PFCOUNT", "k") == 1
    assert reader.read() == Tagged(">", [b"invalidate", [b"k"]])
    assert not reader.has_reply()
    reader("GET", "k")
    assert client("PFCOUNT", "k") == 1
    assert not reader.has_reply()
