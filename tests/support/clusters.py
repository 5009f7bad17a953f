"""Clusters of server processes, of any mix of kinds."""

import subprocess

from tests.support.servers import peer_program
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields

SLOTS = 16384


def ask(server, *words):
    with server.client() as client:
        return client(*words)


def node_id(server):
    return ask(server, "CLUSTER", "MYID").decode()


def address(server):
    return f"127.0.0.1:{server.port}"


def view(server):
    """The words of each line of CLUSTER NODES, by node."""
    lines = ask(server, "CLUSTER", "NODES").decode().splitlines()
    return {words[0]: words for words in map(str.split, lines)}


def cluster_info(server):
    return dict(line.split(":") for line in ask(server, "CLUSTER", "INFO").decode().split())


def redis_cli(*words):
    """Run redis-cli, which must succeed, and give its output."""
    command = [peer_program("redis-cli"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return done.stdout


def start_node(start_server, kind="russet", **settings):
    """Unless a test sets a time-out, it is too long for a busy machine to cause a failover."""
    defaults = {"cluster_node_timeout": 60_000, "repl_diskless_sync_delay": 0}
    return start_server(kind, cluster_enabled="yes", **{**defaults, **settings})


def wait_for_agreement(servers):
    """The state of links counts: a node sends no message to one that it has yet to dial."""

    def essence(server):
        rows = view(server).values()
        return {(w[0], w[2].removeprefix("myself,"), w[3], *w[7:]) for w in rows}

    def agree():
        first, *others = map(essence, servers)
        is_whole = {node_id(server) for server in servers} <= {row[0] for row in first}
        return is_whole and all(other == first for other in others)

    eventually(lambda: agree() and all(map(is_ok, servers)), 90)


def is_ok(server):
    return cluster_info(server)["cluster_state"] == "ok"


def wait_for_sync(replica, master):
    def is_level():
        with master.client() as source, replica.client() as copy:
            ahead, behind = info_fields(source, "replication"), info_fields(copy, "replication")
        is_up = behind.get("master_link_status") == "up"
        return is_up and ahead["master_repl_offset"] == behind["master_repl_offset"]

    eventually(is_level, 90)


def form_cluster(masters, replicas=()):
    """Share the slots evenly. The replicas are dealt to the masters in turn."""
    servers = [*masters, *replicas]
    for number, server in enumerate(servers):
        assert ask(server, "CLUSTER", "SET-CONFIG-EPOCH", number + 1) == OK
    for number, master in enumerate(masters):
        first, end = (SLOTS * n // len(masters) for n in (number, number + 1))
        assert ask(master, "CLUSTER", "ADDSLOTSRANGE", first, end - 1) == OK
    for number, server in enumerate(servers):
        for other in servers[:number]:
            assert ask(server, "CLUSTER", "MEET", "127.0.0.1", other.port) == OK
    pairs = [(replica, masters[n % len(masters)]) for n, replica in enumerate(replicas)]
    for replica, master in pairs:
        eventually(lambda r=replica, m=master: ask(r, "CLUSTER", "REPLICATE", node_id(m)) == OK)
    for replica, master in pairs:
        wait_for_sync(replica, master)
    wait_for_agreement(servers)


def move_slot(slot, source, target):
    """As the tools do it."""
    target_id = node_id(target)
    assert ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(source)) == OK
    assert ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_id) == OK
    while keys := ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 10):
        moved = ask(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 30_000, "KEYS", *keys)
        assert not isinstance(moved, Error), moved
    for server in (target, source):
        assert ask(server, "CLUSTER", "SETSLOT", slot, "NODE", target_id) == OK
