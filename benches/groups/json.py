"""JSON beside RedisJSON, at pipeline 16: documents of 170 bytes, and arrays of 384 floats."""

import json
import random
import struct
import time
from functools import partial

from benches.harness import Row, Server, at_least, at_most, beside_module, speed_under_load
from tests.support.modules import module_path

MODULE = "rejson"
UNIT = "commands / CPU s"
DOCUMENT = json.dumps(
    {
        "id": 4711,
        "name": "Ada Lovelace",
        "email": "ada@example.com",
        "active": True,
        "visits": 12,
        "tags": ["admin", "beta"],
        "cart": [{"sku": "A-1", "price": 9.5}, {"sku": "B-2", "price": 24.99}],
    },
    separators=(",", ":"),
)
DOCUMENTS, VECTORS = 100_000, 5000


def vector(shape):
    rng = random.Random(0)
    return json.dumps([shape(rng.gauss(0, 0.05)) for _ in range(384)], separators=(",", ":"))


#: What a model gives is single precision, and `tolist` prints that with up to 17 digits.
EMBEDDING = vector(lambda number: struct.unpack("f", struct.pack("f", number))[0])
ROUNDED = vector(lambda number: round(number, 6))
DOUBLES = vector(float)
SMALL, LARGE = "doc:__rand_int__", "vector:__rand_int__"
#: Each with the share of the requests that it needs.
COMMANDS = {
    "Set a document": (["JSON.SET", SMALL, "$", DOCUMENT], 1),
    "Get a document": (["JSON.GET", SMALL], 1),
    "Set by path": (["JSON.SET", SMALL, "$.name", '"Grace Hopper"'], 1),
    "Get by path": (["JSON.GET", SMALL, "$.name"], 1),
    "Get by filter": (["JSON.GET", SMALL, "$.cart[?(@.price>10)].sku"], 1),
    "Increment": (["JSON.NUMINCRBY", SMALL, "$.visits", 1], 1),
    "Set 384 floats": (["JSON.SET", LARGE, "$", EMBEDDING], 0.1),
    "Get 384 floats": (["JSON.GET", LARGE], 0.1),
    "Get one of 384 floats": (["JSON.GET", LARGE, "$[200]"], 1),
    "Filter 384 floats": (["JSON.GET", LARGE, "$[?(@>0.1)]"], 0.05),
    "Increment one of 384 floats": (["JSON.NUMINCRBY", LARGE, "$[200]", 0.5], 1),
}
#: Redis shares equal strings between documents, so here each has an address of its own.
STORED = {
    "Memory, documents": (DOCUMENT.replace("ada@", "%06d@"), 200_000),
    "Memory, 384 floats from a model": (EMBEDDING, 20_000),
    "Memory, 384 floats of six places": (ROUNDED, 20_000),
    "Memory, 384 random doubles": (DOUBLES, 20_000),
}


def bytes_a_key(text, count, kind):
    with Server(kind, loadmodule=module_path(MODULE)) as server:
        server.fill(["JSON.SET", "doc:%07d", "$", text], 100)
        server("FLUSHALL", "SYNC")
        before = server.resident_bytes()
        server.fill(["JSON.SET", "doc:%07d", "$", text], count)
        time.sleep(0.3)  # Redis finishes growing its tables in the background.
        return (server.resident_bytes() - before) / count


def measure(run):
    speeds = []
    with beside_module(MODULE) as servers:
        for server in servers.values():
            server.fill(["JSON.SET", "doc:%012d", "$", DOCUMENT], DOCUMENTS)
            server.fill(["JSON.SET", "vector:%012d", "$", EMBEDDING], VECTORS)
        for name, (words, share) in COMMANDS.items():
            if run.wants(name):
                requests, keys = (
                    int(share * run.size(300_000, 80_000)),
                    DOCUMENTS if SMALL in words else VECTORS,
                )
                speed = partial(speed_under_load, words=words, requests=requests, keys=keys)
                speeds.append(Row(name, UNIT, run.alternate(servers, speed), at_least(1.2)))
                yield speeds[-1]
    if len(speeds) == len(COMMANDS):
        yield Row.mean_of(speeds, at_least(1.5))
    for name, (text, count) in STORED.items():
        if run.wants(name):
            samples = run.alternate(
                ("russet", "redis"), partial(bytes_a_key, text, count), run.size(3, 1)
            )
            yield Row(name, "bytes a key", samples, at_most(0.5), lower_is_better=True)
