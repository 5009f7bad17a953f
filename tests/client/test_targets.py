import asyncio
import itertools
import os
from pathlib import Path

import pytest
import redis
import redis.asyncio

import russet
import russet.asyncio


def test_memory_and_a_path_are_embedded(tmp_path):
    with russet.connect(":memory:", decode_responses=True) as client:
        assert isinstance(client, russet.Redis)
        assert client.echo("x") == "x"
    with russet.connect(tmp_path / "data") as client:
        client.set("k", 1)
    with russet.connect(str(tmp_path / "data")) as client:
        assert client.get("k") == b"1"


def test_a_url_reaches_a_server(shared_redis, reference):
    with russet.connect(f"redis://127.0.0.1:{shared_redis.port}/0\r\n") as client:
        assert type(client) is redis.Redis
        client.set("k", 1)
    assert reference("GET", "k") == b"1"


def test_a_cluster_is_recognised(start_server):
    node = start_server("redis", cluster_enabled="yes", cluster_announce_ip="127.0.0.1")
    with node.client() as admin:
        admin("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    with russet.connect(f"redis://127.0.0.1:{node.port}") as client:
        assert isinstance(client, redis.RedisCluster)


@pytest.mark.skipif(redis.VERSION < (5, 1), reason="redis-py's own cluster client needs INFO")
@pytest.mark.parametrize("kind", ["redis", "valkey", "russet"])
def test_a_cluster_is_recognised_for_a_user_without_info(start_server, kind):
    rules = ("shop", "on", ">pw", "~*", "+@all", "-@dangerous")
    node = start_server(kind, cluster_enabled="yes", cluster_announce_ip="127.0.0.1", user=rules)
    url = f"redis://shop:pw@127.0.0.1:{node.port}"
    with node.client() as admin:
        admin("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        for protocol, decodes in itertools.product((2, 3), (False, True)):
            with russet.connect(url, protocol=protocol, decode_responses=decodes) as client:
                assert isinstance(client, redis.RedisCluster)
        assert admin("ACL", "LOG") == []


def test_a_cluster_without_hello_is_recognised(start_server):
    node = start_server(
        "redis", "--rename-command hello ''", cluster_enabled="yes", cluster_announce_ip="127.0.0.1"
    )
    with node.client() as admin:
        admin("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    with russet.connect(f"redis://127.0.0.1:{node.port}", protocol=2) as client:
        assert isinstance(client, redis.RedisCluster)


def test_only_a_directorys_name_makes_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for memory in (Path(":memory:"), ":MEMORY:\r\n"):
        russet.connect(memory).close()
    with pytest.raises(ValueError, match="empty"):
        russet.connect(" ")
    with pytest.raises(TypeError, match=r"redis://host:port.*'\./localhost:6379'"):
        russet.connect("localhost:6379")
    with pytest.raises(TypeError, match=r"russet\.connect"):
        russet.Store("redis://localhost")
    assert not list(tmp_path.iterdir())
    russet.connect("./localhost").close()
    assert [path.name for path in tmp_path.iterdir()] == ["localhost"]


def test_a_name_that_is_not_text_has_a_url(tmp_path_factory):
    with russet.Store(os.fsencode(tmp_path_factory.mktemp("d")) + b"/\xff") as store:
        assert russet.connect(store.url).ping()


def test_asyncio_has_the_same_choice(tmp_path, start_server):
    node = start_server("redis", cluster_enabled="yes", cluster_announce_ip="127.0.0.1")
    with node.client() as admin:
        admin("CLUSTER", "ADDSLOTSRANGE", 0, 16383)

    async def kind_for(target):
        client = await russet.asyncio.connect(target, decode_responses=True)
        if not isinstance(client, redis.asyncio.RedisCluster):
            assert await client.echo("x") == "x"
        await client.aclose()
        return type(client)

    with russet.Store() as store:
        targets = ":memory:", tmp_path / "data", store.serve(), f"redis://127.0.0.1:{node.port}"
        kinds = [asyncio.run(kind_for(target)) for target in targets]
    assert kinds == [*[russet.asyncio.Redis] * 2, redis.asyncio.Redis, redis.asyncio.RedisCluster]
