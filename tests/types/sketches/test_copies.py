"""The log, replicas, payloads and slot moves carry every sketch, to russet and to Redis."""

import pytest

from tests.differential.contents import contents
from tests.differential.sketching import ITEMS
from tests.persistence.opened import Opened, finish_jobs
from tests.replication.nodes import Node
from tests.support.clusters import ask, form_cluster, move_slot, start_node
from tests.support.modules import loading
from tests.support.wire import OK, Error

PAIRS = [("russet", "russet"), ("russet", "redis"), ("redis", "russet")]


def creations(tag, decay):
    return [
        ["BF.ADD", f"{tag}bloom", "a"],
        ["CF.RESERVE", f"{tag}cuckoo", 16],
        ["CF.ADD", f"{tag}default", "a"],
        ["CMS.INITBYPROB", f"{tag}cms", 0.1, 0.01],
        ["TOPK.RESERVE", f"{tag}topk", 5, 8, 3, decay],
        ["TDIGEST.CREATE", f"{tag}digest", "COMPRESSION", 20],
    ]


def additions(tag):
    return [
        ["BF.MADD", f"{tag}bloom", *range(150)],
        ["CF.INSERT", f"{tag}cuckoo", "ITEMS", *ITEMS],
        ["CF.DEL", f"{tag}cuckoo", 7],
        ["CF.COMPACT", f"{tag}cuckoo"],
        ["CMS.INCRBY", f"{tag}cms", 1, 2, 3, 4],
        ["TOPK.ADD", f"{tag}topk", *ITEMS, *ITEMS[:9] * 4],
        ["TDIGEST.ADD", f"{tag}digest", *range(200)],
        ["TDIGEST.MERGE", f"{tag}sum", 1, f"{tag}digest"],
    ]


def run(client, *batches):
    for batch in batches:
        assert not [reply for reply in client.pipeline(batch) if isinstance(reply, Error)]


def held(server):
    with server.client() as client:
        return contents(client, stored=True)


@pytest.fixture
def start(start_server):
    return lambda kind, **settings: start_server(
        kind, *(loading("redisbloom") if kind == "redis" else ()), **settings
    )


def decay_for(*kinds):
    """Redis draws its own numbers."""
    return 1 if "redis" in kinds else 0.9


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_a_replica_and_its_log_end_up_equal(start, first, second):
    master = Node(start(first, repl_diskless_sync_delay=0))
    run(master.client, creations("early", decay_for(first, second)), additions("early"))
    replica = Node(start(second, replicaof=("127.0.0.1", master.port), appendonly="yes"))
    replica.catch_up(master)
    finish_jobs(replica.client)
    run(master.client, creations("late", decay_for(first, second)))
    run(master.client, additions("late"), additions("early"))
    replica.catch_up(master)
    assert held(replica.server) == held(master.server)
    assert replica.client.pipeline([["REPLICAOF", "NO", "ONE"], ["DEBUG", "LOADAOF"]]) == [OK, OK]
    assert held(replica.server) == held(master.server)
    for node in (master, replica):
        node.disconnect()


@pytest.mark.parametrize("preamble", ["yes", "no"])
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_a_log_and_a_payload_load(start, first, second, preamble):
    writer = start(first, appendonly="yes", aof_use_rdb_preamble=preamble)
    with writer.client() as client:
        run(client, creations("early", decay_for(first, second)), additions("early"))
        run(client, [["BGREWRITEAOF"]])
        finish_jobs(client)
        run(client, creations("late", decay_for(first, second)))
        run(client, additions("late"), additions("early"))
        payloads = [(key, client("DUMP", key)) for key in client("KEYS", "*")]
    expected = held(writer)
    writer.stop()
    reader = start(second, directory=writer.directory, appendonly="yes")
    assert held(reader) == expected
    with reader.client() as client:
        run(client, [["FLUSHALL"], *(["RESTORE", key, 0, payload] for key, payload in payloads)])
    assert held(reader) == expected


def test_a_log_does_not_depend_on_the_settings_that_it_is_read_with(tmp_path):
    settings = {"bf_initial_size": 3, "bf_error_rate": 0.2, "cf_bucket_size": 1}
    with Opened(tmp_path, appendonly="yes", **settings) as client:
        run(client, creations("", 0.9), additions(""))
        run(client, [["CF.INSERT", "small", "CAPACITY", 2, "ITEMS", *range(9)]])
        expected = contents(client, stored=True)
    with Opened(tmp_path, appendonly="yes", cf_max_expansions=1) as client:
        assert contents(client, stored=True) == expected


def test_a_slot_moves_with_its_sketches(start_server):
    form_cluster(nodes := [start_node(start_server), start_node(start_server)])
    with nodes[0].client() as client:
        run(client, creations("{b}", 0.9), additions("{b}"))
        assert client("CMS.MERGE", "{b}cms", 1, "{c}cms").text.startswith("CROSSSLOT")
        digests = ["DEBUG", "DIGEST-VALUE", *client("KEYS", "*")]
        expected = client(*digests)
    move_slot(ask(nodes[0], "CLUSTER", "KEYSLOT", "b"), *nodes)
    assert ask(nodes[1], *digests) == expected
