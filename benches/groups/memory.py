"""Growth of resident memory for 500,000 items."""

import time
from functools import partial

from benches.harness import SERVERS, Row, Server, at_most

ITEMS = 500_000
KEY, VALUE = "key:%07d", "value:%010d"
FIELDS = [word for n in range(10) for word in (f"field{n}", VALUE)]
# The command that adds items, how many it adds, and the most that russet may take of the peer's.
CASES = {
    "Strings": (["SET", KEY, VALUE], 1, 0.75),
    "Strings with a TTL": (["SET", KEY, VALUE, "EX", 86400], 1, 0.75),
    "One sorted set": (["ZADD", "zset", "%07d", KEY], 1, 0.8),
    "One set": (["SADD", "set", KEY], 1, 0.9),
    "One list": (["RPUSH", "list", VALUE], 1, 1.05),
    "Hashes of ten fields": (["HSET", KEY, *FIELDS], 10, 1.05),
}


def bytes_an_item(words, items_each, kind):
    with Server(kind) as server:
        # The first use of a command also brings its code into memory.
        server.fill(words, 1000)
        server("FLUSHALL", "SYNC")
        before = server.resident_bytes()
        server.fill(words, ITEMS // items_each)
        time.sleep(0.3)  # The peers finish growing their tables in the background.
        return (server.resident_bytes() - before) / ITEMS


def measure(run):
    for name, (words, items_each, most) in CASES.items():
        if run.wants(name):
            samples = run.alternate(
                SERVERS, partial(bytes_an_item, words, items_each), run.size(3, 1)
            )
            yield Row(name, "bytes an item", samples, at_most(most), lower_is_better=True)
