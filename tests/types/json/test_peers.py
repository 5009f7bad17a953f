"""Files, payloads and replication between russet and RedisJSON."""

import json
import shutil
import struct
from pathlib import Path

import pytest

from tests.replication.nodes import Node
from tests.support.cases import check_case, queries_of
from tests.support.modules import loading
from tests.support.wire import OK, Error

SNAPSHOT = Path(__file__).with_name("redis-8.8.0-json.rdb")
DOCUMENTS = [
    *("null", "-1", "18446744073709551615", "1e300", '"é"', "[]", "{}", "[1,2]", "[200,1]"),
    *("[-40000]", "[0.5]", "[1e30,1.0]", "[0.1,2.5]", '[1,0.5,{"a":[true,65504.0,0.1]}]'),
    json.dumps({f"name {n}": [n / 8] * (n % 3) for n in range(500)}),
    json.dumps([n / 10 for n in range(3000)]),
]
FRAME = 10
"""The version and the checksum that end a payload."""


def test_payloads_are_the_same_bytes(start_server):
    servers = [
        start_server(kind, *loading("rejson"), rdbcompression="no") for kind in ("russet", "redis")
    ]
    with servers[0].client() as ours, servers[1].client() as theirs:
        for text in DOCUMENTS:
            for precision in ([], ["FPHA", "BF16"], ["FPHA", "FP32"]):
                requests = [
                    ["JSON.SET", "k", "$", text, *precision],
                    ["DUMP", "k"],
                    ["JSON.GET", "k"],
                ]
                _, our_payload, read = ours.pipeline(requests)
                _, their_payload, _ = theirs.pipeline(requests)
                assert our_payload[:-FRAME] == their_payload[:-FRAME]
                for client, payload in ((ours, their_payload), (theirs, our_payload)):
                    assert client("RESTORE", "copy", 0, payload, "REPLACE") == OK
                    assert client("JSON.GET", "copy") == read


def test_redis_loads_what_russet_saves(start_server, tmp_path):
    (directory := tmp_path / "data").mkdir()
    shutil.copyfile(SNAPSHOT, directory / "dump.rdb")
    large = json.dumps([{"n": n, "text": "x" * 100} for n in range(60_000)], separators=(",", ":"))
    server = start_server(directory=directory)
    with server.client() as client:
        assert (
            client.pipeline([["SELECT", 9], ["JSON.SET", "large", "$", large], ["SAVE"]])
            == [OK] * 3
        )
    server.stop()
    with start_server("redis", *loading("rejson"), directory=directory).client() as client:
        assert (
            client.pipeline([["SELECT", 9], ["JSON.GET", "large"], ["SELECT", 0]])[1]
            == large.encode()
        )
        check_case(client, queries_of(SNAPSHOT))


@pytest.mark.parametrize("kinds", [("russet", "russet"), ("russet", "redis"), ("redis", "russet")])
def test_a_replica_gets_the_snapshot_and_the_writes(start_server, kinds):
    module = loading("rejson") if "redis" in kinds else []
    master, replica = (
        Node(start_server(kind, *module, repl_diskless_sync_delay=0)) for kind in kinds
    )
    master("JSON.SET", "k", "$", '{"a":[0.1,0.2],"b":{"n":1,"m":2,"l":3}}', "FPHA", "FP16")
    replica.follow(master)
    replica.catch_up(master)
    for write in (
        "NUMINCRBY k $.a[0] 0.01",
        "DEL k $.b.n",
        "ARRINSERT k $.a 0 7",
        'MERGE k $ {"c":1}',
    ):
        assert not isinstance(master(*f"JSON.{write}".split()), Error)
    replica.catch_up(master)
    expected = b'{"a":[7,0.1099853515625,0.199951171875],"b":{"l":3,"m":2},"c":1}'
    assert replica("JSON.GET", "k") == master("JSON.GET", "k") == expected


def string(text):
    return b"\5%c%b" % (len(text), text)


def unsigned(number):
    return b"\2" + struct.pack(">H", 0x4000 | number)


def payload_of(client, version, value):
    """With a checksum of zero, which stands for none."""
    client("JSON.SET", "model", "$", "1")
    model = client("DUMP", "model")
    return model[:9] + bytes([version]) + value + b"\0" + model[-FRAME:-8] + bytes(8)


@pytest.mark.parametrize(
    ("version", "value"),
    [
        (3, string(b'{"a":[7,true]}')),
        (2, string(b'{"a":[7,true]}') + unsigned(0)),
        (2, string(b'{"a":[7,true]}') + unsigned(1) + string(b"index") + string(b"key")),
        (
            0,
            b"".join(map(unsigned, (0x20, 1, 0x80)))
            + string(b"a")
            + b"".join(map(unsigned, (0x40, 2, 0x08, 7)))
            + unsigned(0x10)
            + string(b"1"),
        ),
    ],
)
def test_the_formats_of_older_versions_load(client, version, value):
    assert client("RESTORE", "k", 0, payload_of(client, version, value)) == OK
    assert client("JSON.GET", "k") == b'{"a":[7,true]}'


@pytest.mark.parametrize(
    "cbor",
    [
        *(b"", b"\x82\1", b"\1\1", b"\x9b" + b"\xff" * 8, b"\x61\xff", b"\xa1\1\1", b"\xf9\x7c\0"),
        *(b"\xd8\x54\x42\0\x7e", b"\xd8\x54\x41\0", b"\xd8\x63\x40", b"\x3b" + b"\xff" * 8),
    ],
)
def test_a_damaged_document_is_refused(client, cbor):
    assert client("RESTORE", "k", 0, payload_of(client, 4, string(b"\x81\1"))) == OK
    assert client("RESTORE", "k", 0, payload_of(client, 4, string(cbor)), "REPLACE") == Error(
        "ERR Bad data format"
    )
