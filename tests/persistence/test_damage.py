"""Damaged files stop the start, and stay as they are."""

import random
import re

import pytest

from russet._core import DamageError, LoadedSnapshot
from russet.persistence.errors import DataError
from tests.persistence.contents import LIBRARY, fill
from tests.persistence.opened import PEER_FILES, Opened, files_in
from tests.support.servers import ServerProcess
from tests.support.wire import OK, to_request

CAUSE_AND_OFFSET = r"\w.* at offset \d+$"
MANIFEST = "appendonlydir/appendonly.aof.manifest"
BASE = "appendonlydir/appendonly.aof.1.base.rdb"
INCREMENTAL = "appendonlydir/appendonly.aof.1.incr.aof"


def flipped(data, bit):
    damaged = bytearray(data)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


@pytest.fixture
def assert_refused(engine, tmp_path):
    def check(data):
        file.seek(0)
        file.write(data)
        file.truncate()
        with pytest.raises(DamageError, match=CAUSE_AND_OFFSET):
            LoadedSnapshot(engine.keyspace, file)

    with (tmp_path / "damaged.rdb").open("w+b", buffering=0) as file:
        yield check


def refusal_to_open(directory, **settings):
    before = files_in(directory)
    with pytest.raises(DataError) as caught:
        Opened(directory, **settings)
    assert files_in(directory) == before
    return str(caught.value)


def test_every_flipped_bit_and_every_cut_is_found(open_data, directory, assert_refused):
    open_data(set_max_listpack_entries=2).pipeline(
        [
            *(["SET", "s", "ab" * 30, "EX", 9], ["SET", "zeros", bytes(9)], ["RPUSH", "l", "a", 1]),
            *(["SADD", "i", 1, 2], ["SADD", "t", "a", "b", "c"], ["ZADD", "z", 1.5, "m"]),
            *(["HSET", "h", "f", "v"], ["HSETEX", "e", "EX", 9, "FIELDS", 1, "f", "v"]),
            *(["XADD", "x", "1-1", "f", "v"], ["XGROUP", "CREATE", "x", "g", 0]),
            *(["XREADGROUP", "GROUP", "g", "c", "STREAMS", "x", ">"], ["BF.RESERVE", "b", 0.1, 4]),
            *(["FUNCTION", "LOAD", LIBRARY], ["SAVE"]),
        ]
    )
    data = (directory / "dump.rdb").read_bytes()
    for bit in range(8 * len(data)):
        assert_refused(flipped(data, bit))
    for size in range(len(data)):
        assert_refused(data[:size])


@pytest.mark.parametrize("path", sorted(PEER_FILES.glob("*.rdb")), ids=lambda path: path.stem)
def test_damage_to_a_peers_file_is_found(path, assert_refused):
    data, rng = path.read_bytes(), random.Random(2)
    for _ in range(150):
        assert_refused(flipped(data, rng.randrange(8 * len(data))))
        assert_refused(data[: rng.randrange(len(data))])


@pytest.mark.parametrize("tag", [0, 1, 2, 4, 5, 14, 18, 21])
def test_a_length_is_not_trusted(assert_refused, tag):
    head, huge = b"REDIS0011%c\x01k" % tag, b"\x81" + (2**60).to_bytes(8)
    assert_refused(head + huge + bytes(50))
    assert_refused(head + b"\xc3\x02" + huge + bytes(50))


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_the_server_gives_the_cause_and_a_status(directory, appendonly):
    damaged = flipped((PEER_FILES / "redis-8.8.0.rdb").read_bytes(), 8 * 30_000)
    (directory / "dump.rdb").write_bytes(damaged)
    server = ServerProcess("russet", directory, save="1 1", appendonly=appendonly).launch()
    try:
        assert server.process.wait(60) == 1
    finally:
        server.kill()
    assert re.search(rf"cannot load .*dump.rdb: {CAUSE_AND_OFFSET}", server.log())
    assert "Traceback" not in server.log()
    assert [(path.name, path.read_bytes()) for path in directory.iterdir()] == [
        ("dump.rdb", damaged)
    ]


def test_a_newer_version_is_refused_by_name(directory):
    (directory / "dump.rdb").write_bytes(b"REDIS0099\xff" + bytes(8))
    assert "does not support the RDB version REDIS0099" in refusal_to_open(directory)


def test_too_few_databases_are_named_as_the_cause(open_data, directory):
    with open_data(appendonly="yes") as client:
        client.pipeline([["SELECT", 9], ["SET", "a", 1], ["SAVE"]])
    assert "`databases` setting is 4" in refusal_to_open(directory, databases=4)
    assert "DB index is out of range" in refusal_to_open(directory, databases=4, appendonly="yes")


def test_a_reload_that_fails_keeps_the_data(open_data, directory):
    client = open_data()
    client("SET", "a", 1)
    (directory / "dump.rdb").write_bytes(b"REDIS0011")
    assert client("DEBUG", "RELOAD", "NOSAVE") != OK
    assert client("GET", "a") == b"1"


@pytest.fixture
def logged(open_data, directory):
    """A directory whose log has a base of every type, and then a few commands."""
    with open_data() as client:
        fill(client)
        client("CONFIG", "SET", "appendonly", "yes")
        client.pipeline([["SET", "first", "x" * 12], ["MULTI"], ["INCR", "n"], ["INCR", "n"]])
        client.pipeline([["EXEC"], ["SET", "last", 1]])
    return directory


def test_damage_to_the_framing_of_a_log_without_checksums_is_found(open_data, directory):
    with open_data(appendonly="yes", aof_checksum="no") as client:
        client.pipeline([["SET", "~", "~" * 12], ["MULTI"], ["SET", "~", "~"], ["DEL", "~"]])
        client.pipeline([["EXEC"], ["SET", "last", 1]])
    path = directory / INCREMENTAL
    data, rng = path.read_bytes(), random.Random(3)
    # Nothing can show damage to a key or a value, or to the case of a command's name.
    for at in range(data.index(b"*3"), data.rindex(b"*3")):
        if data[at] != ord("~"):
            path.write_bytes(flipped(data, 8 * at + rng.choice([0, 1, 2, 3, 4, 6, 7])))
            if b"\nGET\r" not in path.read_bytes():
                assert re.search(CAUSE_AND_OFFSET, refusal_to_open(directory, appendonly="yes"))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (BASE, lambda data: data.replace(b"no name", b"no game"), "checksum is wrong"),
        (BASE, lambda data: flipped(data, 0), "at offset 0"),
        (BASE, lambda data: data[:1000], "ends too soon"),
        (BASE, lambda data: data[:-3], "ends too soon"),
        (BASE, lambda data: data[: data.rindex(b"*6\r\n")], "ends too soon"),
        (BASE, lambda data: data[: data.rindex(b"\r\nSELECT") - 6], "ends too soon"),
        (BASE, lambda data: b"", "cut short at offset 0"),
        (INCREMENTAL, lambda data: data[:47] + bytes(40) + data[87:], "at offset 40"),
        (INCREMENTAL, lambda data: to_request(["NOSUCH"]) + data, "NOSUCH fails"),
        (MANIFEST, lambda data: b"", "lists no file"),
        (MANIFEST, lambda data: data[:-9], "line 2 is malformed"),
        (MANIFEST, lambda data: data.splitlines()[0], "does not list it"),
        (MANIFEST, lambda data: data.splitlines()[1], "does not list it"),
        (MANIFEST, lambda data: data.replace(b"file ", b"file ../"), "bad name"),
    ],
)
def test_a_damaged_part_of_the_log_stops_the_start(logged, name, damage, cause):
    (logged / name).write_bytes(damage((logged / name).read_bytes()))
    assert cause in refusal_to_open(logged, appendonly="yes")


@pytest.mark.parametrize("name", [BASE, INCREMENTAL, MANIFEST])
def test_a_missing_part_of_the_log_stops_the_start(logged, name):
    (logged / name).unlink()
    assert name.partition("/")[2] in refusal_to_open(logged, appendonly="yes")


def test_a_manifest_may_come_from_an_editor(open_data, logged):
    lines = (logged / MANIFEST).read_bytes().replace(b" ", b"  ").replace(b"\n", b" \r\n")
    (logged / MANIFEST).write_bytes(b"\xef\xbb\xbf# A note\r\n\r\n" + lines)
    assert open_data(appendonly="yes")("MGET", "n", "last") == [b"2", b"1"]
