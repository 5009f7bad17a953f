"""Write a first corpus for each target, so that fuzzing starts past the formats' signatures."""

import hashlib
import struct
from pathlib import Path

import russet
from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.kernel.engine import Engine

HERE = Path(__file__).parent
PEER_FILES = HERE.parents[1] / "tests/persistence/peer_files"
FRAME = 10
"""The version and the checksum that end a payload."""
MODULE_HEAD = 10
"""The tag and the ID that start the payload of a module's type."""
COMMANDS = """\
SET string value
RPUSH list a 1 -300 70000 abc
SADD integers 1 70000
SADD set a b 3
ZADD zset 1.5 a 2 b -inf c
HSET hash a 1 b c d e
HSETEX timed EX 900 FIELDS 2 a 1 b 2
XADD stream 1-1 a 1
XADD stream 2-1 a 2
XADD stream 3-1 b 3 c 4
XGROUP CREATE stream group 0
XREADGROUP GROUP group reader COUNT 2 STREAMS stream >
XDEL stream 2-1
XADD once IDMP p 1 * a 1
XADD once IDMP p 2 * a 2
XADD once IDMPAUTO q * a 3
COPY stream released
XNACK released group FAIL IDS 3 3-1 2-1 1-1 FORCE
XCFGSET released IDMP-MAXSIZE 1
XIDMPRECORD released p 1 3-1
ARSET array 120 1 -2.5 0.1 short a-longer-string 6 7 8 9 10 11 12 13
ARMSET scattered 0 a 5000 1e3 4294967296 c 18446744073709551614 d
ARRING ring 3 a b c d
JSON.SET json $ {"a":[1,2],"b":[0.5,"c",null],"d":{"e":[0.1]}}
BF.RESERVE bloom 0.1 2
BF.MADD bloom a b c
CF.RESERVE cuckoo 4
CF.INSERT cuckoo ITEMS a b c d e f
CMS.INITBYDIM cms 3 2
CMS.INCRBY cms a 5
TOPK.RESERVE topk 3 2 2 0.9
TOPK.ADD topk a b a
TDIGEST.CREATE tdigest COMPRESSION 10
TDIGEST.ADD tdigest 1 2 2 3 5 8 13 21 34
PFADD sparse a b c"""
ZIPLIST = b"\x14\0\0\0\x0f\0\0\0\x02\0" + b"\0\x03abc" + b"\x05\xc0\x01\x10" + b"\xff"
ZIPMAP = b"\x02" + b"\x01a\x02\x01hi?" + b"\xfe\x01\0\0\0b\x01\x007" + b"\xff"
OLD_BODIES = [
    *(b"%c%c%b" % (tag, len(ZIPLIST), ZIPLIST) for tag in (10, 12, 13)),
    b"\x09%c%b" % (len(ZIPMAP), ZIPMAP),
    b"\x16\x02" + b"\x09\x01a\x01b" + b"\0\x01c\x01d",
    b"\x17\x13\x13\0\0\0\x06\0" + b"\1\1\2\1\x09\1" + b"\3\1\4\1\0\1" + b"\xff",
]
METADATA = b"\xf3\x01\x01abc" + b"\x02\x07\x05\x01x\0"
SLOT_IMPORT = b"\xf3\x03job\x01\x05\x09"
PADDED_ENTRY = b"\xf0\xfa\x3f\0\0" + bytes(16378) + b"\0\xff\xff"
EARLIER_HEADER = b"RSBF\1\0\0\0" + struct.pack("<4Qd2Q", 2, 0, 1, 2, 0.05, 64, 4)
EARLIER_FILTER = b"\x07\x81" + bytes.fromhex("aeeb2c7adf9b7c01") + b"\x05\x40%c%b\0"
REQUESTS = b"*1\r\n$5\r\nMULTI\r\n#note\r\n*2\r\n$3\r\nDEL\r\n$1\r\na\r\n*1\r\n$4\r\nEXEC\r\n"


def write(target, *inputs):
    directory = HERE / "corpus" / target
    directory.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        (directory / hashlib.sha1(data).hexdigest()).write_bytes(data)


def seed_values(client):
    for line in COMMANDS.splitlines():
        client.execute_command(*line.split())
    bodies = [client.dump(key)[:-FRAME] for key in client.scan_iter()]
    write("payload", *bodies)
    for command, key in (("BF.SCANDUMP", "bloom"), ("CF.SCANDUMP", "cuckoo")):
        header = client.execute_command(command, key, 0)[1]
        write("chunks", b"%c%b\x03ab" % (len(header), header))
    write("rdb", *(b"REDIS0012%c\x01k%b\xff" % (body[0], body[1:]) + bytes(8) for body in bodies))


def seed_series():
    """Each input is a version, and a series with a rule, as MIGRATE would send it."""
    for aggregator in ("twa", "avg", "first", "range", "std.s", "count"):
        engine = Engine(Settings(), standard_catalog())
        encoding = "COMPRESSED" if len(aggregator) == 3 else "UNCOMPRESSED"
        lines = [
            f"TS.CREATE series CHUNK_SIZE 48 ENCODING {encoding} LABELS room hall",
            "TS.CREATE compaction CHUNK_SIZE 48",
            f"TS.CREATERULE series compaction AGGREGATION {aggregator} 10",
            *(f"TS.ADD series {n * n} {n / 10}" for n in range(12)),
        ]
        with engine.working():
            connection = engine.connect()
            for line in lines:
                connection.call(line.encode().split())
            for key in (b"series", b"compaction"):
                write("timeseries", b"\x09" + connection.db.dump(key, False)[MODULE_HEAD:-FRAME])
        engine.close()


def main():
    seed_series()
    seed_values(russet.Redis(store=russet.Store(rdbcompression="no", stream_node_max_entries=2)))
    seed_values(
        russet.Redis(store=russet.Store(hash_max_listpack_entries=0, zset_max_listpack_entries=0))
    )
    write("rdb", *(path.read_bytes() for path in PEER_FILES.glob("*.rdb")))
    write("rdb", *(b"REDIS0003%c\x01k%b\xff" % (body[0], body[1:]) for body in OLD_BODIES))
    for head in (b"REDIS0013" + METADATA, b"VALKEY080" + SLOT_IMPORT):
        write("rdb", head + b"\0\x01k\x01v\xff" + bytes(8))
    write("payload", *OLD_BODIES, METADATA + b"\0\x01v")
    write("zipmap", ZIPMAP)
    write("ziplist", ZIPLIST[4:])
    write("listpack", b"\x02\0" + b"\x83abc\x04" + b"\x07\x01" + b"\xff")
    write("listpack", b"\x02\0" + PADDED_ENTRY + b"\x07\x01" + b"\xff")
    write("intset", b"\x02\0\0\0\x02\0\0\0\x01\0\x02\0")
    write("resp", REQUESTS, b"SET 'a b' \"\\x41\"\r\n", b"%1\r\n+a\r\n,1.5\r\n=5\r\ntxt:a\r\n")
    write("argrep", rb"(?i)^(a|[^[:digit:]b-d]){1,3}\x{41}\Q.\E\b+(?#c)$")
    write("log", REQUESTS)
    write("chunks", b"%c%b\x03ab" % (len(EARLIER_HEADER), EARLIER_HEADER))
    write("payload", EARLIER_FILTER % (len(EARLIER_HEADER) + 8, EARLIER_HEADER + bytes(8)))
    write("json_file", b'\3{"a":[1,0.5]}', b"\4\xa2aa\xd8\x54\x42\0\x38ab\x82\xf6\xf9\x3c\0")
    write("json_file", b"\0\2\x20\2\1\2\x40\x80\5\1a\2\x40\x40\2\1\2\x08\1\7")
    write("json_path", b"a[0,-1].b", b"$..*[1:3:2]\n[[1,2,3],{}]", b"$.c['a',\"b\"]")
    write("json_path", b"$..[?(@.b=~'^a' || (@>=1.5 && $.c.a==null))]")
    client = russet.Redis()
    client.pfadd("sparse", *"abc")
    client.pfadd("dense", *range(5000))
    write("hyperloglog", *client.mget("sparse", "dense"))


if __name__ == "__main__":
    main()
