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


@pytest.mark.parametrize(
    ("suite", "flags"),
    [(SUITE, ["--russet"]), (PER_ADDRESS, ["--russet-per-address", "-n1"])],
    ids=["one store", "per address with xdist"],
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
