import subprocess

import pytest
import redis

from russet.cli.top import keys
from russet.cli.top.nodes import Fleet
from tests.cli.terminal import RUSSET, Terminal
from tests.support.clusters import ask, form_cluster, start_node
from tests.support.servers import free_port
from tests.support.waiting import eventually


def fleet_of(port):
    fleet = Fleet({"host": "127.0.0.1", "port": port, "unix_socket_path": None})
    fleet.read(), fleet.read(), fleet.read()
    return fleet


@pytest.fixture
def port(russet_store):
    return int(russet_store.serve().rpartition(":")[2])


@pytest.fixture(params=["russet", "redis", "valkey"])
def any_port(request, start_server):
    if request.param == "russet":
        return request.getfixturevalue("port")
    return start_server(request.param).port


@pytest.fixture
def data(any_port):
    with redis.Redis("127.0.0.1", any_port) as client:
        yield client


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_a_replica_set_is_found_from_any_member(start_server, peer):
    master = start_server(peer, repl_diskless_sync_delay=0)
    replicas = [
        start_server(kind, replicaof=("127.0.0.1", master.port)) for kind in ("russet", peer)
    ]
    eventually(lambda: ask(master, "INFO", "replication").count(b"state=online") == 2)
    fleet = fleet_of(replicas[0].port)
    lags = {node.address[1]: fleet.lag_of(node) for node in fleet.nodes}
    assert lags.pop(master.port) is None
    assert lags.keys() == {replica.port for replica in replicas}
    assert min(lags.values()) >= 0
    master.kill()
    fleet.read()
    assert [node.address[1] for node in fleet.nodes if node.latest.problem] == [master.port]


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_the_keys_of_a_cluster_come_from_every_master(start_server, peer):
    nodes = [start_node(start_server, kind) for kind in (peer, "russet")]
    form_cluster(nodes)
    ask(nodes[0], "SET", "b", 1), ask(nodes[1], "SET", "a", 1)
    steps = keys.scan(fleet_of(nodes[0].port).holders_of_keys(), "*")
    assert sorted(key.name for step in steps for key in step) == [b"a", b"b"]


def test_every_type_is_paged_whole(any_port, data):
    names = [f"m{n}" for n in range(250)]
    data.set("string", text := "你好" * 2000)
    data.rpush("list", *names), data.sadd("set", *names)
    data.hset("hash", mapping=dict.fromkeys(names, 1))
    data.zadd("zset", dict.fromkeys(names, 1.5))
    for name in names:
        data.xadd("stream", {name: 1})
    found = {
        key.type: list(keys.pages(key)) for key in next(keys.scan(fleet_of(any_port).nodes, "*"))
    }
    assert len(found["string"]) == 3
    assert "".join(found.pop("string")) == text
    assert len(found) == 5
    for pages in found.values():
        assert [page.count("\n") + 1 for page in pages] == [100, 100, 50]
        assert len(set("\n".join(pages).split("\n"))) == 250


def test_it_explains_a_missing_server_or_terminal(port):
    for each, message in (free_port(), "Connection refused"), (port, "needs a terminal"):
        run = subprocess.run([*RUSSET, "top", "-p", str(each)], capture_output=True, text=True)
        assert (run.returncode, run.stderr.count("\n")) == (1, 1)
        assert message in run.stderr


def test_it_runs_in_a_terminal(any_port, data):
    data.mset({f"filler:{n}": n for n in range(20_000)})
    data.config_set("slowlog-log-slower-than", 0)
    data.rpush("queue:[red]你好", "\x1b]2;taken\x07", *range(1, 150))
    data.config_set("slowlog-log-slower-than", -1)
    data.expire("queue:[red]你好", 300_000)
    with Terminal("top", "-p", any_port, "-i", 0.2) as terminal:
        terminal.shows("Commands/s", "Hit ratio", "master", "20,001", "RPUSH queue:[red]你好")
        terminal.press("k")
        terminal.shows("filler:", "found so far")
        assert data.info("commandstats")["cmdstat_scan"]["calls"] == 1
        terminal.press("/")
        terminal.type("queue:*"), terminal.press("Enter")
        terminal.shows(
            "─ 1 found ─", "list", "3 days", "queue:[red]你好", r"0: \x1b]2;taken\a", "Page 1"
        )
        terminal.press("n")
        terminal.shows("100: 100", "Page 2, the last")
        terminal.press("q")
        terminal.shows("status 0")
