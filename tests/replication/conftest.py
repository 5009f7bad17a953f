import contextlib

import pytest

import russet
from tests.replication.nodes import Node
from tests.replication.scripted import ScriptedMaster


@pytest.fixture
def start(start_server):
    """Starts a node, by default of russet: `start("redis", master=other, appendonly="yes")`."""
    nodes = []

    def start(kind="russet", *arguments, master=None, **settings):
        settings.setdefault("repl_diskless_sync_delay", 0)
        if master:
            settings["replicaof"] = ("127.0.0.1", master.port)
        nodes.append(Node(start_server(kind, *arguments, **settings)))
        return nodes[-1]

    yield start
    for node in nodes:
        node.disconnect()
        assert "Traceback" not in node.log(), node.log()


@pytest.fixture
def start_pair(start):
    """Starts a master and a replica, and waits for their link."""

    def start_pair(master_kind="russet", replica_kind="russet", **settings):
        master = start(master_kind, **settings)
        replica = start(replica_kind, master=master, **settings)
        replica.catch_up(master)
        return master, replica

    return start_pair


@pytest.fixture
def master():
    with contextlib.closing(ScriptedMaster()) as master:
        yield master


@pytest.fixture
def open_store():
    """Opens stores that close with the test, and gives each with a client."""
    with contextlib.ExitStack() as opened:

        def open_store(*path, master=None, **settings):
            if master:
                settings["replicaof"] = f"127.0.0.1 {master.port}"
            store = opened.enter_context(russet.Store(*path, **settings))
            return store, opened.enter_context(russet.Redis(store=store))

        yield open_store
