import asyncio
import subprocess
import sys
from datetime import timedelta

import freezegun
import pytest
import redis
import redis.asyncio

from tests.support.servers import free_port


def test_the_fixtures_share_one_store(russet_redis, russet_async_redis, russet_url):
    assert russet_redis.incr("n") == 1
    assert asyncio.run(russet_async_redis.incr("n")) == 2
    with redis.Redis.from_url(russet_url) as client:
        assert client.incr("n") == 3


def test_the_clock_expires_keys(russet_redis, russet_clock):
    russet_redis.set("soon", 1, ex=60), russet_redis.set("later", 1, ex=7200)
    russet_clock.advance(61)
    assert russet_redis.keys() == [b"later"]
    russet_clock.advance(timedelta(hours=2))
    assert russet_redis.keys() == []


@pytest.mark.parametrize(
    "build",
    [
        lambda module, port: module.Redis(host="127.0.0.1", port=port, password="secret"),
        lambda module, port: module.StrictRedis(host="127.0.0.1", port=port, ssl=True),
        lambda module, port: module.from_url(f"redis://user:secret@127.0.0.1:{port}/0"),
        lambda module, port: module.Redis(unix_socket_path="missing.sock"),
        lambda module, port: module.Redis(
            connection_pool=module.BlockingConnectionPool(host="127.0.0.1", port=port)
        ),
    ],
)
def test_the_patch_catches_clients_that_code_builds(russet_patch, russet_redis, build):
    port = free_port()
    assert build(redis, port).incr("n") == 1
    assert asyncio.run(build(redis.asyncio, port).incr("n")) == 2
    assert russet_redis.get("n") == b"2"


SUITE = """
import sys
import pytest
import redis

BUILT_AT_IMPORT = redis.Redis(unix_socket_path="missing.sock", db=2)

@pytest.mark.parametrize("turn", range(4))
def test_each_has_a_store_of_its_own(russet_patch, russet_url, turn):
    assert BUILT_AT_IMPORT.incr("n") == 1
"""
LIGHT = """
import sys

def test_nothing_is_loaded(request):
    assert request.config.pluginmanager.has_plugin("russet")
    assert not {"redis", "uvloop", "russet._core", "russet.kernel"} & set(sys.modules)
"""


@pytest.mark.parametrize(
    ("suite", "flags"), [(SUITE, ["-n2"]), (LIGHT, [])], ids=["xdist", "light"]
)
def test_it_works_in_another_project(tmp_path, suite, flags):
    (tmp_path / "test_theirs.py").write_text(suite)
    command = [sys.executable, "-m", "pytest", *flags]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_freezegun_moves_the_clock_for_every_client(russet_url):
    with freezegun.freeze_time("2001-02-03"), redis.Redis.from_url(russet_url) as client:
        assert client.time() == (981_158_400, 0)
