"""One node or two: their files, their sockets and their waiting clients."""

import contextlib
import os
import socket
import time

import pytest
import redis
import trustme

import russet
from russet.assembly.standard import standard_catalog
from russet.declare.contributions import Phase
from russet.declare.settings import ConfigError
from russet.kernel.engine import Engine
from tests.support.clusters import (
    ask,
    cluster_info,
    form_cluster,
    move_slot,
    node_id,
    start_node,
    view,
    wait_for_agreement,
)
from tests.support.servers import free_port
from tests.support.waiting import eventually
from tests.support.wire import OK, EngineClient, Error, info_fields

ME, OTHER = "a" * 40, "b" * 40


@pytest.fixture
def open_node(tmp_path):
    """Starts an engine in cluster mode, with no bus."""
    with contextlib.ExitStack() as engines:

        def start(**settings):
            values = {"cluster-enabled": "yes", "dir": str(tmp_path), "save": "", **settings}
            engine = engines.enter_context(
                contextlib.closing(Engine(standard_catalog().parse(values), standard_catalog()))
            )
            engine.run_phase(Phase.CONFIGURE)
            engine.run_phase(Phase.LOAD)
            return EngineClient(engine)

        yield start


def test_commands_are_refused_outside_a_cluster(client):
    for words in (["CLUSTER", "NODES"], ["CLUSTER", "ADDSLOTS", "x"], ["ASKING"], ["READONLY"]):
        assert client(*words) == Error("ERR This instance has cluster support disabled")
    assert info_fields(client, "cluster") == {"cluster_enabled": "0"}
    with pytest.raises(ConfigError, match="russet-server"):
        russet.Store(cluster_enabled=True)


def test_request_for_a_served_slot_does_not_enter_python(open_node, monkeypatch):
    client, asked, admit = open_node(), [], Engine.admit
    client("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    monkeypatch.setattr(Engine, "admit", lambda *a: asked.append(a[-1]) or admit(*a))
    client.pipeline([("SET", "a", 1), ("MSET", "{a}1", "x", "{a}2", "y"), ("COPY", "a", "{a}3")])
    assert client("MGET", "a", "b").text.startswith("CROSSSLOT")
    assert client("EVAL", "return redis.call('get', KEYS[1])", 1, "a") == b"1"
    assert [argv[0] for argv in asked] == [b"MGET", b"EVAL"]


def test_keys_of_a_slot_are_listed_after_flushes_and_reloads(open_node):
    client = open_node(**{"enable-debug-command": "yes"})
    client("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    client("FLUSHALL")
    client.pipeline(("SET", f"{{{tag}}}{number}", 1) for tag in "ab" for number in range(300))
    assert client("DEBUG", "RELOAD") == OK
    assert set(client("CLUSTER", "GETKEYSINSLOT", 3300, 999)) == set(client("KEYS", "{b}*"))
    assert client("CLUSTER", "COUNTKEYSINSLOT", 3300) == 300


def test_start_takes_unowned_slots_that_have_keys_and_empties_those_of_others(open_node, tmp_path):
    plain = open_node(**{"cluster-enabled": "no"})
    plain.pipeline([("MSET", "a", 1, "b", 2, "f", 3), ("SAVE",)])
    plain.connection.engine.close()
    (tmp_path / "nodes.conf").write_text(
        f"\ufeff{ME} :1@2 myself,master - 0 0 1 connected [3168-<-{OTHER}]\r\n"
        f"{OTHER} 127.0.0.1:3@4 master - 0 0 2 connected 3168 15495\r\n"
    )
    client = open_node()
    assert f"connected 3300 [3168-<-{OTHER}]\n".encode() in client("CLUSTER", "NODES")
    assert sorted(client("KEYS", "*")) == [b"b", b"f"]
    assert info_fields(client, "keyspace")["db0"].startswith("keys=2,")


def test_start_is_refused_with_the_cause(open_node, tmp_path):
    with pytest.raises(ConfigError, match="set cluster-port"):
        open_node(port="60000")
    with pytest.raises(ConfigError, match="CLUSTER REPLICATE"):
        open_node(replicaof="127.0.0.1 1")
    (tmp_path / "bad.conf").write_text("nonsense\n")
    with pytest.raises(ConfigError, match=r"bad\.conf, line 1"):
        open_node(**{"cluster-config-file": "bad.conf"})
    open_node()
    with pytest.raises(OSError, match=r"another process is writing .*nodes\.conf"):
        open_node()


def test_data_of_other_databases_is_refused(open_node):
    plain = open_node(**{"cluster-enabled": "no"})
    plain.pipeline([("SELECT", 1), ("SET", "a", 1), ("SAVE",)])
    plain.connection.engine.close()
    with pytest.raises(ConfigError, match="only database 0"):
        open_node()


def test_change_that_cannot_be_saved_is_reported_and_saved_later(open_node, tmp_path):
    client, file = open_node(), tmp_path / "nodes.conf"
    file.unlink()
    file.mkdir()
    assert client("CLUSTER", "ADDSLOTS", 7).text.startswith("ERR error saving")
    file.rmdir()
    assert client("CLUSTER", "SAVECONFIG") == OK
    assert "connected 7\n" in file.read_text()


def test_pipeline_of_moves_is_saved_once_and_before_any_write(open_node, tmp_path, monkeypatch):
    (tmp_path / "nodes.conf").write_text(
        f"{ME} :1@2 myself,master - 0 0 1 connected 0-16383\n{OTHER} :3@4 master - 0 0 2 connected"
    )
    client, saved = open_node(), []
    monkeypatch.setattr("russet.cluster.member.replace_file", lambda _, text: saved.append(text))
    client.pipeline(("CLUSTER", "SETSLOT", slot, "MIGRATING", OTHER) for slot in range(3300, 3400))
    assert (client("GET", "b"), saved) == (Error("ASK 3300 :3"), [])
    assert client("SET", "a", 1) == OK
    assert [text.count(b"->-") for text in saved] == [100]


def test_waiting_clients_follow_their_slot(start_server):
    source, target = start_node(start_server), start_node(start_server)
    form_cluster([source, target])
    with source.client() as blocked, source.client() as subscriber, source.client() as other:
        subscriber("SSUBSCRIBE", "b")
        blocked.send("BLPOP", "b", 0)
        other.send("XREAD", "BLOCK", 0, "STREAMS", "f", "$")
        eventually(lambda: b"blocked_clients:2" in ask(source, "INFO", "clients"))
        move_slot(3300, source, target)
        assert blocked.read() == Error(f"MOVED 3300 127.0.0.1:{target.port}")
        assert subscriber.read() == [b"sunsubscribe", b"b", 0]
        ask(source, "CLUSTER", "DELSLOTS", 0)
        assert other.read() == Error("CLUSTERDOWN The cluster is down")


def test_replica_carries_shard_messages_once_and_loses_what_its_master_loses(start_server):
    master, thief, replica = (start_node(start_server) for _ in range(3))
    form_cluster([master, thief], [replica])
    with replica.client() as subscriber:
        subscriber("SSUBSCRIBE", "f")
        for publisher, message in ((master, b"1"), (replica, b"2"), (master, b"3")):
            ask(publisher, "SPUBLISH", "f", message)
            assert subscriber.read() == [b"smessage", b"f", message]
    ask(master, "MSET", "{b}1", 1, "{b}2", 2)
    ask(master, "SET", "f", 3)
    ask(thief, "CLUSTER", "SETSLOT", 3300, "IMPORTING", node_id(master))
    ask(thief, "CLUSTER", "SETSLOT", 3300, "NODE", node_id(thief))
    eventually(lambda: [ask(each, "KEYS", "*") for each in (master, replica)] == [[b"f"]] * 2)
    assert ask(replica, "CLUSTER", "RESET") == OK
    assert (ask(replica, "DBSIZE"), ask(replica, "ROLE")[0]) == (0, b"master")


def test_bytes_that_are_no_packet_lose_only_their_link(start_server):
    node, peer = start_node(start_server), start_node(start_server)
    form_cluster([node, peer])
    eventually(lambda: len(ask(node, "CLUSTER", "LINKS")) == 2)
    links = [link[:6] for link in ask(node, "CLUSTER", "LINKS")]
    header = b"RCmb" + (2256).to_bytes(4) + b"\0\1"
    for garbage in (b"GET / HTTP/1.1\r\n\r\n", header + bytes(2246) + b"RCmb" + bytes(99)):
        with socket.create_connection(("127.0.0.1", node.port + 10_000), 30) as stranger:
            stranger.sendall(garbage)
            with contextlib.suppress(ConnectionResetError):
                assert stranger.recv(1) == b""
    assert [link[:6] for link in ask(node, "CLUSTER", "LINKS")] == links
    assert "Traceback" not in node.log()

    ask(node, "CONFIG", "SET", "cluster-link-sendbuf-limit", "1mb")
    ask(node, "PUBLISH", "big", os.urandom(30 << 20))
    assert cluster_info(node)["total_cluster_links_buffer_limit_exceeded"] == "1"
    eventually(lambda: len(ask(node, "CLUSTER", "LINKS")) == 2)


def test_bus_and_migration_use_tls_when_asked(start_server, tmp_path):
    authority, certificate, trusted = trustme.CA(), tmp_path / "node.pem", tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    files = {"tls_cert_file": certificate, "tls_key_file": certificate, "tls_ca_cert_file": trusted}
    secure = {**files, "tls_cluster": "yes", "tls_auth_clients": "no"}
    one, two = (start_node(start_server, tls_port=free_port(), **secure) for _ in range(2))
    tls_port = two.settings["tls_port"]
    ask(one, "CLUSTER", "ADDSLOTSRANGE", 0, 8000)
    ask(two, "CLUSTER", "ADDSLOTSRANGE", 8001, 16383)
    ask(one, "CLUSTER", "MEET", "127.0.0.1", tls_port)
    wait_for_agreement([one, two])
    assert ask(one, "GET", "a") == Error(f"MOVED 15495 127.0.0.1:{two.port}")
    with redis.RedisCluster("127.0.0.1", tls_port, ssl=True, ssl_ca_certs=str(trusted)) as client:
        assert client.set("b", "moves")
    ask(two, "CLUSTER", "SETSLOT", 3300, "IMPORTING", node_id(one))
    assert ask(one, "MIGRATE", "127.0.0.1", tls_port, "b", 0, 30_000) == OK
    assert ask(two, "DBSIZE") == 1
    ask(two, "CLUSTER", "SETSLOT", 3300, "STABLE")
    for node in (one, two):
        ask(node, "CONFIG", "SET", "tls-replication", "yes")
    ask(one, "SET", "f", "moves too")
    ask(two, "CLUSTER", "MIGRATION", "IMPORT", 3168, 3168)
    eventually(lambda: ask(two, "GET", "f") == b"moves too")


def wait_for_pong(watcher, name):
    now = time.time() * 1000 + 10
    eventually(lambda: int(view(watcher)[name][5]) > now)


def test_bus_is_answered_while_a_script_is_overdue(start_server):
    node, peer = start_node(start_server, busy_reply_threshold=10), start_node(start_server)
    form_cluster([node, peer])
    name = node_id(node)
    with node.client() as runner:
        runner.send("EVAL", "while true do end", 0)
        eventually(lambda: isinstance(ask(node, "PING"), Error))
        wait_for_pong(peer, name)
        assert ask(node, "SCRIPT", "KILL") == OK


def test_bus_is_answered_while_the_data_is_loaded(start_server):
    node, peer = start_node(start_server), start_node(start_server)
    form_cluster([node, peer])
    name = node_id(node)
    node.kill()
    os.mkfifo(node.directory / "dump.rdb")  # Opening it waits for a writer.
    node.launch()
    wait_for_pong(peer, name)
    assert "Ready to accept" not in node.log().rpartition("is starting")[2]
