import os
import subprocess
import sys

import pytest

CONFTEST = """
import atexit, os, pytest, redis

r = redis.Redis("127.0.0.1", int(os.environ["PORT"]), single_connection_client=True)
r.set("imported", 1)
r.config_set("notify-keyspace-events", "KEA")
DIGEST = r.script_load("return 7")
r.function_load("#!lua name=kept\\nredis.register_function('eight', function() return 8 end)")
atexit.register(r.set, "at exit", 1)

@pytest.fixture(scope="session")
def catalogue():
    r.set("catalogue", 1, ex=1000)
    yield
    r.set("torn down", 1)

@pytest.fixture(scope="session")
def subscriber():
    subscriber = redis.Redis(connection_pool=r.connection_pool).pubsub()
    subscriber.subscribe("news")
    return subscriber
"""
SUITE = """
import time, pytest, redis
from conftest import DIGEST, r

r.set("collected", 1)
twice = pytest.mark.parametrize("turn", range(2))

@pytest.fixture(scope="module", params=[b"a", b"b"])
def shelf(request):
    r.rpush("shelf", request.param)
    return request.param

@twice
def test_what_its_fixtures_wrote(shelf, catalogue, turn, russet_clock):
    assert sorted(r.keys()) == [b"catalogue", b"shelf"]
    assert r.lpop("shelf", 5) == [shelf]
    assert 800 < r.ttl("catalogue") <= 1000
    russet_clock.advance(2000)
    assert r.keys() == []

@twice
def test_nothing_is_left_of_another(turn, russet_redis, russet_clock):
    assert r.keys() == [] and r.acl_users() == ["default"]
    assert r.config_get("maxmemory") == {"maxmemory": "0"}
    assert abs(r.time()[0] - time.time()) < 500
    assert r.config_get("notify-keyspace-events") == {"notify-keyspace-events": "AKE"}
    assert (r.evalsha(DIGEST, 0), r.fcall("eight", 0)) == (7, 8)
    assert (r.incr("n"), russet_redis.incr("n")) == (1, 2)
    r.script_flush(), r.function_flush(), r.config_set("maxmemory", "1gb"), r.acl_setuser("shop")
    russet_clock.freeze(0)

@twice
def test_a_subscriber_stays(subscriber, turn):
    assert r.publish("news", "x") == 1

class TestClosing:
    @twice
    def test_a_closed_store_is_replaced(self, turn, russet_store):
        assert (r.incr("n"), r.evalsha(DIGEST, 0)) == (1, 7)
        russet_store.close()
"""
PER_ADDRESS = """
import pytest, redis
from conftest import r

@pytest.mark.parametrize("turn", range(2))
def test_addresses_differ(turn):
    assert r.incr("n") == redis.Redis(unix_socket_path="missing.sock").incr("n") == 1
"""
SHARED_KEYS = """
import time, pytest, russet
from conftest import r

wide = pytest.fixture(scope="module")
twice = pytest.mark.parametrize("turn", range(2))

def join(name):
    r.sadd("users", name, "root"), r.set("schema", 3), r.setnx("first", name)
    r.pipeline().incrbyfloat("total", 0.5).hset("by name", name, 1).execute()
    r.eval("redis.call('RPUSH', 'order', ARGV[1])", 0, name)
    r.sunionstore("copy", "users"), r.config_set("maxmemory-samples", 9)
    r.blpop("nothing", 0.001)
    if not r.exists("once"):
        r.set("once", 1)
    return name, r.xadd("events", {"name": name}, maxlen=100)

def check(*joined):
    names = [name for name, _ in joined]
    assert r.smembers("users") == r.smembers("copy") == {b"root", *names}
    assert r.mget("schema", "first", "once") == [b"3", names[0], b"1"]
    assert float(r.get("total")) == len(names) / 2
    assert r.hkeys("by name") == r.lrange("order", 0, -1) == names
    assert [id for id, _ in r.xrange("events")] == [id for _, id in joined]
    assert r.config_get("maxmemory-samples") == {"maxmemory-samples": "9"}

@wide
def a(): return join(b"a")
@wide
def b():
    time.sleep(0.002)
    return join(b"b")
@wide
def c():
    time.sleep(0.002)
    return join(b"c")

def test_together(a, b): check(a, b)
def test_the_later_alone(b): check(b)
def test_another_alone(c): check(c)
def test_first_together_now(a, c): check(a, c)
def test_all(a, b, c): check(a, b, c)

@wide
def emptying(): r.set("early", 1), r.flushall(), r.sadd("users", "e")
def test_a_flush_alone(emptying): pass
def test_a_flush_after_another(a, emptying):
    assert (r.keys(), r.smembers("users")) == ([b"users"], {b"e"})

@wide
def brief(): r.hset("h", mapping={"brief": 1, "kept": 2}), r.hexpire("h", 1000, "brief")
@twice
def test_its_time_to_live_starts_again(brief, turn):
    assert r.httl("h", "kept") == [-1] and 999_000 < r.hpttl("h", "brief")[0] <= 1_000_000
    time.sleep(1.1 * (not turn))

@wide
def inner(): r.rpush("nested", "inner")
@wide
def outer(request):
    r.rpush("nested", "before"), request.getfixturevalue("inner"), r.rpush("nested", "after")
@twice
def test_a_fixture_within_another(outer, turn):
    assert r.lrange("nested", 0, -1) == [b"before", b"inner", b"after"]

@wide
def late(): r.get("own"), r.rpush("late", "fixture")
def test_fetching_late(request):
    r.set("own", 1), r.rpush("late", "test"), request.getfixturevalue("late")
def test_only_the_fixtures_part_is_kept(late):
    assert (r.get("own"), r.lrange("late", 0, -1)) == (None, [b"fixture"])

@wide
def master():
    with russet.Store() as store:
        yield store.serve().removeprefix("redis://").split(":")
@twice
def test_a_replica_is_a_master_again(master, turn):
    assert r.incr("n") == 1
    if not turn:
        r.replicaof(*master)
"""


@pytest.mark.parametrize(
    ("suite", "flags"),
    [
        (SUITE, ["--russet"]),
        (PER_ADDRESS, ["--russet-per-address", "-n1"]),
        (SHARED_KEYS, ["--russet"]),
    ],
    ids=["one store", "per address with xdist", "fixtures that share keys"],
)
def test_an_unchanged_suite_runs_on_stores(tmp_path, shared_redis, reference, suite, flags):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_theirs.py").write_text(suite)
    environment = os.environ | {"PORT": str(shared_redis.port)}
    command = [sys.executable, "-m", "pytest", *flags]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in run.stderr
    assert reference("DBSIZE") == 0
