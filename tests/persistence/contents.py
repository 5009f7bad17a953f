"""A server's logical content, in the layout that peer_files/README.md describes."""

import hashlib
import json
import random

from tests.support.wire import Error

YEAR_2100 = 4_102_444_800_000
LIBRARY = "#!lua name=sample\nredis.register_function('answer', function() return 42 end)"


def contents(client):
    databases = {}
    for index in range(16):
        client("SELECT", index)
        if keys := client("KEYS", "*"):
            databases[str(index)] = {_text(key): _entry(client, key) for key in sorted(keys)}
    client("SELECT", 0)
    libraries = map(_pairs, client("FUNCTION", "LIST", "WITHCODE"))
    functions = {_text(each[b"library_name"]): _text(each[b"library_code"]) for each in libraries}
    return {"databases": databases, "functions": functions}


def expected_contents(path):
    return json.loads(path.read_text(encoding="utf-8"))


def fill(client, *, field_deadlines=True, bloom=False):
    """Write every type, on both sides of the limits of its compact encoding."""
    rng = random.Random(4)
    words = [f"word-{number}" for number in range(600)]
    numbers = [0, -128, 32767, -(2**31), 2**31, 2**63 - 1]
    requests = [
        *(("SET", f"integer:{number}", number) for number in numbers),
        ("MSET", "", "no name", "empty", "", b"\xff\0", rng.randbytes(300), "same", "ab" * 5000),
        ("SET", "expiring", "soon", "PXAT", YEAR_2100),
        ("SETBIT", "bitmap", 4000, 1),
        ("PFADD", "sparse", *words[:9]),
        ("PFADD", "dense", *range(3000)),
        ("RPUSH", "list:small", "a", *numbers),
        ("RPUSH", "list:large", *words, "x" * 9000, *words),
        ("SADD", "set:integers", *numbers),
        ("SADD", "set:small", *words[:3]),
        ("SADD", "set:large", *words),
        ("ZADD", "zset:small", "-inf", "low", 0.1, "tenth", 7, 7),
        ("ZADD", "zset:large", *(part for word in words for part in (rng.random(), word))),
        ("GEOADD", "places", 13.361389, 38.115556, "Palermo"),
        ("HSET", "hash:small", "name", "value", 1, 2),
        ("HSET", "hash:large", *words, *range(600)),
        *(("XADD", "stream", f"{number}-1", "n", number) for number in range(1, 130)),
        ("XGROUP", "CREATE", "stream", "readers", 0),
        ("XREADGROUP", "GROUP", "readers", "first", "COUNT", 3, "STREAMS", "stream", ">"),
        ("XGROUP", "CREATECONSUMER", "stream", "readers", "idle"),
        ("XDEL", "stream", "50-1"),
        ("XGROUP", "CREATE", "stream:unused", "readers", "$", "MKSTREAM"),
        ("FUNCTION", "LOAD", LIBRARY),
        ("SELECT", 15),
        ("SET", "elsewhere", 1),
        ("SELECT", 0),
    ]
    if field_deadlines:
        requests += [
            ("HSET", "timed:small", "a", 1, "b", 2),
            ("HPEXPIREAT", "timed:small", YEAR_2100, "FIELDS", 1, "a"),
            ("HSET", "timed:large", *words, *range(600)),
            ("HPEXPIREAT", "timed:large", YEAR_2100 + 1, "FIELDS", 2, "word-0", "word-2"),
        ]
    if bloom:
        requests += [("BF.RESERVE", "bloom", 0.01, 50), ("BF.MADD", "bloom", *words[:120])]
    assert not [reply for reply in client.pipeline(requests) if isinstance(reply, Error)]


def _text(data):
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return f"hex:{data.hex()}"
    is_plain = not text.startswith("hex:") and all(c >= " " or c in "\t\r\n" for c in text)
    return text if is_plain else f"hex:{data.hex()}"


def _pairs(reply):
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _entry(client, key):
    kind, deadline = client.pipeline([("TYPE", key), ("PEXPIRETIME", key)])
    expiry = {"expires_at_ms": deadline} if deadline >= 0 else {}
    return {"type": kind, **expiry, **_READERS[kind](client, key)}


def _string(client, key):
    value = client("GET", key)
    if not value.startswith(b"HYLL") or (registers := _registers(value)) is None:
        return {"value": _text(value)}
    return {
        "hyperloglog": {
            "registers_set": len(registers) - registers.count(0),
            "registers_sha256": hashlib.sha256(registers).hexdigest(),
        }
    }


def _registers(string):
    body, registers = string[16:], bytearray()
    if string[4:5] == b"\0":
        for at in range(0, len(body), 3):
            four = int.from_bytes(body[at : at + 3], "little")
            registers.extend(four >> shift & 63 for shift in (0, 6, 12, 18))
    else:
        opcodes = iter(body)
        for opcode in opcodes:
            if opcode & 0x80:
                registers.extend([(opcode >> 2 & 31) + 1] * ((opcode & 3) + 1))
            else:
                run = (opcode & 63) << 8 | next(opcodes, 0) if opcode & 0x40 else opcode
                registers.extend(bytes(run + 1))
    return registers if len(registers) == 16384 else None


def _hash(client, key):
    fields = dict(sorted(_pairs(client("HGETALL", key)).items()))
    deadlines = client("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
    timed = {_text(name): time for name, time in zip(fields, deadlines, strict=True) if time >= 0}
    value = {_text(name): _text(value) for name, value in fields.items()}
    return {"value": value, **({"fields_expire_at_ms": timed} if timed else {})}


def _sorted_set(client, key):
    scores = _pairs(client("ZRANGE", key, 0, -1, "WITHSCORES"))
    return {"value": [[_text(member), repr(float(score))] for member, score in scores.items()]}


def _stream(client, key):
    stream = _pairs(client("XINFO", "STREAM", key, "FULL", "COUNT", 0))
    groups = {_text(group[b"name"]): group for group in map(_pairs, stream[b"groups"])}
    records = stream.get(b"iids-tracked")
    return {
        **({"idempotency_records": records} if records else {}),
        "value": [[_text(id_), [*map(_text, words)]] for id_, words in stream[b"entries"]],
        "last_id": _text(stream[b"last-generated-id"]),
        "groups": {name: _group(group) for name, group in groups.items()},
        "counters": {
            "entries_added": stream[b"entries-added"],
            "max_deleted_id": _text(stream[b"max-deleted-entry-id"]),
            "entries_read": {name: group[b"entries-read"] for name, group in groups.items()},
        },
    }


def _group(group):
    return {
        "last_delivered_id": _text(group[b"last-delivered-id"]),
        "consumers": sorted(_text(_pairs(each)[b"name"]) for each in group[b"consumers"]),
        "pending": [
            {"id": _text(id_), "consumer": _text(owner), "delivered_at_ms": at, "deliveries": count}
            for id_, owner, at, count in group[b"pending"]
        ],
    }


def _bloom(client, key):
    """Its answers, which are wrong in the same places only if it hashes in the same way."""
    answers = client("BF.MEXISTS", key, *(f"word-{number}" for number in range(1000)))
    return {"value": "".join(map(str, answers)), "items": client("BF.CARD", key)}


def _answers(*requests):
    """A reader that gives the replies to requests in which KEY stands for the key."""

    def read(client, key):
        words = ([key if word == "KEY" else word for word in each.split()] for each in requests)
        return {"value": [*map(_plain, client.pipeline(words))]}

    return read


def _plain(reply):
    assert not isinstance(reply, Error)
    if isinstance(reply, list):
        return [*map(_plain, reply)]
    return _text(reply) if isinstance(reply, bytes) else reply


_READERS = {
    "string": _string,
    "list": lambda client, key: {"value": [*map(_text, client("LRANGE", key, 0, -1))]},
    "set": lambda client, key: {"value": [*map(_text, sorted(client("SMEMBERS", key)))]},
    "zset": _sorted_set,
    "hash": _hash,
    "stream": _stream,
    "array": _answers("ARSCAN KEY 0 99999999999", "ARNEXT KEY"),
    "ReJSON-RL": _answers("JSON.GET KEY"),
    "TSDB-TYPE": _answers("TS.RANGE KEY - +"),
    "MBbloom--": _bloom,
    "MBbloomCF": _answers("CF.MEXISTS KEY a b c d"),
    "CMSk-TYPE": _answers("CMS.QUERY KEY a b c d"),
    "TopK-TYPE": _answers("TOPK.LIST KEY WITHCOUNT"),
    "TDIS-TYPE": _answers("TDIGEST.QUANTILE KEY 0 0.5 1"),
}
