import redis

import russet


def test_memory_and_a_path_are_embedded(tmp_path):
    with russet.connect(":memory:", decode_responses=True) as client:
        assert isinstance(client, russet.Redis)
        assert client.echo("x") == "x"
    with russet.connect(tmp_path / "data") as client:
        client.set("k", 1)
    with russet.connect(str(tmp_path / "data")) as client:
        assert client.get("k") == b"1"


def test_a_url_reaches_a_server(shared_redis, reference):
    with russet.connect(f"redis://127.0.0.1:{shared_redis.port}/0") as client:
        assert type(client) is redis.Redis
        client.set("k", 1)
    assert reference("GET", "k") == b"1"


def test_a_cluster_is_recognised(start_server):
    node = start_server("redis", cluster_enabled="yes", cluster_announce_ip="127.0.0.1")
    with node.client() as admin:
        admin("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    with russet.connect(f"redis://127.0.0.1:{node.port}") as client:
        assert isinstance(client, redis.RedisCluster)
