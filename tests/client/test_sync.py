import copy
import gc
import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import russet
from tests.support.waiting import eventually


def test_it_is_a_redis_client_with_data_of_its_own():
    first, second = russet.Redis(), russet.Redis(":memory:")
    assert isinstance(first, redis.Redis)
    assert (first.set("k", 1), first.get("k"), second.get("k")) == (True, b"1", None)


def test_clients_of_one_store_share_its_databases(russet_store):
    third, other = russet.Redis(store=russet_store, db=3), russet.Redis(store=russet_store)
    third.set("k", 1)
    assert other.get("k") is None
    other.select(3)
    assert other.get("k") == b"1"


@pytest.mark.parametrize(
    ("args", "options"),
    [
        ((), {"host": "localhost"}),
        ((), {"port": 6379}),
        ((), {"unix_socket_path": "redis.sock"}),
        (("localhost", 6379), {}),
        (("redis://localhost",), {}),
        (("localhost",), {}),
        (("127.0.0.1",), {}),
        (("localhost:6379/0",), {}),
        ((6379,), {}),
    ],
)
@pytest.mark.parametrize("kind", [russet.Redis, russet.asyncio.Redis])
def test_an_address_points_to_connect(kind, args, options):
    with pytest.raises(TypeError, match=r"russet\.connect"):
        kind(*args, **options)


def test_other_keywords_are_settings_of_its_own_store(russet_store):
    assert russet.Redis(maxmemory="1mb").config_get("maxmemory") == {"maxmemory": "1048576"}
    with pytest.raises(TypeError, match="maxmemory cannot be given with store="):
        russet.Redis(store=russet_store, maxmemory="1mb")


def test_its_pool_serves_other_clients(russet_redis):
    russet_redis.set("k", 1)
    pool = russet_redis.connection_pool
    rebuilt = redis.ConnectionPool(pool.connection_class, **pool.connection_kwargs)
    assert copy.deepcopy(pool.connection_kwargs["path"]).store is russet_redis.store
    for each in (pool, rebuilt):
        assert redis.Redis(connection_pool=each).get("k") == b"1"
        assert russet.Redis(connection_pool=each).get("k") == b"1"


def test_from_url_reaches_a_server(russet_store, russet_redis):
    russet_redis.set("k", 1)
    for url in (russet_store.url, russet_store.serve()):
        with russet.Redis.from_url(url, decode_responses=True) as client:
            assert client.get("k") == "1"


def test_a_pipeline_may_outlive_its_client():
    pipe = russet.Redis().pipeline()
    gc.collect()
    assert pipe.incr("n").incr("n").execute() == [1, 2]


def test_a_closed_client_connects_again_to_the_same_data(tmp_path):
    for client in (russet.Redis(), russet.Redis(tmp_path)):
        with client:
            client.set("k", 1)
        with client:
            assert client.get("k") == b"1"


def test_a_single_connection_client_keeps_its_state(russet_store):
    client = russet.Redis(store=russet_store, single_connection_client=True, client_name="one")
    client.execute_command("MULTI")
    client.set("k", 1)
    assert client.execute_command("EXEC") == [b"OK"]
    assert client.client_info()["name"] == "one"


def test_a_changed_watch_aborts(russet_redis):
    with russet_redis.pipeline() as pipe:
        pipe.watch("k")
        russet_redis.set("k", 1)
        pipe.multi()
        with pytest.raises(redis.WatchError):
            pipe.set("k", 2).execute()


def test_threads_never_see_half_a_transaction(russet_redis):
    russet_redis.mset({"a": 0, "b": 0})

    def move(_):
        for _ in range(200):
            russet_redis.pipeline().decr("a").incr("b").execute()
            assert sum(map(int, russet_redis.mget("a", "b"))) == 0

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(move, range(4)))
    assert russet_redis.get("b") == b"800"


def test_a_blocked_thread_is_served_by_another(russet_redis):
    with ThreadPoolExecutor(1) as threads:
        popped = threads.submit(russet_redis.blpop, "q", 60)
        eventually(lambda: russet_redis.info()["blocked_clients"])
        russet_redis.rpush("q", "job")
        assert popped.result() == (b"q", b"job")


def test_a_socket_timeout_ends_a_wait_and_takes_nothing(russet_store):
    client = russet.Redis(store=russet_store, socket_timeout=0.01)
    with pytest.raises(redis.TimeoutError):
        client.blpop("q")
    assert (client.rpush("q", 1), client.llen("q")) == (1, 1)


def test_a_script_is_killed_from_another_thread():
    client = russet.Redis(busy_reply_threshold=10)

    def is_busy():
        try:
            client.get("k")
        except redis.ResponseError as error:
            return "BUSY" in str(error)

    with ThreadPoolExecutor(1) as threads:
        script = threads.submit(client.eval, "while true do end", 0)
        eventually(is_busy)
        client.script_kill()
        assert "killed" in str(script.exception())


def test_a_password_is_asked_of_embedded_clients_too():
    with russet.Store(requirepass="secret") as store:
        with pytest.raises(redis.AuthenticationError):
            russet.Redis(store=store).get("k")
        assert russet.Redis(store=store, password="secret").set("k", 1)


def test_the_client_side_cache_is_invalidated(russet_store, russet_redis):
    cache = pytest.importorskip("redis.cache", reason="redis-py 5.0 has no client-side cache")
    cached = russet.Redis(store=russet_store, protocol=3, cache_config=cache.CacheConfig())
    russet_redis.set("k", 1)
    assert [cached.get("k"), cached.get("k")] == [b"1", b"1"]
    assert russet_redis.info("commandstats")["cmdstat_get"]["calls"] == 1
    russet_redis.set("k", 2)
    assert cached.get("k") == b"2"


def test_monitor_shows_embedded_calls(russet_redis):
    russet_redis.ping()
    with russet.Redis(connection_pool=russet_redis.connection_pool).monitor() as monitor:
        russet_redis.set("k", 1)
        seen = (monitor.next_command()["command"] for _ in range(10))
        assert "SET k 1" in seen


def test_a_subclass_that_wraps_execute_command_sees_every_command():
    seen = []

    class Traced(russet.Redis):
        def execute_command(self, *args, **options):
            seen.append(args[0])
            return super().execute_command(*args, **options)

    client = Traced()
    for _ in range(2):
        client.set("k", 1), client.get("k"), client.lpush("l", 1)
    assert seen == ["SET", "GET", "LPUSH"] * 2


def test_a_response_callback_applies_to_hot_methods(russet_redis):
    russet_redis.set("k", 1)
    russet_redis.set_response_callback("GET", int)
    assert russet_redis.get("k") == 1


def test_a_listener_thread_gets_messages(russet_redis):
    arrived, listener = threading.Event(), russet_redis.pubsub()
    listener.subscribe(news=lambda message: arrived.set())
    worker = listener.run_in_thread(0.01)
    assert russet_redis.publish("news", "x") == 1
    assert arrived.wait(30)
    worker.stop()
    worker.join()


def test_the_hottest_methods_take_redis_pys_keywords_and_callbacks(russet_redis):
    r = russet_redis
    assert r.set(name="k", value=1.5) is True
    assert r.set("k", 2, None, None, True) is None
    assert r.hset("h", mapping={"a": 1}) + r.hset(name="h", key="b", value=2) == 2
    assert (r.zadd("z", {"m": 1}), r.zadd("z", {"m": 2}, ch=True)) == (1, 1)
    assert r.lpush("l", 1, memoryview(b"2")) == 2
    with pytest.raises(redis.DataError):
        r.lpush("l", None)
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        r.get("l")
    r.set_response_callback("GET", float)
    assert (r.get(name="k"), copy.copy(r).get("k")) == (1.5, 1.5)


def test_time_keeps_to_the_system_clock_between_its_readings(russet_redis):
    for _ in range(2000):
        before = time.time()
        seconds, microseconds = russet_redis.time()
        assert before - 0.001 < seconds + microseconds / 1e6 < time.time() + 0.001


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_redis_pys_keywords_may_be_given_as_their_defaults():
    parameters = inspect.signature(redis.Redis).parameters
    defaults = {name: each.default for name, each in parameters.items()}
    with russet.Redis(**defaults | {"host": None, "port": None}) as client:
        assert client.pipeline().incr("n").execute() == [1]


def test_a_mistaken_argument_is_explained(russet_store, russet_redis, tmp_path):
    with pytest.raises(TypeError, match="did you mean 'decode_responses'"):
        russet.Redis(decode_response=True)
    with pytest.raises(TypeError, match="store="):
        russet.Redis(russet_store)
    with pytest.raises(TypeError, match="connection_pool"):
        russet.Redis(tmp_path, connection_pool=russet_redis.connection_pool)
    with pytest.raises(TypeError, match="clock"):
        russet.Redis(clock=5)
