import io
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from russet import key_slot
from russet.cli.cluster.node import Node
from russet.cli.cluster.view import View
from russet.cli.main import main
from tests.support.clusters import start_node
from tests.support.servers import free_port
from tests.support.wire import OK

CHANGES = {"ADDSLOTS", "MEET", "REPLICATE", "SETSLOT", "SOFT", "MIGRATE", "IMPORT"}


class Server:
    def __init__(self, process, password):
        self.process, self.address = process, f"127.0.0.1:{process.port}"
        self.client = redis.Redis("127.0.0.1", process.port, password=password)

    def __str__(self):
        return self.address

    def view(self):
        return View.parse(self.client.execute_command("CLUSTER", "NODES").decode())


@pytest.fixture(params=["redis", "valkey"])
def peer(request):
    return request.param


@pytest.fixture
def start_nodes(start_server, peer):
    """Nodes of russet and of a peer in turn."""
    kinds = itertools.cycle([("russet", {}), (peer, {"cluster_ping_interval": 100})])

    def start(count, password=None):
        access = {"requirepass": password, "masterauth": password}
        return [
            Server(start_node(start_server, kind, **settings, **access), password)
            for kind, settings in itertools.islice(kinds, count)
        ]

    return start


@pytest.fixture
def tool(capsys):
    def run(*arguments):
        capsys.readouterr()
        main(["cluster", *map(str, arguments)])
        return capsys.readouterr().out

    return run


@pytest.fixture
def interrupted_tool(tool, monkeypatch):
    """Interrupts a command after one change, then after two, and so on until it ends."""

    def run(*arguments, least_changes=2):
        run_all, changes_left, interruptions = Node.run_all, 0, 0

        def run_then_stop(node, commands, **options):
            nonlocal changes_left
            commands = list(commands)
            replies = run_all(node, commands, **options)
            if commands and CHANGES.intersection(commands[0]):
                changes_left -= 1
                if changes_left == 0:
                    raise KeyboardInterrupt
            return replies

        with monkeypatch.context() as patch:
            patch.setattr(Node, "run_all", run_then_stop)
            for allowed in [1, 1, 2, 3, 4, 5, 6, 7, 8, -1]:
                changes_left = allowed
                try:
                    tool(*arguments)
                    break
                except SystemExit as end:
                    if end.code != 130:
                        raise
                    interruptions += 1
        assert interruptions >= least_changes, "it was hardly interrupted"

    return run


def slot_counts(nodes):
    return [len(node.view().me.slots) for node in nodes]


def test_every_change_goes_on_after_interruptions(start_nodes, tool, interrupted_tool):
    a, b, c, d, e = start_nodes(5)
    interrupted_tool("create", "--replicas", 1, a, b, d, c)
    assert slot_counts([a, b]) == [8192, 8192]
    assert [d.view().me.master_id, c.view().me.master_id] == [a.view().me.id, b.view().me.id]
    keys = (b"\xff key %d" % number for number in range(5000))
    data = {key: key for key in keys if key_slot(key) % 8192 > 8100}  # These slots move first.
    with redis.RedisCluster("127.0.0.1", a.process.port) as cluster:
        cluster.mset_nonatomic(data)

    tool("add-node", e, c)
    interrupted_tool("reshard", a, "--to", e, "--from", a, "--total", 20, least_changes=1)
    assert slot_counts([a, b, e]) == [8172, 8192, 20]
    interrupted_tool("rebalance", b, "--weight", f"{e}=0.008")
    assert sorted(slot_counts([a, b, e])) in ([65, 8159, 8160], [66, 8159, 8159])
    assert e.client.dbsize() > 0

    interrupted_tool("remove-node", b, d.view().me.id[:8])
    assert (len(d.view().members), len(b.view().members), d.client.dbsize()) == (1, 4, 0)
    tool("add-node", d, b, "--replica-of", e)
    interrupted_tool("remove-node", b, e)
    assert slot_counts([a, b, e]) == [8192, 8192, 0]
    assert d.view().me.master_id in (a.view().me.id, b.view().me.id)
    tool("add-node", e, b, "--replica")
    assert "every slot is served" in tool("check", a)
    assert a.client.dbsize() + b.client.dbsize() == len(data)
    with redis.RedisCluster("127.0.0.1", b.process.port) as cluster:
        assert cluster.mget_nonatomic(list(data)) == list(data.values())


def test_slots_move_both_ways_under_writes_with_a_password(start_nodes, tool, monkeypatch):
    a, b = start_nodes(2, password="s3cret")
    with pytest.raises(SystemExit, match="needs --user or --password"):
        tool("create", a, b)
    monkeypatch.setenv("REDISCLI_AUTH", "s3cret")
    tool("create", a, f"localhost:{b.process.port}")
    keys = [key for number in range(9000) if key_slot(key := f"key{number}") < 130]
    keys += [f"{{{keys[0]}}}{number}" for number in range(250)]
    counts, stop = dict.fromkeys(keys, 0), threading.Event()

    with (
        redis.RedisCluster("127.0.0.1", a.process.port, password="s3cret") as cluster,
        ThreadPoolExecutor() as pool,
    ):

        def write():
            for key in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(keys)):
                counts[key] += 1
                assert cluster.incr(key) == counts[key]

        cluster.mset_nonatomic(counts)
        writer = pool.submit(write)
        try:
            output = tool("reshard", a, "--to", b, "--range", "0-129")
            assert (a.client.dbsize(), b.client.dbsize()) == (0, len(keys))
            tool("reshard", a, "--to", a, "--range", "0-129")
        finally:
            stop.set()
        writer.result()
        assert list(map(int, cluster.mget_nonatomic(keys))) == list(counts.values())
    assert (a.client.dbsize(), b.client.dbsize()) == (len(keys), 0)
    tasks = a.client.execute_command("CLUSTER", "MIGRATION", "STATUS", "ALL")
    assert len(tasks) == (0 if b.process.kind == "valkey" else 2)
    assert f"move 130 slots (0-129) from {a} to {b}" in output
    assert f"Moved 130 of 130 slots, with {len(keys)} keys" in output


def test_faults_are_found_and_unsafe_changes_refused(start_nodes, tool, capsys, monkeypatch):
    a, b, spare = start_nodes(3)

    def refusal(*arguments):
        with pytest.raises(SystemExit) as end:
            tool(*arguments)
        return f"{capsys.readouterr().out}{end.value.code}"

    assert "make" in tool("create", a, b, "--dry-run")
    with monkeypatch.context() as patch:
        patch.setattr(
            "sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})("n")
        )
        assert "not carried out" in refusal("create", a, b)
    assert "listed twice" in refusal("create", a, a)
    assert "nobody owns 16384 slots" in refusal("check", a)
    tool("create", a, b)

    assert "is in another cluster" in refusal("create", a, spare)
    assert "the new node's address comes first" in refusal("add-node", a, spare)
    assert "names no nodes" in refusal("remove-node", a, spare)
    assert "cannot be brought up to 5 slots" in refusal("reshard", a, "--to", b, "--total", 5)
    assert "above 0" in refusal("rebalance", a, "--weight", f"{a}=0", "--weight", f"{b}=0")
    assert "No slot needs to move" in tool("rebalance", a)

    a.client.execute_command("CLUSTER", "SETSLOT", 7, "MIGRATING", b.view().me.id)
    assert f"{a} is migrating 1 slot (7)" in refusal("check", b)
    tool("check", b, "--fix")
    assert 7 in b.view().me.slots

    tool("add-node", spare, a, "--replica-of", b)
    spare.process.kill()
    assert f"{spare} does not answer" in refusal("check", a)
    tool("remove-node", a, spare)
    tool("check", a)
    b.process.kill()
    assert "It holds slots" in refusal("remove-node", a, b)


def test_a_master_with_a_replica_leaves_a_cluster_of_peers(start_server, tool, peer):
    """Valkey's clusters may have several databases, and a slot spans them all."""
    databases, settings = ((0, 2), {"cluster_databases": 3}) if peer == "valkey" else ((0,), {})
    a, b, c = (
        Server(start_node(start_server, peer, cluster_ping_interval=100, **settings), None)
        for _ in range(3)
    )
    tool("create", a)
    tool("add-node", b, a)
    tool("add-node", c, a, "--replica-of", b)
    with a.process.client() as client:
        for db in databases:
            assert client.pipeline([("SELECT", db), ("SET", "key", db)]) == [OK, OK]
    tool("reshard", a, "--to", b, "--range", key_slot("key"))
    tool("remove-node", a, b)
    assert "every slot is served" in tool("check", a)
    with a.process.client() as client:
        for db in databases:
            assert client.pipeline([("SELECT", db), ("GET", "key")]) == [OK, b"%d" % db]


def test_no_slot_moves_to_a_node_that_lacks_the_type_of_a_key(start_nodes, tool):
    a, b = start_nodes(2)
    tool("create", a)
    tool("add-node", b, a)
    a.client.execute_command("TS.ADD", "series", 1, 1)
    a.client.set("string", 1)
    with pytest.raises(SystemExit, match="type TSDB-TYPE"):
        tool("reshard", a, "--to", b, "--range", "0-16383")
    assert (a.client.dbsize(), len(b.view().me.slots)) == (2, 0)
    tool("reshard", a, "--to", b, "--range", key_slot("string"))
    assert b.client.get("string") == b"1"


def test_node_that_cannot_join_is_named(start_server, tool):
    with pytest.raises(SystemExit, match="cluster support disabled"):
        tool("create", f"127.0.0.1:{start_server('redis').port}")
    with pytest.raises(SystemExit, match="does not answer"):
        tool("check", f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check 7001", "not host:port"),
        ("create 127.0.0.1:1 --replicas -1", "not a whole number"),
        ("rebalance 127.0.0.1:1 --weight abcd", "not NODE=WEIGHT"),
        ("reshard 127.0.0.1:1 --to abcd --range 0-16384", "not a slot"),
    ],
)
def test_bad_argument_is_explained(tool, capsys, arguments, message):
    with pytest.raises(SystemExit):
        tool(*arguments.split())
    assert message in capsys.readouterr().err
