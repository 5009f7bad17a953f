"""What Valkey has beyond Redis is taken from a master and from a log, and not from a client."""

import random

import pytest

from russet._core import LoadedSnapshot
from russet.persistence.snapshots import adopt_snapshot
from tests.differential.families.geo import CENTRES
from tests.differential.grammar import Shape, shapes
from tests.persistence.contents import contents
from tests.persistence.opened import Opened, finish_jobs
from tests.support.clusters import is_ok, node_id
from tests.support.waiting import eventually
from tests.support.wire import OK, Error

FAR = 2**46
KEYS_IN_SLOTS = ["flushed", "moved", "opened", "left alone"]


def place(rng, centre=None):
    longitude, latitude = centre or rng.choice(CENTRES)
    east = (longitude + rng.uniform(-2, 2) + 180) % 360 - 180
    return [f"{east:.7f}", f"{latitude + rng.uniform(-2, 2):.7f}"]


def polygon(rng):
    count, centre = rng.randint(3, 7), rng.choice([*CENTRES, None])
    return [count, *(word for _ in range(count) for word in place(rng, centre))]


def block(width):
    def draw(rng):
        count = rng.randint(1, 3)
        return [rng.choice(["FIELDS", "fields"]), count, *rng.choices("abc12", k=count * width)]

    return draw


TIME = "EX <seconds> | px <milliseconds> | exat <seconds> | PXAT <milliseconds>"
CONDITIONS = "[NX | XX | xx] [GT | lt]"
WRITES = shapes(
    Shape(f"HSETEX <hash> [NX | XX | nx | xx] [FNX | FXX | fnx | fxx] [{TIME} | KEEPTTL] <pairs>"),
    f"(HEXPIRE | HEXPIREAT) <hash> <seconds> {CONDITIONS} <fields>",
    f"(HPEXPIRE | HPEXPIREAT) <hash> <milliseconds> {CONDITIONS} <fields>",
    f"HGETEX <hash> ({TIME} | PERSIST) <fields>",
    "(HSET | HINCRBY | HINCRBYFLOAT | HSETNX) <hash> (a | b | c) 1",
    "(HGETDEL | HPERSIST) <hash> (<fields> | FIELD 1 a)",
    "COPY <hash> <hash> REPLACE",
    f"SET <string> (a | b) [NX | IFEQ a | ifeq b] [GET] [{TIME} | KEEPTTL]",
    f"MSETEX 2 <string> a <string> b [NX | xx] [{TIME} | KEEPTTL]",
    "DELIFEQ <string> (a | b)",
    f"(EXPIRE <string> <seconds> | PEXPIREAT <string> <milliseconds>) {CONDITIONS}",
    "GEOSEARCHSTORE <found> (places | places | none) [ASC | DESC] BYPOLYGON <polygon> "
    "[COUNT 3 [ANY]] [STOREDIST]",
    hash=["h", "i", "j"],
    string=["s", "t"],
    found=lambda rng: f"found:{rng.randrange(30)}",
    seconds=[1, 4_000_000_000, 5_000_000_000, FAR, 2**52],
    milliseconds=[0, 4_000_000_000_000, FAR - 1, FAR, 2**48, 2**62, 2**63 - 1],
    fields=block(1),
    pairs=block(2),
    polygon=polygon,
)


def write(master, seed, count=400):
    rng = random.Random(seed)
    places = [word for number in range(300) for word in (*place(rng), number)]
    requests = [rng.choice(WRITES).draw(rng) for _ in range(count)]
    master.client.pipeline([["GEOADD", "places", *places], *requests])


def assert_follows(replica, master):
    replica.catch_up(master)
    assert contents(replica.client) == contents(master.client)
    assert replica["unexpected_error_replies"] == 0


def test_a_replica_holds_what_a_valkey_master_holds_after_one_sync(start):
    master = start("valkey")
    write(master, seed=0)
    replica = start(master=master)
    assert_follows(replica, master)
    for seed in range(1, 5):
        write(master, seed)
        assert_follows(replica, master)
    assert master.syncs == (1, 0)


def test_its_log_and_the_log_of_its_replica_load(start):
    master = start("valkey", appendonly="yes")
    replica = start(master=master, appendonly="yes")
    replica.catch_up(master)
    finish_jobs(replica.client)
    write(master, seed=5)
    replica.catch_up(master)
    expected = contents(master.client)
    for node in (master, replica):
        assert node.server.stop() == 0
        with Opened(node.server.directory, appendonly="yes") as client:
            assert contents(client) == expected


def test_a_snapshot_brings_a_far_deadline_within_what_redis_loads(start, start_pair):
    master, replica = start_pair("valkey")
    master("HSETEX", "h", "PXAT", 2**62, "FIELDS", 1, "f", "v")
    replica.catch_up(master)
    assert replica("HPEXPIRETIME", "h", "FIELDS", 1, "f") == [2**62]
    redis = start("redis", master=replica)
    eventually(lambda: redis.is_linked)
    assert redis("HPEXPIRETIME", "h", "FIELDS", 1, "f") == [2**48 - 1]


def test_a_lone_replica_follows_a_node_whose_slots_are_moved_and_flushed(start):
    settings = {"cluster_enabled": "yes", "cluster_databases": 16, "cluster_node_timeout": 60_000}
    source, target, spare = (start("valkey", **settings) for _ in range(3))
    source("CLUSTER", "ADDSLOTSRANGE", 1, 16383)
    target("CLUSTER", "ADDSLOTS", 0)
    for node in (target, spare):
        node("CLUSTER", "MEET", "127.0.0.1", source.port)
    eventually(lambda: spare("CLUSTER", "REPLICATE", node_id(source.server)) == OK)
    eventually(lambda: spare.is_linked and is_ok(source.server) and is_ok(target.server))
    replica = start(master=source, appendonly="yes")
    replica.catch_up(source)
    finish_jobs(replica.client)
    syncs = source.syncs
    for db in (3, 0):
        source.client.pipeline([["SELECT", db], *(["SET", key, 1] for key in KEYS_IN_SLOTS)])
    flushed, moved, opened, _ = (source("CLUSTER", "KEYSLOT", key) for key in KEYS_IN_SLOTS)
    destination = node_id(target.server)

    assert source("CLUSTER", "FLUSHSLOT", flushed) == OK
    assert source("CLUSTER", "SETSLOT", opened, "MIGRATING", destination) == OK
    assert source("CLUSTER", "SETSLOT", opened, "STABLE") == OK
    assert source("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", moved, moved, "NODE", destination) == OK
    eventually(lambda: source("DBSIZE") == 2)
    assert_follows(replica, source)
    eventually(lambda: target("CLUSTER", "COUNTKEYSINSLOT", moved) == 1)
    back = ["SLOTSRANGE", moved, moved, "NODE", node_id(source.server)]
    eventually(lambda: target("CLUSTER", "MIGRATESLOTS", *back) == OK)
    eventually(lambda: target("DBSIZE") == 0)
    assert source("DBSIZE") == 3
    assert_follows(replica, source)
    assert source.syncs == syncs
    assert replica("DEBUG", "LOADAOF") == OK
    assert contents(replica.client) == contents(source.client)


def test_a_snapshot_may_be_from_the_middle_of_a_migration(client, engine):
    importing = b"\xf3" + b"\x03job" + b"\x02" + b"\x01\x05" + b"\x09\x09"
    data = b"VALKEY080" + importing + b"\0\x01k\x01v" + b"\xff" + bytes(8)
    adopt_snapshot(engine, LoadedSnapshot(engine.keyspace, data))
    assert client("GET", "k") == b"v"


@pytest.mark.parametrize(
    "line",
    [
        "GEOSEARCHSTORE to from BYPOLYGON 3 0 0 0 1 1 1",
        f"HPEXPIREAT h {FAR} FIELDS 1 f",
        f"HSETEX h PXAT {FAR} FIELDS 1 f v",
        f"HGETEX h PXAT {FAR} FIELDS 1 f",
        "HEXPIRE h 9 XX GT FIELDS 1 f",
        "HGETDEL h FIELD 1 f",
        "CLUSTER FlushSlot 1",
        "CLUSTER SETSLOT 1 STABLE",
    ],
)
def test_a_client_is_refused_as_by_redis(client, reference, line):
    refusal = reference(*line.split())
    assert isinstance(refusal, Error)
    assert client(*line.split()) == refusal
