"""Series on their way between servers: files, payloads, replication and slots."""

import itertools
import random

import pytest

from tests.cluster.test_slot_migration import start_import, wait_for_state
from tests.persistence.opened import Opened
from tests.support.clusters import ask, form_cluster, node_id, start_node
from tests.support.modules import loading
from tests.support.waiting import eventually
from tests.support.wire import OK, info_fields
from tests.types.timeseries.lines import LINKED, links, refusal, run, samples

PAIRS = [("russet", "russet"), ("russet", "redis"), ("redis", "russet")]


def start(start_server, kind, **settings):
    arguments = loading("redistimeseries") if kind == "redis" else []
    return start_server(kind, *arguments, repl_diskless_sync_delay=0, **settings)


def everything(client):
    return run(client, "TS.MRANGE - + LATEST WITHLABELS FILTER room=(hall,shed)")


@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_a_rewritten_log_keeps_rules_with_their_open_buckets(tmp_path, preamble):
    settings = {"appendonly": "yes", "aof_use_rdb_preamble": preamble}
    with Opened(tmp_path, **settings) as client:
        run(client, *LINKED, "BGREWRITEAOF")
        client.finish_jobs()
        run(client, "TS.ADD raw 12 1")
        client.close()
    with Opened(tmp_path, **settings) as client:
        assert run(client, "TS.ADD raw 21 1", "TS.QUERYINDEX of=raw") == [b"sums"]
        assert samples(client, "sums") == [(0, 3), (10, 5)]


@pytest.mark.parametrize(("master", "replica"), PAIRS)
def test_a_replica_follows_samples_rules_and_labels(start_server, master, replica):
    master, replica = start(start_server, master), start(start_server, replica)
    with master.client() as writer, replica.client() as reader:
        run(reader, "TS.CREATE stale LABELS room hall", "TS.QUERYINDEX room=hall")
        run(writer, *LINKED)
        run(reader, f"REPLICAOF 127.0.0.1 {master.port}")
        eventually(lambda: info_fields(reader, "replication")["master_link_status"] == "up")
        run(writer, "TS.MADD raw 25 1 raw 3 7", "RENAME sums totals", "TS.DEL raw 0 1")
        run(writer, "TS.ADD raw * 1", "TS.ADD new * 0.1 LABELS room shed", "SET done 1")
        eventually(lambda: reader("EXISTS", "done"))
        assert everything(reader) == everything(writer)
        assert samples(reader, "totals")[:3] == [(0, 9), (10, 4), (20, 1)]


def test_a_rule_that_has_ended_stops_no_removal_on_a_redis_replica(start_server):
    master = start(start_server, "russet")
    replica = start(start_server, "redis", replicaof=("127.0.0.1", master.port))
    with master.client() as writer, replica.client() as reader:
        eventually(lambda: info_fields(reader, "replication")["master_link_status"] == "up")
        run(writer, *LINKED, "TS.ALTER raw RETENTION 9", "DEL sums", "TS.DEL raw 0 5", "SET done 1")
        eventually(lambda: reader("EXISTS", "done"))
        assert samples(reader, "raw") == samples(writer, "raw") == [(11, 4)]


@pytest.mark.parametrize(("first", "second"), PAIRS[1:])
@pytest.mark.parametrize("encoding", ["COMPRESSED", "UNCOMPRESSED"])
def test_chunks_pass_in_a_payload_and_fill_up_alike(start_server, first, second, encoding):
    rng = random.Random(1)
    times = itertools.accumulate(2 ** rng.randrange(40) for _ in range(600))
    adds = [f"TS.ADD a {t} {rng.choice([1, rng.random(), rng.randrange(9), 'nan'])}" for t in times]
    with start(start_server, first).client() as one, start(start_server, second).client() as other:
        run(one, f"TS.CREATE a CHUNK_SIZE 256 ENCODING {encoding}", *adds[:300])
        assert other("RESTORE", "a", 0, one("DUMP", "a")) == OK
        for client in (one, other):
            run(client, *adds[300:])
        assert run(one, "TS.RANGE a - +") == run(other, "TS.RANGE a - +")
        assert run(one, "TS.INFO a DEBUG")[4:] == run(other, "TS.INFO a DEBUG")[4:]


def test_a_cluster_refuses_queries_by_label_and_moves_rules_with_their_slot(start_server):
    nodes = [start_node(start_server, ts_compaction_policy="sum:10m:0") for _ in range(2)]
    form_cluster(nodes)
    slot, (old, new) = ask(nodes[0], "CLUSTER", "KEYSLOT", "b"), map(node_id, nodes)
    with nodes[0].client() as giver, nodes[1].client() as taker:
        for query in ("TS.QUERYINDEX", "TS.MGET FILTER", "TS.MRANGE - + FILTER"):
            assert "not allowed in cluster mode" in refusal(giver, f"{query} room=hall")
        run(giver, "TS.ADD {b} 1 2", "TS.ADD b 1 2")
        assert links(giver, "b") == (None, [])
        assert refusal(giver, "TS.CREATERULE b a AGGREGATION sum 5").startswith("CROSSSLOT")
        run(taker, f"CLUSTER SETSLOT {slot} IMPORTING {old}")
        run(giver, f"CLUSTER SETSLOT {slot} MIGRATING {new}")
        assert giver("MIGRATE", "127.0.0.1", nodes[1].port, "{b}_SUM_10", 0, 20_000) == OK
        # With its rule's two series apart, a write would end the rule.
        assert refusal(giver, "TS.ADD {b} 11 1").startswith("TRYAGAIN")
        assert taker("ASKING") == OK
        assert refusal(taker, "TS.ADD {b}_SUM_10 11 1").startswith("TRYAGAIN")
        for key in giver("CLUSTER", "GETKEYSINSLOT", slot, 10):
            assert giver("MIGRATE", "127.0.0.1", nodes[1].port, key, 0, 20_000) == OK
        run(taker, f"CLUSTER SETSLOT {slot} NODE {new}", "TS.ADD {b} 11 1")
        assert samples(taker, "{b}_SUM_10") == [(0, 2)]


@pytest.mark.parametrize("kinds", PAIRS[:2])
def test_an_atomic_migration_carries_rules_with_their_open_buckets(start_server, kinds):
    """Redis leaves them out of what it sends, even to another Redis."""
    settings = {"cluster_enabled": "yes", "cluster_node_timeout": 60_000}
    giver, taker = (start(start_server, kind, **settings) for kind in kinds)
    form_cluster([giver, taker])
    with giver.client() as client:
        run(client, *(line.replace("raw", "{b}raw").replace("sums", "{b}sums") for line in LINKED))
    wait_for_state(taker, start_import(taker), "completed")
    with taker.client() as client:
        run(client, "TS.ADD {b}raw 21 1")
        assert samples(client, "{b}sums") == [(0, 3), (10, 4)]
