"""Commands that do much work each."""

import random
from functools import partial

from benches.harness import Row, at_least, running, speed_under_load

MEMBERS = 1_000_000
# For each row: what it needs, the command, and how many requests make a full round.
CASES = {
    "LRANGE of 600": ("list", "LRANGE list 0 599", 4000),
    "ZRANGE of 100 by rank in a million": ("board", "ZRANGE board 500000 500099", 16_000),
    "ZRANGE of 100 by score in a million": (
        "board",
        "ZRANGE board __rand_int__ +inf BYSCORE LIMIT 0 100 WITHSCORES",
        8000,
    ),
    "ZRANK in a million": ("board", "ZRANK board member:__rand_int__", 96_000),
    "SINTER of two sets of 10,000": ("sets", "SINTER set:0 set:1", 400),
    "ZUNIONSTORE of two of 10,000": ("zsets", "ZUNIONSTORE union 2 zset:0 zset:1", 96),
    "BITCOUNT of 4 MB": ("bitmaps", "BITCOUNT bits:0", 1600),
    "BITOP AND of two of 4 MB": ("bitmaps", "BITOP AND both bits:0 bits:1", 320),
    "PFCOUNT of three dense": ("sketches", "PFCOUNT hll:0 hll:1 hll:2", 8000),
    "PFMERGE of three dense": ("sketches", "PFMERGE merged hll:0 hll:1 hll:2", 8000),
    "GEOSEARCH, nearest 50 of 100,000": (
        "places",
        "GEOSEARCH places FROMLONLAT 10 50 BYRADIUS 30 km ASC COUNT 50 WITHDIST",
        3200,
    ),
}


def in_groups(command, key, items, size=500):
    """`items` are tuples of words, which follow the key."""
    items = list(items)
    for start in range(0, len(items), size):
        yield [command, key, *(word for item in items[start : start + size] for word in item)]


def fixture(name):
    draw = random.Random(1)
    match name:
        case "list":
            yield from in_groups("RPUSH", "list", ((f"{n:016}",) for n in range(1000)))
        case "board":
            members = ((draw.randrange(MEMBERS), f"member:{n:012}") for n in range(MEMBERS))
            yield from in_groups("ZADD", "board", members)
        case "sets" | "zsets":
            for half in range(2):
                members = [f"member:{n + 5000 * half}" for n in range(10_000)]
                if name == "sets":
                    yield from in_groups("SADD", f"set:{half}", zip(members))
                else:
                    scored = ((draw.random(), member) for member in members)
                    yield from in_groups("ZADD", f"zset:{half}", scored)
        case "bitmaps":
            yield from (["SET", f"bits:{n}", draw.randbytes(4 << 20)] for n in range(2))
        case "sketches":
            for n in range(3):
                yield from in_groups("PFADD", f"hll:{n}", ((f"{n}:{m}",) for m in range(50_000)))
        case "places":
            places = ((draw.uniform(5, 15), draw.uniform(45, 55), n) for n in range(100_000))
            yield from in_groups("GEOADD", "places", places)


def measure(run):
    with running() as servers:
        loaded = set()
        for name, (needs, command, requests) in CASES.items():
            if not run.wants(name):
                continue
            if needs not in loaded:
                loaded.add(needs)
                commands = list(fixture(needs))
                for server in servers.values():
                    server.run_all(commands)
            speed = partial(
                speed_under_load,
                words=command.split(),
                requests=requests // run.size(1, 3),
                clients=min(50, requests // 96),
                keys=MEMBERS,
            )
            yield Row(name, "commands / CPU s", run.alternate(servers, speed), at_least(1.0))
