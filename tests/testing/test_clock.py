from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import redis
from redis.cache import CacheConfig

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


@russet.patch()
def test_it_moves_the_store_of_a_decorated_function(russet_clock):
    client = redis.Redis(unix_socket_path="missing.sock")
    client.set("k", 1, ex=1000)
    russet_clock.advance(1001)
    assert client.get("k") is None


def test_it_refuses_to_move_in_vain(russet_clock):
    with russet.Store() as own, russet.patch(own), pytest.raises(RuntimeError, match="clock="):
        russet_clock.advance(1)


def test_advance_removes_what_has_expired(russet_patch, russet_redis, russet_clock):
    caching = redis.Redis(unix_socket_path="missing.sock", protocol=3, cache_config=CacheConfig())
    russet_redis.set("k", 1, ex=1000)
    assert caching.get("k") == b"1"
    russet_clock.advance(1001)
    assert (russet_redis.dbsize(), caching.get("k")) == (0, None)


def test_small_steps_add_up(russet_redis, russet_clock):
    russet_clock.freeze(1_700_000_000)
    for step in [0.1] * 10 + [1 / 3] * 3 + [0.001] * 1000:
        russet_clock.advance(step)
    assert russet_redis.time() == (1_700_000_003, 0)
