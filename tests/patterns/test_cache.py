import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from redis.exceptions import ConnectionError

from russet.patterns import Cache
from tests.patterns import workers
from tests.patterns.targets import count_commands, impatient
from tests.support.waiting import eventually


def never():
    pytest.fail("the loader was called")


def failing():
    raise OSError("the database is down")


class SlowLoad:
    """A `get` in another thread, whose loader ends with the `with` block."""

    def __init__(self, cache, key, loader):
        self.began, self.may_end, self.pool = threading.Event(), threading.Event(), None
        self.cache, self.key, self.loader = cache, key, loader

    def _load(self):
        self.began.set()
        self.may_end.wait(60)
        return self.loader()

    def __enter__(self):
        self.pool = ThreadPoolExecutor()
        future = self.pool.submit(self.cache.get, self.key, self._load)
        assert self.began.wait(60)
        return future

    def __exit__(self, *exception):
        self.may_end.set()
        self.pool.shutdown()


@pytest.mark.parametrize("value", [{"a": [1, "é"]}, 0, "", False, [], None])
def test_value_is_loaded_once(r, name, value):
    cache = Cache(r, name, missing_ttl=600)
    assert cache.get(1, lambda: value) == value
    assert cache.get(1, never) == value
    cache.delete(1)
    assert cache.get(1, lambda: "new") == "new"


def test_clear_forgets_every_value_of_one_cache_with_one_command(r, name):
    cache, other = Cache(r, name, stale_for=600), Cache(r, f"{name}:other")
    for key in range(20):
        assert cache.get(key, lambda: "old") == other.get(key, lambda: "old")
    sent = count_commands(r)
    Cache(r, name).clear()
    assert sent.count("EVALSHA") == 1
    assert set(sent) <= {"EVALSHA", "EVAL"}
    with pytest.raises(OSError, match="database"):
        cache.get(0, failing)
    assert {cache.get(key, lambda: "new") for key in range(20)} == {"new"}
    assert (cache.get(1, never), other.get(1, never)) == ("new", "old")


@pytest.mark.parametrize("read_meanwhile", [False, True])
def test_clear_discards_a_load_under_way(r, name, read_meanwhile):
    cache = Cache(r, name, lease=600, timeout=0)
    with SlowLoad(cache, 1, lambda: "old"):
        cache.clear()
        if read_meanwhile:
            assert cache.get(1, lambda: "new") == "new"
    assert cache.get(1, never if read_meanwhile else lambda: "new") == "new"


def test_eviction_brings_back_nothing_that_was_cleared(r, name):
    cache = Cache(r, name)
    cache.get(1, lambda: "old")
    cache.clear()
    assert r.delete(f"russet:{{generation:{name}/}}")
    assert cache.get(1, lambda: "new") == "new"


def test_set_replaces_a_value_and_a_load_under_way(r, name):
    cache = Cache(r, name, lease=600, timeout=0, missing_ttl=600)
    with SlowLoad(cache, 1, lambda: "old"):
        cache.set(1, ("new",))
        assert cache.get(1, never) == ["new"]
    assert cache.get(1, never) == ["new"]
    cache.set(1, None)
    assert cache.get(1, never) is None
    cache.clear()
    cache.set(2, "after the clear")
    assert cache.get_many([1, 2]) == {2: "after the clear"}


def test_value_that_is_set_may_have_its_own_ttl(clocked, clock):
    cache = Cache(clocked, "a", ttl=100, jitter=0, missing_ttl=0)
    cache.set("usual", 1)
    cache.set("short", 2, ttl=10)
    cache.set("long", 3, ttl=timedelta(days=30))
    cache.set("no row", None)
    keys = ["usual", "short", "long", "no row"]
    assert cache.get_many(keys) == {"usual": 1, "short": 2, "long": 3}
    clock.advance(11)
    assert cache.get_many(keys) == {"usual": 1, "long": 3}
    clock.advance(29 * 86400)
    assert cache.get_many(keys) == {"long": 3}


def test_key_that_is_set_joins_the_bloom_filter(r, name):
    cache = Cache(r, name, bloom_capacity=100)
    cache.fill_bloom([1])
    cache.set(2, "row")
    cache.delete(2)
    assert cache.get(2, lambda: "loaded") == "loaded"


@pytest.mark.parametrize("decode_responses", [False, True])
def test_get_many_loads_what_is_absent_in_one_call(target, name, decode_responses):
    with target.connect(decode_responses=decode_responses) as r:
        cache, asked = Cache(r, name, missing_ttl=600, serializer=pickle), []

        def load(keys):
            asked.append(keys)
            return {key: key * 2 for key in keys if key != 7} | {99: "not asked for"}

        cache.set(3, "cached")
        expected = {key: key * 2 for key in range(20)} | {3: "cached", 7: None}
        assert list(cache.get_many([*range(20), 0], load).items()) == list(expected.items())
        sent = count_commands(r)
        assert cache.get_many(range(20), load) == cache.get_many(range(100)) == expected
        assert len(sent) < 10
        assert cache.get_many([], load) == {}
        assert asked == [[key for key in range(20) if key != 3]]


def test_get_many_loads_its_share_before_it_waits_for_another(r, name):
    cache, asked = Cache(r, name, lease=600), []
    with ThreadPoolExecutor() as pool:
        with SlowLoad(cache, 1, lambda: "theirs"):
            many = pool.submit(cache.get_many, [1, 2], lambda keys: asked.append(keys) or {2: "my"})
            eventually(lambda: cache.get_many([2]))
        assert (many.result(60), asked) == ({1: "theirs", 2: "my"}, [[2]])


@pytest.mark.parametrize("overtake", [Cache.clear, lambda cache: cache.delete(1)])
def test_get_many_stores_nothing_that_was_invalidated_meanwhile(r, name, overtake):
    cache = Cache(r, name)
    assert cache.get_many([1, 2], lambda _: overtake(cache) or {1: "old"}) == {1: "old", 2: None}
    assert cache.get_many([1]) == {}


def test_get_many_names_a_mistake_and_leaves_nothing(r, name):
    cache = Cache(r, name)
    with pytest.raises(TypeError, match="a list of keys"):
        cache.get_many("ab")
    with pytest.raises(TypeError, match="a dict by key, not list"):
        cache.get_many([1, 2], lambda keys: ["a", "b"])
    assert not r.exists(cache.redis_key(1), cache.redis_key(2))


def test_caches_of_one_name_each_keep_their_terms(clocked, clock):
    patient = Cache(clocked, "a", ttl=3600, missing_ttl=3600)
    strict = Cache(clocked, "a", ttl=10, missing_ttl=1)
    patient.get_many([1, 2], lambda keys: {1: "old"})
    assert strict.get_many([1, 2]) == {1: "old", 2: None}
    clock.advance(2)
    assert strict.get_many([1, 2]) == {1: "old"}
    clock.advance(9)
    with pytest.raises(OSError, match="database"):
        strict.get(1, failing)
    assert patient.get(1, never) == "old"
    assert strict.get(1, lambda: "new") == "new"


def test_caches_of_one_name_do_not_read_each_others_format(r, name):
    Cache(r, name, serializer=pickle).set(1, {1, 2})
    assert Cache(r, name).get(1, lambda: "json") == "json"
    assert Cache(r, name, serializer=pickle).get(1, lambda: b"pickle") == b"pickle"


def test_serializers_of_one_class_count_by_their_settings(r, name):
    class Fields:
        def __init__(self, *names):
            self.names = names

        def dumps(self, row):
            return " ".join(map(row.get, self.names))

        def loads(self, data):
            return dict(zip(self.names, data.decode().split(), strict=True))

    row = {"id": "1", "name": "Ann"}
    Cache(r, name, serializer=Fields("id", "name")).set(1, row)
    assert Cache(r, name, serializer=Fields("id", "name")).get(1, never) == row
    assert Cache(r, name, serializer=Fields("name", "id")).get(1, lambda: row) == row


def test_read_under_way_keeps_what_is_set_after_a_clear(r, name, monkeypatch):
    reader, writer = Cache(r, name), Cache(r, name)
    run_all = reader._caller.run_all

    async def overtaken(calls):
        monkeypatch.undo()
        replies = await run_all(calls)
        writer.clear(), writer.set(1, "set")
        return replies

    monkeypatch.setattr(reader._caller, "run_all", overtaken)
    assert reader.get(1, never) == "set"


def test_large_batch_is_stored_though_that_takes_longer_than_a_lease(clocked, clock):
    cache = Cache(clocked, "a", lease=1.0)
    cache.get_many(range(500), lambda absent: clock.advance(1.2) or dict.fromkeys(absent, "row"))
    assert len(cache.get_many(range(500))) == 500


def test_miss_gives_what_a_hit_would(r, name):
    assert Cache(r, name).get(1, lambda: {1: (2, 3)}) == {"1": [2, 3]}


@pytest.mark.parametrize("protocol", [2, 3])
def test_binary_values_pass_through_a_client_that_decodes(target, name, protocol):
    with target.connect(decode_responses=True, protocol=protocol) as r:
        cache = Cache(r, name, serializer=pickle)
        cache.get("a", lambda: {b"\xff"})
        assert cache.get("a", never) == {b"\xff"}


def test_missing_row_is_remembered_briefly(r, name):
    cache = Cache(r, name, ttl=1000, stale_for=1000, missing_ttl=60)
    assert cache.get(1, lambda: None) is None
    assert 0 < r.ttl(cache.redis_key(1)) <= 60
    forgetful = Cache(r, name, missing_ttl=0)
    assert [forgetful.get(2, lambda: None), forgetful.get(2, lambda: 5)] == [None, 5]


def test_bloom_filter_turns_unknown_keys_away(r, name):
    cache, loaded = Cache(r, name, bloom_capacity=600), []
    cache.fill_bloom(range(600))
    assert all(cache.get(key, lambda: "row") for key in range(0, 600, 20))
    for key in range(1000, 1150):
        cache.get(key, lambda key=key: loaded.append(key))
    assert len(loaded) < 8
    assert not r.exists(cache.redis_key(1000))
    cache.add_to_bloom(1000)
    assert cache.get("1000", lambda: "row") == "row"


def test_bloom_filter_that_is_incomplete_hides_no_row(r, name):
    cache = Cache(r, name, bloom_capacity=100)

    def evicted_midway():
        yield from range(500)
        assert r.delete(f"russet:{{bloom:{name}/}}")
        yield 500

    cache.add_to_bloom(1)
    assert cache.get("a", lambda: "row") == "row"
    cache.fill_bloom(evicted_midway())
    assert cache.get(3, lambda: "row") == "row"


def test_bloom_filter_of_another_size_is_not_trusted(r, name):
    Cache(r, name, bloom_capacity=100).fill_bloom([1])
    resized = Cache(r, name, bloom_capacity=200)
    assert resized.get(1, lambda: "row") == "row"
    with pytest.raises(ValueError, match="another capacity"):
        resized.add_to_bloom(2)


def test_one_process_loads_a_hot_key(target, r, name, race):
    race(workers.read_hot_key, target, name)
    assert r.get(f"{name}:loads") == b"1"


@pytest.mark.parametrize(("loader", "expected"), [(lambda: "first", "first"), (failing, "second")])
def test_waiters_are_woken_when_the_load_ends(target, r, name, monkeypatch, loader, expected):
    monkeypatch.setattr("russet.patterns._caller._LONGEST_BLOCK", 600)
    with target.connect(socket_timeout=None) as other, ThreadPoolExecutor() as pool:
        cache, sent = Cache(other, name, timeout=100), count_commands(other)
        with SlowLoad(Cache(r, name, lease=100), "hot", loader):
            waiters = [pool.submit(cache.get, "hot", lambda: "second") for _ in range(3)]
            eventually(lambda: sent.count("XREAD") == 3)
        assert [waiter.result(30) for waiter in waiters] == [expected] * 3


def test_dead_loader_is_replaced(target, r, name, spawn):
    spawn(workers.die_loading, target, name).join(60)
    assert Cache(r, name).get("hot", lambda: "mine") == "mine"


def test_live_loader_may_outlast_its_lease(clocked, clock, watchdog_periods):
    cache = Cache(clocked, "a", lease=600, timeout=0.01)
    with SlowLoad(cache, "hot", lambda: "slow"):
        for _ in range(3):
            clock.advance(400)
            eventually(lambda: clocked.ttl(cache.redis_key("hot")) == 600)
        with pytest.raises(TimeoutError):
            cache.get("hot", never)
    assert cache.get("hot", never) == "slow"


def test_old_value_is_served_for_a_limited_time(clocked, clock):
    cache = Cache(clocked, "a", ttl=100, jitter=0, stale_for=50)
    cache.get("hot", lambda: "old")
    clock.advance(99)
    assert cache.get("hot", never) == "old"
    clock.advance(2)
    assert [cache.get("hot", failing), cache.get("hot", never)] == ["old", "old"]
    clock.advance(50)
    with pytest.raises(OSError, match="database"):
        cache.get("hot", failing)


@pytest.mark.parametrize("loader", [failing, object])
def test_failed_load_leaves_nothing(r, name, loader):
    cache = Cache(r, name)
    with pytest.raises((OSError, TypeError)):
        cache.get(1, loader)
    assert not r.exists(cache.redis_key(1))


@pytest.mark.parametrize(
    "due_at_once", [{"ttl": 0.001, "stale_for": 600}, {"ttl": 600, "refresh_ahead": 0.999999}]
)
def test_old_value_is_served_while_one_caller_refreshes(r, name, due_at_once):
    Cache(r, name, **due_at_once).get("hot", lambda: "old")
    time.sleep(0.003)
    cache = Cache(r, name, lease=60)
    with SlowLoad(cache, "hot", lambda: "new") as refresher:
        assert cache.get("hot", never) == "old"
    assert [refresher.result(), cache.get("hot", never)] == ["new", "new"]


def test_failed_refresh_serves_the_old_value(r, name, caplog):
    cache = Cache(r, name, ttl=0.001, stale_for=600)
    cache.get("hot", lambda: "old")
    time.sleep(0.003)
    assert cache.get("hot", failing) == "old"
    assert "the database is down" in caplog.text


def test_ttls_are_spread_below_the_limit(r, name):
    cache = Cache(r, name, ttl=100_000, jitter=0.5)
    for key in range(40):
        cache.get(key, lambda: 1)
    ttls = sorted(r.ttl(cache.redis_key(key)) for key in range(40))
    assert 49_000 < ttls[0] < 75_000 < ttls[-1] <= 100_000


def test_decorator_keys_calls_by_their_meaning(r, name):
    calls = []

    @Cache(r, name).cached()
    def price(item, currency="EUR"):
        """The price."""
        calls.append((item, currency))
        return len(calls)

    assert [price(1), price(item=1), price(1, "EUR"), price("1"), price(1, "USD")] == [
        1,
        1,
        1,
        2,
        3,
    ]
    assert r.exists(price.redis_key(1))
    price.delete(item=1)
    assert (price(1), price.__doc__) == (4, "The price.")
    with pytest.raises(TypeError, match="pass key="):
        price(object())


def test_decorator_takes_a_key_function_and_suits_methods(r, name):
    cache = Cache(r, name)

    class Shop:
        @cache.cached(key=lambda self, item: item)
        def price(self, item):
            return item * 2

    assert Shop().price(4) == cache.get(4, never) == 8


def test_outage_raises_unless_the_cache_fails_open(start_server):
    server = start_server("redis")
    r = impatient(server.port)
    assert Cache(r, "a").get(1, lambda: server.kill() or "loaded") == "loaded"
    with pytest.raises(ConnectionError):
        Cache(r, "a").get(1, never)
    assert Cache(r, "a", fail_open=True).get(1, lambda: (1, 2)) == [1, 2]
    assert Cache(r, "a", fail_open=True).get_many([1, 2], lambda _: {1: "a"}) == {1: "a", 2: None}


@pytest.mark.parametrize(
    "option",
    [
        {"ttl": 0},
        {"jitter": 1},
        {"refresh_ahead": -0.1},
        {"stale_for": -1},
        {"bloom_capacity": 10**10},
        {"bloom_error_rate": 0, "bloom_capacity": 1},
    ],
)
def test_senseless_option_is_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        Cache(None, "a", **option)
