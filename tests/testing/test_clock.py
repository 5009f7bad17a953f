from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import redis

import russet
from tests.support.waiting import eventually


def test_a_frozen_clock_moves_only_when_told(russet_redis, russet_clock):
    russet_clock.freeze(datetime(2001, 2, 3, tzinfo=UTC))
    russet_redis.set("k", 1, px=1000)
    russet_clock.advance(0.75)
    assert (russet_redis.time(), russet_redis.pttl("k")) == ((981_158_400, 750_000), 250)
    russet_clock.set(981_158_402)
    assert (russet_redis.time(), russet_redis.get("k")) == ((981_158_402, 0), None)


def test_it_runs_on_from_where_it_was_put(russet_clock):
    russet_clock.freeze(5000)
    russet_clock.unfreeze()
    eventually(lambda: 5000 < russet_clock() < 6000)
    russet_clock.set(1000)
    eventually(lambda: 1000 < russet_clock() < 2000)


@pytest.mark.parametrize("is_on_a_socket", [False, True])
@pytest.mark.parametrize(
    "wait",
    [
        lambda client: client.blpop("q", 1000),
        lambda client: client.xread({"s": "$"}, block=1_000_000),
        lambda client: client.wait(1, 1_000_000),
    ],
)
def test_advance_ends_the_waits_that_it_passes(russet_store, russet_clock, is_on_a_socket, wait):
    observer = russet.Redis(store=russet_store)
    client = redis.Redis.from_url(russet_store.url) if is_on_a_socket else observer
    with ThreadPoolExecutor(2) as threads, russet_store:
        timed, endless = threads.submit(wait, client), threads.submit(observer.blpop, "other", 0)
        eventually(lambda: observer.info()["blocked_clients"] == 2)
        russet_clock.advance(500)
        assert observer.info()["blocked_clients"] == 2
        russet_clock.advance(500)
        assert observer.info()["blocked_clients"] == 1
        assert not timed.result()
        observer.rpush("other", "x")
        assert endless.result() == (b"other", b"x")
