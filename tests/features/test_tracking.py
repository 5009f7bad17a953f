import pytest
import redis
from redis.cache import CacheConfig

from tests.support.waiting import eventually
from tests.support.wire import OK, Tagged


def invalidation(*keys):
    return Tagged(">", [b"invalidate", list(keys) or None])


@pytest.fixture
def track(connect):
    def start(*options):
        cacher = connect()
        cacher("HELLO", 3)
        assert cacher("CLIENT", "TRACKING", "ON", *options) == OK
        return cacher

    return start


def heard(cacher):
    return [cacher.read() for _ in range(10) if cacher.has_reply()]


def write(client, keys):
    client.pipeline(["SET", key, "v"] for key in keys)


def test_an_eviction_is_heard_of_before_the_reply_of_the_command_that_caused_it(client, track):
    cacher = track()
    cacher.pipeline([["SET", "a", "v", "EX", 100], ["GET", "a"]])
    client("CONFIG", "SET", "maxmemory-policy", "volatile-random", "maxmemory", 1)
    cacher.send("GET", "a")
    assert heard(cacher) == [invalidation(b"a"), None]


def test_expiry_and_flushes_invalidate(engine, client, track, clock):
    cacher = track("NOLOOP")
    cacher.pipeline([["SET", "a", "v"], ["EXPIRE", "a", 1], ["GET", "a"]])
    clock.advance(2)
    engine.tick()
    client("FLUSHALL")
    assert heard(cacher) == [invalidation(b"a"), invalidation()]


def test_a_script_tracks_what_it_reads_and_not_what_it_declares(client, track):
    cacher = track("NOLOOP")
    cacher("EVAL_RO", "return redis.call('GET', 'a')", 1, "b")
    cacher("EVAL", "redis.call('GET', 'c'); redis.call('SET', 'c', 1)", 0)
    write(client, "abc")
    assert heard(cacher) == [invalidation(b"a")]


@pytest.mark.parametrize(
    ("mode", "answer", "keys"), [("OPTIN", "YES", "ab"), ("OPTOUT", "NO", "c")]
)
@pytest.mark.parametrize(
    "reads",
    [
        [["MULTI"], ["GET", "a"], ["GET", "b"], ["EXEC"]],
        [["EVAL", "redis.call('GET', 'a'); redis.call('GET', 'b')", 0]],
    ],
)
def test_caching_covers_one_whole_transaction_or_script(client, track, mode, answer, keys, reads):
    cacher = track(mode)
    cacher.pipeline([["CLIENT", "CACHING", answer], *reads, ["GET", "c"]])
    write(client, "abc")
    assert heard(cacher) == [invalidation(key.encode()) for key in keys]


def test_a_broadcast_gathers_the_keys_of_each_prefix(client, track):
    cacher = track("BCAST", "PREFIX", "a", "PREFIX", "b", "NOLOOP")
    write(cacher, ["a3"])
    client("MULTI")
    write(client, ["a2", "b1", "a1", "a2", "c1"])
    client("EXEC")
    assert heard(cacher) == [invalidation(b"a1", b"a2"), invalidation(b"b1")]
    client("DEL", "b1")
    assert heard(cacher) == [invalidation(b"b1")]
    assert "overlaps" in cacher("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "ab").text


def test_a_key_reaches_the_listeners_of_each_of_its_prefixes(client, track):
    cachers = {prefix: track("BCAST", "PREFIX", prefix) for prefix in ("", "a", "b", "ab", "abc")}
    cachers["b"]("CLIENT", "TRACKING", "OFF")
    write(client, ["ab", "b"])
    assert [prefix for prefix, each in cachers.items() if heard(each)] == ["", "a", "ab"]


def test_a_redirect_reaches_a_subscriber_until_that_goes(client, connect, track):
    with connect() as listener:
        target = listener("CLIENT", "ID")
        listener("SUBSCRIBE", "__redis__:invalidate")
        cacher = track("REDIRECT", target)
        cacher("EXISTS", "a", "b")
        write(client, "a")
        assert heard(listener) == [[b"message", b"__redis__:invalidate", [b"a"]]]
    write(client, "b")
    assert heard(cacher) == [Tagged(">", [b"tracking-redir-broken", target])]
    assert b" flags=tR " in cacher("CLIENT", "INFO").value


def test_a_full_table_has_clients_drop_the_oldest_keys(client, track):
    cacher = track()
    client("CONFIG", "SET", "tracking-table-max-keys", 2)
    assert cacher("EXISTS", "a", "b", "c") == 0
    client("CONFIG", "SET", "tracking-table-max-keys", 1)
    assert heard(cacher) == [invalidation(b"a"), invalidation(b"b")]


def test_a_served_wait_gets_its_reply_before_its_invalidation(engine, client, track):
    cacher = track()
    cacher("LLEN", "to")
    cacher.send("BLMOVE", "from", "to", "LEFT", "LEFT", 0)
    client("RPUSH", "from", "item")
    engine.run_timers()
    assert heard(cacher) == [b"item", invalidation(b"to")]


def test_the_cache_of_redis_py_is_used_and_kept_fresh(start_server):
    server = start_server()
    with (
        server.client() as writer,
        redis.Redis("127.0.0.1", server.port, protocol=3, cache_config=CacheConfig()) as cached,
    ):
        writer("SET", "k", "old")
        assert [cached.get("k") for _ in range(5)] == [b"old"] * 5
        assert b"cmdstat_get:calls=1," in writer("INFO", "commandstats")
        writer("SET", "k", "new")
        eventually(lambda: cached.get("k") == b"new")
