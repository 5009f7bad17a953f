"""Failovers among real processes: russet, Redis and Valkey in each role."""

import contextlib

import pytest
import redis
import trustme

from tests.support.sentinels import NAME, Deployment, SentinelProcess, fields
from tests.support.servers import free_port
from tests.support.waiting import eventually


def write(client, key):
    with contextlib.suppress(redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
        return client.set(key, "yes")


def survive_a_crash(deployment):
    """Kill the master, write through redis-py to the next, and bring the old one back."""
    discovery = deployment.redis_py(socket_timeout=10)
    old = eventually(deployment.agreed_master, 60)
    with discovery.master_for(NAME) as client, discovery.slave_for(NAME) as reader:
        replicas = len(deployment.servers) - 1
        eventually(lambda: write(client, "before") and client.wait(replicas, 5000) == replicas)
        old.kill()
        eventually(lambda: write(client, "after"), 90)
        assert client.get("before") == b"yes"
        eventually(lambda: reader.get("after"))
    assert eventually(deployment.agreed_master, 60) is not old
    return old


@pytest.mark.parametrize("kind", ["redis", "russet"])
def test_ours_fail_over_and_bring_the_old_master_back(tmp_path, kind):
    with Deployment(tmp_path, [kind] * 3, ["russet"] * 3) as deployment:
        old = survive_a_crash(deployment).start()
        assert eventually(deployment.agreed_master, 60) is not old
        with old.client() as client:
            assert client("GET", "after") == b"yes"


def test_real_sentinels_fail_russet_over(tmp_path):
    with Deployment(tmp_path, ["russet"] * 3, ["redis", "redis", "valkey"]) as deployment:
        survive_a_crash(deployment)


@pytest.mark.parametrize(("leader", "voter"), [("russet", "redis"), ("redis", "russet")])
def test_one_kind_elects_the_other(tmp_path, leader, voter):
    with Deployment(tmp_path, [leader, voter], [leader, voter]) as deployment:
        elected, backer = deployment.sentinels
        assert backer("SET", NAME, "quorum", 9) == "OK"  # It can then vote, but never stand.
        old = survive_a_crash(deployment)
        assert "+elected-leader" in elected.log()
        assert f"+vote-for-leader {elected('MYID').decode()}" in backer.log()
        old.start()
        eventually(deployment.agreed_master, 60)


def test_file_moves_from_redis_to_russet_and_back(tmp_path):
    lines = (f'sentinel auth-user {NAME} "two words"', f"sentinel rename-command {NAME} SCRIPT S")
    kept = ("port", "config-epoch", "num-slaves", "num-other-sentinels", "failover-timeout")
    with Deployment(tmp_path, ["redis"] * 2, ["redis", "russet"], *lines) as deployment:
        sentinel, other = deployment.sentinels
        eventually(lambda: other("FAILOVER", NAME) == "OK")
        eventually(lambda: deployment.agreed_master() is deployment.servers[1], 60)

        def state():
            return sentinel("MYID"), [sentinel.master()[name] for name in kept]

        before = state()
        for process in (other, *deployment.servers):
            process.kill()
        for kind in ("russet", "redis", "valkey", "russet"):
            sentinel.kill()
            sentinel.kind = kind
            sentinel.start()
            assert state() == before
        assert set(lines) <= set(sentinel.file.read_text().splitlines())


def test_passwords_of_servers_and_of_sentinels(tmp_path, start_server):
    server = start_server(
        "redis", user=("watch", "on", ">pass word", "+@all", "&*"), requirepass="x"
    )
    lines = (
        "requirepass shared",
        f"sentinel monitor {NAME} 127.0.0.1 {server.port} 2",
        f"sentinel auth-user {NAME} watch",
    )
    with (
        SentinelProcess(
            "russet", tmp_path / "a", *lines, f"sentinel auth-pass {NAME} wrong"
        ) as ours,
        SentinelProcess("redis", tmp_path / "b", *lines, f'sentinel auth-pass {NAME} "pass word"'),
        redis.Redis("127.0.0.1", ours.port, password="shared") as client,
    ):
        assert ours("MASTERS").text.startswith("NOAUTH")
        eventually(lambda: "refuses AUTH: WRONGPASS" in ours.log())
        client.execute_command("SENTINEL", "SET", NAME, "auth-pass", "pass word")

        def peers():
            return client.execute_command("SENTINEL SENTINELS", NAME)

        eventually(lambda: [p for p in peers() if str(p["flags"]).count("disconnected") == 0])
        eventually(lambda: int(peers()[0]["last-ping-sent"]) == 0)
        assert "pass word" not in ours.log()


def test_servers_and_sentinels_are_reached_over_tls(tmp_path, start_server, start_sentinel):
    authority, own, trusted = trustme.CA(), tmp_path / "own.pem", tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(own)
    files = {"tls-cert-file": own, "tls-key-file": own, "tls-ca-cert-file": trusted}
    server_port, *ports = (free_port() for _ in range(3))
    start_server("russet", tls_port=server_port, **files)
    lines = [f"{name} {path}" for name, path in files.items()]
    lines += ["tls-replication yes", f"sentinel monitor {NAME} 127.0.0.1 {server_port} 2"]
    first, _ = (start_sentinel("russet", f"tls-port {port}", *lines) for port in ports)

    def answering_peers():
        peers = map(fields, first("SENTINELS", NAME))
        return [int(peer["port"]) for peer in peers if peer["last-ping-sent"] == "0"]

    assert eventually(answering_peers) == ports[1:]
