"""The sketches, beside Redis with RedisBloom."""

from functools import partial

from benches.harness import Row, Server, at_least, at_most, beside_module, speed_under_load
from tests.support.modules import module_path

MODULE = "redisbloom"
ITEM, NUMBER, ITEMS = "item:__rand_int__", "__rand_int__", 1_000_000
# The command that creates a sketch, one that adds to it, and one that asks it.
KINDS = {
    "Bloom": (f"BF.RESERVE key 0.01 {ITEMS}", f"BF.ADD key {ITEM}", f"BF.EXISTS key {ITEM}"),
    "Cuckoo": (f"CF.RESERVE key {ITEMS}", f"CF.ADD key {ITEM}", f"CF.EXISTS key {ITEM}"),
    "Count-min": ("CMS.INITBYDIM key 20000 7", f"CMS.INCRBY key {ITEM} 1", f"CMS.QUERY key {ITEM}"),
    "Top-k": ("TOPK.RESERVE key 50 2000 7 0.925", f"TOPK.ADD key {ITEM}", f"TOPK.QUERY key {ITEM}"),
    "T-digest": ("TDIGEST.CREATE key", f"TDIGEST.ADD key {NUMBER}", "TDIGEST.QUANTILE key 0.99"),
}
# How many sketches are measured, the command that creates each, and one that is given some items.
# There are many, since resident memory grows by huge pages of 2 MB.
# Only a t-digest grows with its items, and 600 are the most that it holds unmerged.
SIZES = {
    "Bloom": (100_000, "BF.RESERVE key 0.01 1000", "BF.MADD key", 10),
    "Cuckoo": (100_000, "CF.RESERVE key 1024", "CF.INSERT key ITEMS", 10),
    "Count-min": (10_000, "CMS.INITBYDIM key 1000 5", "CMS.INCRBY key", 100),
    "Top-k": (2000, "TOPK.RESERVE key 50 200 5 0.9", "TOPK.ADD key", 100),
    "T-digest": (2000, "TDIGEST.CREATE key", "TDIGEST.ADD key", 600),
}


def speeds(commands, requests, server):
    create, add, query = map(str.split, commands)
    server.run_all([["DEL", "key"], create])
    steps = {"add": add, "query": query}
    return {name: speed_under_load(server, it, requests, keys=ITEMS) for name, it in steps.items()}


def bytes_each(count, create, add, item_count, kind):
    def fill(server, numbers):
        for line, items in ((create, ()), (add, range(item_count))):
            name, _, *rest = line.split()
            server.run_all([name, f"key:{number}", *rest, *items] for number in numbers)

    with Server(kind, loadmodule=module_path(MODULE)) as server:
        # The first use of a command also brings its code into memory, and grows the buffers.
        fill(server, range(-300, 0))
        before = server.resident_bytes()
        fill(server, range(count))
        return (server.resident_bytes() - before) / count


def measure(run):
    rows, requests = [], run.size(400_000, 96_000)
    with beside_module(MODULE) as servers:
        for kind, commands in KINDS.items():
            if run.wants(f"{kind}: add") or run.wants(f"{kind}: query"):
                found = run.alternate_many(servers, partial(speeds, commands, requests))
                for name, samples in found.items():
                    rows.append(Row(f"{kind}: {name}", "commands / CPU s", samples, at_least(0.9)))
                    yield rows[-1]
    if len(rows) == 2 * len(KINDS):
        yield Row.mean_of(rows, at_least(1.2))
    for kind, sizes in SIZES.items():
        if run.wants(name := f"{kind}: memory"):
            samples = run.alternate(list(servers), partial(bytes_each, *sizes), run.size(3, 1))
            yield Row(name, "bytes a sketch", samples, at_most(1.0), lower_is_better=True)
