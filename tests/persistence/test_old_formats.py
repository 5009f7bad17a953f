"""A snapshot of any version and encoding gives what it gives in Redis."""

import struct

import pytest

import russet
from russet.persistence.errors import DataError
from tests.persistence.contents import YEAR_2100, contents
from tests.persistence.rdb_builder import (
    crc64,
    length,
    listpack,
    record,
    snapshot,
    string,
    strings,
    time,
    ziplist,
    zipmap,
)
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import OK

LATEST = 2**48 - 1
"""The latest deadline of a field that Redis loads."""
MANY = [(b"f%d" % number, b"%d" % number) for number in range(600)]
PLAIN = record(0, string(b"value"))


def flat(rows):
    return [item for row in rows for item in row]


def text_scores(*scores):
    """Those from 253 on stand for NaN and the infinities."""
    written = (bytes([s]) if isinstance(s, int) else string(s) for s in scores)
    return length(len(scores)) + b"".join(string(b"m%d" % n) + s for n, s in enumerate(written))


def timed_fields(*fields):
    return length(len(fields)) + b"".join(length(at) + strings(*pair) for *pair, at in fields)


def first_stream():
    """Of three entries the second is deleted, and the first is pending."""
    rows = [(0x2 | (number == 1), number, 0, b"v%d" % number, 4) for number in range(3)]
    node = listpack(2, 1, 1, b"f", 0, *flat(rows))
    first = struct.pack(">QQ", 5, 0)
    consumer = string(b"reader") + time(1000) + b"\1" + first
    group = string(b"group") + b"\5\0" + b"\1" + first + time(900) + b"\3" + b"\1" + consumer
    return record(15, b"\1", string(first), node, b"\2", b"\7\0", b"\1", group)


def metadata(flags):
    parts = b"\1\7" + b"\2\7" + b"\3" + bytes(4) + b"\4" + bytes(8) + b"\5" + string(b"note")
    return b"\xf3\1" + struct.pack("<I", 0x69B71D00 | flags) + parts + b"\0"


RECORDS = {
    "integers as strings": b"\0\xc0\xf9\xc1\x00\x80" + b"\0\xc2\0\0\0\x80\xc0\x01",
    "a compressed string": record(0, b"\xc3\x06\x16" + b"\x01ab\xe0\x0b\x01"),
    "a deadline in seconds": b"\xfd" + struct.pack("<i", 2**31 - 1) + PLAIN,
    "a deadline in seconds that has passed": b"\xfd" + struct.pack("<i", -5) + PLAIN,
    "a deadline of -1": b"\xfc" + time(-1) + PLAIN,
    "the last deadline": b"\xfc" + time(2**63 - 1) + PLAIN,
    "a linked list": record(1, b"\3", strings(b"a", b"7", b"")),
    "a long linked list": record(1, length(1200), strings(*flat(MANY))),
    "a set": record(2, b"\3", strings(b"a", b"7", b"")),
    "a set of integers": record(2, b"\2", strings(b"7", b"-1")),
    "a large set": record(2, length(1200), strings(*flat(MANY))),
    "scores as text": record(
        3,
        text_scores(254, 255, b"-0", b"0.10000000000000001", b"5000000000", b"1e+020", b"5e-324"),
    ),
    "a hash": record(4, b"\2", strings(b"a", b"1", b"", b"")),
    "binary scores": record(5, b"\1", string(b"m"), struct.pack("<d", 1e15)),
    "a zipmap": record(9, zipmap([(b"a", b"1"), (b"7", b""), (b"", b"007")])),
    "a zipmap with unused bytes": record(9, zipmap(MANY[:3], unused=4)),
    "a zipmap with no count": record(9, zipmap(MANY[:3], count=254)),
    "a zipmap of many fields": record(9, zipmap(MANY)),
    "a zipmap of long values": record(9, zipmap([(b"n" * n, b"v" * n) for n in (253, 254, 999)])),
    "a list in a ziplist": record(10, ziplist(b"a", -(2**63), b"12", b"x" * 300, b"y" * 17000, 1)),
    "a short list in a ziplist": record(10, ziplist(b"a", 1, long_sizes=True)),
    "an intset that is wider than it need be": record(11, string(struct.pack("<IIqq", 8, 2, 1, 2))),
    "a sorted set in a ziplist": record(
        12, ziplist(b"low", b"-inf", b"1", b"2.3700000000000001", 2, 3, b"high", b"inf")
    ),
    "a hash in a ziplist": record(13, ziplist(b"1", b"2", 3, 4, b"long", b"x" * 300)),
    "a large hash in a ziplist": record(13, ziplist(*flat(MANY))),
    "a list of ziplists": record(14, b"\3", ziplist(b"a", 1), ziplist(), ziplist(b"b")),
    "the first kind of stream": first_stream(),
    "a bare item": record(18, b"\2", b"\1", string(b"alone"), b"\2", listpack(b"a", 1)),
    "an early hash with deadlines": record(
        22, timed_fields((b"a", b"1", YEAR_2100), (b"b", b"2", 0), (b"c", b"3", LATEST))
    ),
    "an early hash with deadlines, large": record(
        22, timed_fields(*((*pair, n % 2 * (YEAR_2100 - n)) for n, pair in enumerate(MANY)))
    ),
    "an early hash with no deadline": record(22, timed_fields((b"a", b"1", 0))),
    "an early listpack with deadlines": record(
        23, listpack(b"a", 1, YEAR_2100, 2, b"b", LATEST, b"c", b"d", 0)
    ),
    "a hash with deadlines": record(
        24, time(YEAR_2100), timed_fields((b"a", b"1", 9), (b"b", b"2", 0), (b"c", b"3", 1))
    ),
    "a hash that once had deadlines": record(24, time(2**48), timed_fields((b"a", b"1", 0))),
    "a listpack with deadlines": record(25, time(YEAR_2100), listpack(b"a", 1, YEAR_2100)),
    "a listpack that once had deadlines": record(25, time(0), listpack(b"a", 1, 0)),
    "empty collections": b"".join(
        [
            *(record(tag, b"\0") for tag in (1, 2, 3, 4, 5, 14, 18, 22)),
            *(record(tag, ziplist()) for tag in (10, 12, 13)),
            *(record(tag, listpack()) for tag in (16, 17, 20, 23)),
        ]
    ),
    "hints and usage": b"\xfb\1\0" + b"\xf4\1\1\0" + b"\xf8\x09" + b"\xf9\x09" + PLAIN,
    "a script": b"\xfa" + strings(b"lua", b"return 1") + PLAIN,
    "metadata that may be ignored": b"\xfc" + time(YEAR_2100) + metadata(flags=1) + PLAIN,
}


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with ServerProcess("redis", tmp_path_factory.mktemp("redis")) as server:
        with server.client() as client:  # Its sweep would remove a key whose deadline is -1.
            client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
        yield server


def state(client):
    queries = [("DEBUG", "DIGEST"), *(("OBJECT", "ENCODING", key) for key in client("KEYS", "k"))]
    return contents(client), client.pipeline(queries)


@pytest.fixture
def assert_loads_as_in_redis(redis, open_data, directory):
    def state_in_redis(data):
        (redis.directory / "dump.rdb").write_bytes(data)
        with redis.client() as reference:
            assert reference("DEBUG", "RELOAD", "NOSAVE") == OK
            return state(reference)

    def check(data):
        expected = state_in_redis(data)
        (directory / "dump.rdb").write_bytes(data)
        with open_data() as client:
            assert state(client) == expected
            assert client("SAVE") == OK
        assert state_in_redis((directory / "dump.rdb").read_bytes())[0] == expected[0]

    return check


@pytest.mark.parametrize("version", range(1, 15))
def test_every_version_loads(assert_loads_as_in_redis, version):
    assert_loads_as_in_redis(snapshot(version, PLAIN, b"\xfe\x09", RECORDS["a zipmap"]))


@pytest.mark.parametrize("name", RECORDS)
def test_every_encoding_loads(assert_loads_as_in_redis, name):
    assert_loads_as_in_redis(snapshot(12, RECORDS[name]))


@pytest.mark.parametrize("rest", [b"\r\n", bytes(8), crc64(snapshot(3, PLAIN))])
def test_padding_or_a_checksum_may_follow_a_version_that_has_none(assert_loads_as_in_redis, rest):
    assert_loads_as_in_redis(snapshot(3, PLAIN) + rest)


@pytest.mark.parametrize("name", ["a zipmap", "an early listpack with deadlines"])
def test_restore_takes_them_too(client, reference, name):
    body = metadata(flags=1) + RECORDS[name].replace(string(b"k"), b"", 1) + b"\x0d\0"
    for server in (client, reference):
        assert server("RESTORE", "k", 0, body + crc64(body)) == OK
    assert contents(client) == contents(reference)


def test_an_old_snapshot_may_start_a_log(open_data, directory):
    more = b"*4\r\n$7\r\nHINCRBY\r\n$1\r\nk\r\n$1\r\na\r\n$1\r\n5\r\n"
    (directory / "appendonly.aof").write_bytes(snapshot(4, RECORDS["a zipmap"]) + more)
    assert open_data(appendonly="yes")("HGET", "k", "a") == b"6"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (snapshot(0, PLAIN), "does not support the RDB version REDIS0000"),
        (snapshot(15, PLAIN), "does not support the RDB version REDIS0015"),
        (snapshot(3, b"\xff", PLAIN), "the end mark comes too soon"),
        (snapshot(2, record(9, zipmap(MANY[:2], count=1))), 'a zipmap is malformed (key "k")'),
        (snapshot(2, record(9, zipmap(MANY[:1] * 2))), "a field twice"),
        (snapshot(2, record(3, text_scores(253))), "a bad score"),
        (snapshot(8, record(6, bytes(9))), "a module's value from a pre-release of Redis 4"),
        (snapshot(9, record(7, b"\x81\x49\xe2\x52\x38\xdf\x91\x2c\3")), "module type SeJSON-RL"),
        (snapshot(9, b"\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\3"), "state of the module ReJSON-RL"),
        (snapshot(10, b"\xf6", strings(b"f", b"LUA")), "function from a pre-release of Redis 7"),
        (snapshot(12, record(22, timed_fields((b"a", b"1", 2**48)))), "an impossible deadline"),
        (snapshot(12, record(23, listpack(b"a", 1, b"soon"))), "an impossible deadline"),
        (snapshot(12, record(23, listpack(b"a", 1, 0, b"b"))), "one with no value"),
        (snapshot(13, metadata(flags=0), PLAIN), "the metadata that a module requires"),
        (snapshot(14, record(28, bytes(9))), 'an array is empty (key "k")'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(open_data, directory, data, cause):
    (directory / "dump.rdb").write_bytes(data)
    with pytest.raises(DataError) as refusal:
        open_data()
    assert cause in str(refusal.value)


@pytest.mark.parametrize("name", ["dump.rdb", "appendonly.aof"])
def test_a_wrong_checksum_passes_only_if_checksums_are_off(open_data, directory, name):
    (directory / name).write_bytes(snapshot(9, PLAIN)[:-8] + b"mistaken")
    with pytest.raises(DataError, match="the checksum is wrong"):
        open_data(appendonly="yes")
    assert open_data(appendonly="yes", rdbchecksum="no")("GET", "k") == b"value"


def test_fields_that_expired_on_disk_are_gone_before_the_first_request(start_server, tmp_path):
    data = snapshot(
        12,
        record(25, time(1000), listpack(b"a", 1, 1000, b"b", 2, 0), key=b"partly"),
        record(24, time(1000), timed_fields((b"a", b"1", 1)), key=b"wholly"),
    )
    for name in ("redis", "russet", "store"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "dump.rdb").write_bytes(data)
    with start_server("redis", directory=tmp_path / "redis").client() as reference:
        eventually(lambda: reference("DBSIZE") == 1)
        digest = reference("DEBUG", "DIGEST")
    with start_server(directory=tmp_path / "russet", hz=1).client() as client:
        assert client("DEBUG", "DIGEST") == digest
    with russet.Store(tmp_path / "store", hz=1) as store, russet.Redis(store=store) as client:
        assert (client.dbsize(), client.hlen("partly")) == (1, 1)


@pytest.mark.parametrize("size", [16_377, 16_378, 16_379, 2_097_146])
@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_an_entry_that_just_fills_its_trailer_passes_both_ways(client, start_server, peer, size):
    value = b"x" * size
    requests = [["XADD", "stream", "1-1", "a", value, "b", "c"], ["RPUSH", "list", "a", value, "b"]]
    with start_server(peer, sanitize_dump_payload="yes").client() as other:
        for server in (client, other):
            server.pipeline(requests)
        for key in ("stream", "list"):
            for source, target in ((client, other), (other, client)):
                body = source("DUMP", key)[:-10] + b"\x0b\0"
                assert target("RESTORE", key, 0, body + crc64(body), "REPLACE") == OK
        assert client("LINDEX", "list", 1) == value
        assert contents(client) == contents(other)


def test_the_padded_trailer_of_earlier_writers_is_read(open_data, directory):
    entry = b"\xf0" + struct.pack("<I", 16_378) + b"x" * 16_378 + b"\0\xff\xff"
    node = struct.pack("<IH", len(entry) + 9, 2) + entry + b"\7\1" + b"\xff"
    (directory / "dump.rdb").write_bytes(snapshot(11, record(18, b"\1\2", string(node))))
    assert open_data()("RPOP", "k", 2) == [b"7", b"x" * 16_378]
