"""What Jedis, Lettuce and Redisson need of a server, as read from their source."""

import re
import struct

import pytest

from tests.support.waiting import eventually
from tests.support.wire import NULL_ARRAY, OK, Error, Tagged, info_fields


@pytest.fixture
def client(either):
    with either.client() as client:
        yield client


@pytest.fixture
def other(either):
    with either.client() as client:
        yield client


def by_name(reply):
    items = reply.value if isinstance(reply, Tagged) else reply
    return {name.decode(): value for name, value in zip(items[::2], items[1::2], strict=True)}


def test_hello_has_the_fields_and_types_that_lettuce_and_jedis_cast(client):
    hello = by_name(client("HELLO", 3, "AUTH", "default", "any", "SETNAME", "orders"))
    assert (hello["server"], hello["proto"]) == (b"redis", 3)
    assert (hello["mode"], hello["role"]) == (b"standalone", b"master")
    assert hello["id"] == client("CLIENT", "ID")
    # Jedis turns its client-side cache on from this version.
    assert [int(part) for part in hello["version"].split(b".")] >= [7, 4, 0]


def test_lettuce_can_tell_when_to_fall_back_to_an_older_protocol(client):
    assert client("HELLO", 4).text.startswith("NOPROTO")
    assert client("PING") == "PONG"


def test_a_pipelined_handshake_survives_the_parts_that_only_other_servers_know(client):
    *replies, maintenance, capability, last = client.pipeline(
        [
            ["CLIENT", "SETNAME", "orders"],
            ["CLIENT", "SETINFO", "LIB-NAME", "jedis(spring-data-redis_v3.5.0)"],
            ["CLIENT", "SETINFO", "lib-ver", "7.0.0.RELEASE/1a2b3c4"],
            ["SELECT", 2],
            ["CLIENT", "MAINT_NOTIFICATIONS", "on", "moving-endpoint-type", "internal-ip"],
            ["CLIENT", "CAPA", "redirect"],
            ["CLIENT", "INFO"],
        ]
    )
    assert replies == [OK] * 4
    assert maintenance.text.startswith("ERR")
    assert capability == OK or capability.text.startswith("ERR")
    assert {b"name=orders", b"db=2", b"lib-ver=7.0.0.RELEASE/1a2b3c4"} <= set(last.split())


def test_info_has_what_lettuce_and_redisson_parse(client):
    assert re.search(rb"^role:master\r$", client("INFO", "replication"), re.MULTILINE)
    fields = info_fields(client)
    assert int(fields["connected_clients"]) > 0
    assert int(fields["master_repl_offset"]) >= 0
    everything = info_fields(client, "ALL")
    assert (everything["connected_slaves"], everything["aof_enabled"]) == ("0", "0")
    # Without this, Redisson reads the packed lengths in its events as if from Windows.
    assert "Windows" not in info_fields(client, "SERVER")["os"]


def test_jedis_may_write_a_whole_pipeline_before_it_reads(client):
    value = b"v" * 100_000
    assert client.pipeline([["ECHO", value]] * 200) == [value] * 200


def test_the_cache_of_jedis_is_told_of_changes_and_flushes(client, other):
    client.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON"], ["GET", "price"]])
    other("SET", "price", 3)
    assert client.read() == Tagged(">", [b"invalidate", [b"price"]])
    other("FLUSHALL")
    assert client.read() == Tagged(">", [b"invalidate", None])


def test_an_aborted_transaction_and_a_wait_that_ends_are_null_arrays(client, other):
    client("WATCH", "stock")
    other("SET", "stock", 1)
    assert client.pipeline([["MULTI"], ["DECR", "stock"], ["EXEC"]])[-1] == NULL_ARRAY
    assert client("BLPOP", "jobs", "0.01") == NULL_ARRAY
    assert client("XREAD", "BLOCK", 1, "STREAMS", "events", "$") == NULL_ARRAY


def test_the_records_that_jedis_builds_have_their_fields(client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client("CONFIG", "SET", "slowlog-log-slower-than", 10_000)
    [entry] = client("SLOWLOG", "GET", 1)
    assert [type(part) for part in entry[:6]] == [int, int, int, list, bytes, bytes]
    assert re.fullmatch(rb"127\.0\.0\.1:\d+", entry[4])

    client("AUTH", "nobody", "wrong")
    denial = by_name(client("ACL", "LOG", 1)[0])
    assert float(denial["age-seconds"]) >= 0
    assert all(b"=" in field for field in denial["client-info"].split())
    numbers = ("count", "entry-id", "timestamp-created", "timestamp-last-updated")
    assert all(isinstance(denial[name], int) for name in numbers)


def test_redisson_can_probe_for_waiting_before_its_first_lock(client):
    # Any error here but "unknown command" makes every lock fail.
    assert client.pipeline([["WAIT", 0, 0], ["WAITAOF", 0, 0, 0]]) == [0, [0, 0]]


def test_redisson_can_tell_that_a_script_must_be_loaded(client):
    assert client("EVALSHA", "0" * 40, 0).text.startswith("NOSCRIPT")
    digest = client("SCRIPT", "LOAD", "return 1")
    assert client("EVALSHA_RO", digest, 0) == 1


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        # A lock: nil means taken, a missing key is false, and deadlines are Lua numbers.
        ("redis.call('hincrby', KEYS[1], 'owner:1', 1); return nil;", None),
        ("return redis.call('get', KEYS[1]) == false;", 1),
        ("return redis.call('pttl', KEYS[1]);", -2),
        ("return redis.call(ARGV[1], KEYS[1], 0);", 0),
        (
            "redis.call('set', 'k', 0, 'px', 9e5 / 2); return tonumber(redis.call('get', 'k'));",
            0,
        ),
        # A fair lock and a read-write lock: times in milliseconds as scores, and names in pieces.
        (
            "redis.call('zadd', KEYS[1], 1800000000000 + 300000, 'thread');"
            "return tonumber(redis.call('zscore', KEYS[1], 'thread')) - 1800000000000;",
            300000,
        ),
        ("return KEYS[1] .. ':timeout:' .. redis.call('incr', 'n');", b"lock:timeout:1"),
        ("return math.max(-3, redis.call('pttl', KEYS[1]), -2.5);", -2),
        (
            "local t = {'a'}; table.insert(t, 'b'); return {table.getn(t), unpack(t)};",
            [2, b"a", b"b"],
        ),
        # A rate limiter and a cache: binary records whose `L` has eight bytes.
        ("return struct.pack('Bc0I', 2, 'id', 7);", struct.pack("<B2sI", 2, b"id", 7)),
        ("return struct.pack('dLc0', 1.5, 3, 'a\\0c');", struct.pack("<dQ3s", 1.5, 3, b"a\0c")),
        ("return struct.pack('Lc0h', 1, 'k', 2);", struct.pack("<Q1sh", 1, b"k", 2)),
        ("return {struct.unpack('dLc0', struct.pack('dLc0', 9, 2, 'hi'))};", [9, b"hi", 19]),
        # A Bloom filter or a limiter that was never set up.
        ("assert(redis.call('hget', KEYS[1], 'rate') ~= false, 'not set up');", "not set up"),
    ],
)
def test_lua_has_what_the_scripts_of_redisson_use(client, script, expected):
    reply = client("EVAL", script, 1, "lock", "publish")
    assert expected in reply.text if isinstance(reply, Error) else reply == expected


def test_a_lock_that_a_script_frees_wakes_those_who_wait(client, other):
    take = """
        if redis.call('exists', KEYS[1]) == 1 then return redis.call('pttl', KEYS[1]) end
        redis.call('hset', KEYS[1], ARGV[1], 1)
        redis.call('pexpire', KEYS[1], ARGV[2])"""
    free = "redis.call('del', KEYS[1]) return redis.call('publish', KEYS[2], 0)"
    assert client("EVAL", take, 1, "lock", "one", 600_000) is None
    assert 0 < other("EVAL", take, 1, "lock", "two", 600_000) <= 600_000
    other("SUBSCRIBE", "freed:{lock}")
    assert other("PING") == [b"pong", b""]
    assert client("EVAL", free, 2, "lock", "freed:{lock}") == 1
    assert other.read() == [b"message", b"freed:{lock}", b"0"]
    assert client("EVAL", take, 1, "lock", "two", 1) is None
    eventually(lambda: client("EVAL", take, 1, "lock", "three", 600_000) is None)
