import asyncio
import functools
import subprocess
import sys
from unittest import mock

import pytest
import redis
import redis.asyncio

import russet

pytestmark = pytest.mark.usefixtures("only_numeric_loopback")


@pytest.fixture
def swapped():
    with (
        mock.patch("redis.Redis", russet.Redis),
        mock.patch("redis.asyncio.Redis", russet.asyncio.Redis),
    ):
        yield


@pytest.fixture
def port(shared_redis, reference):
    yield shared_redis.port
    assert reference("DBSIZE") == 0


def test_a_swapped_class_has_a_store_for_each_address(swapped, port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"redis://:secret@127.0.0.1:{port}/1"
    redis.Redis("127.0.0.1", port).flushall()
    clients = [
        redis.Redis("127.0.0.1", port, 1),
        redis.Redis(host="127.0.0.1", port=port, db=1, ssl=True, single_connection_client=True),
        redis.Redis.from_url(url),
        redis.Redis(connection_pool=redis.ConnectionPool.from_url(url)),
    ]
    assert [client.incr("n") for client in clients] == [1, 2, 3, 4]
    assert asyncio.run(redis.asyncio.Redis.from_url(url).incr("n")) == 5
    assert asyncio.run(redis.asyncio.Redis(host="127.0.0.1", port=port, db=1).incr("n")) == 6
    assert redis.Redis("elsewhere", db=1).get("n") is None
    assert clients[0].connection_pool.connection_kwargs["host"] == "127.0.0.1"
    assert not list(tmp_path.iterdir())


def test_a_swapped_class_with_no_address_is_private(swapped):
    client = redis.Redis(decode_responses=True, password="secret")
    assert (client.set("k", "v"), client.get("k"), redis.Redis().get("k")) == (True, "v", None)


def test_a_client_outlives_the_swap_without_reaching_the_server(port):
    with mock.patch("redis.Redis", russet.Redis):
        client = redis.Redis(host="127.0.0.1", port=port)
    client.close()
    assert client.set("k", 1)


def test_a_swap_can_name_the_store(russet_store, russet_redis, port):
    with mock.patch("redis.Redis", functools.partial(russet.Redis, store=russet_store)):
        redis.Redis(host="127.0.0.1", port=port).incr("n")
        redis.Redis().incr("n")
    assert russet_redis.get("n") == b"2"


def test_stores_and_servers_can_be_named_during_a_swap(swapped, tmp_path, port):
    with russet.Redis(tmp_path / "data", maxmemory="1gb") as client:
        assert client.config_get("appendonly") == {"appendonly": "yes"}
    with russet.connect(f"redis://127.0.0.1:{port}") as client:
        assert client.info()["tcp_port"] == port


def test_under_a_patch_an_address_leads_to_its_store(russet_patch, russet_redis, port):
    russet.Redis(host="127.0.0.1", port=port).incr("n")
    russet.Redis.from_url(f"redis://127.0.0.1:{port}").incr("n")
    assert (russet_redis.get("n"), russet.Redis().get("n")) == (b"2", None)


@pytest.mark.parametrize("kind", [russet.Redis, russet.asyncio.Redis])
def test_the_url_of_a_server_is_refused(kind, port):
    with pytest.raises(TypeError, match=r"russet\.connect.*russet\.patch"):
        kind.from_url(f"redis://127.0.0.1:{port}")


FIRST_USED_UNDER_A_MOCK = """
import asyncio
from unittest import mock

with mock.patch("redis.Redis"), mock.patch("redis.client.Redis"), mock.patch("redis.asyncio.Redis"):
    import russet, russet.patterns

    assert russet.Redis(decode_responses=True).echo("x") == "x"
    assert asyncio.run(russet.asyncio.Redis(db=1).incr("n")) == 1
    with russet.Store() as store:
        assert russet.connect(store.url).incr("n") == 1
"""


def test_it_works_while_redis_pys_class_is_mocked():
    subprocess.run([sys.executable, "-c", FIRST_USED_UNDER_A_MOCK], check=True)


def test_from_url_reaches_the_socket_of_another_process_s_store(tmp_path, start_owner):
    owner = start_owner(tmp_path, keeper=False)
    with russet.Redis.from_url(f"unix://{tmp_path}/russet.sock") as client:
        assert client.info()["process_id"] == owner.pid


def test_a_client_that_stands_in_has_a_store():
    with russet.patch() as store:
        assert russet.Redis(host="cache.invalid").store is store
