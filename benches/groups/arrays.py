"""Arrays beside Redis's, at pipeline 16 and in resident memory. Valkey has none."""

import random
from functools import partial

from benches.harness import Row, Server, at_least, at_most, running, speed_under_load

KINDS = ("russet", "redis")
SIZE = 100_000
AT = "__rand_int__"
TEN = " ".join([AT] * 10)
# Each with what one command costs, in about as many reads of one element.
COMMANDS = {
    "ARGET": (f"ARGET text {AT}", 1),
    "ARMGET of 10": (f"ARMGET text {TEN}", 4),
    "ARSET": (f"ARSET written {AT} value:{AT}", 1),
    "ARSET of 10": (f"ARSET written {AT} {TEN}", 4),
    "ARSET, sparse": (f"ARSET scattered {AT}000 value:{AT}", 1),
    "ARMSET of 5": (f"ARMSET written {TEN}", 4),
    "ARINSERT": (f"ARINSERT appended value:{AT}", 1),
    "ARRING": (f"ARRING ring 1000 value:{AT}", 1),
    "ARGETRANGE of 100": ("ARGETRANGE text 1000 1099", 8),
    "ARLASTITEMS of 100": ("ARLASTITEMS integers 100", 8),
    "ARSCAN of 100": ("ARSCAN text 1000 1099", 16),
    "ARSCAN of 10, sparse": (f"ARSCAN sparse {AT}000 999999999 LIMIT 10", 4),
    "ARGREP MATCH over 1,000": ("ARGREP text 0 999 MATCH 777", 32),
    "ARGREP RE over 1,000": ("ARGREP text 0 999 RE ^value:0+7[0-9]7$", 128),
    "AROP SUM of 1,000 integers": ("AROP integers 0 999 SUM", 8),
    "AROP SUM of 1,000 decimals": ("AROP decimals 0 999 SUM", 128),
}
# The step between indexes, and how an element is made from a generator.
CONTENTS = {
    "Integers": (1, lambda rng: rng.randrange(10**9)),
    "Prices": (1, lambda rng: f"{rng.uniform(0, 1000):.2f}"),
    "Floats of full precision": (1, lambda rng: repr(rng.random())),
    "Strings of 6 bytes": (1, lambda rng: rng.randbytes(6)),
    "Strings of 20 bytes": (1, lambda rng: rng.randbytes(20)),
    "Strings of 10 to 200 bytes": (1, lambda rng: rng.randbytes(rng.randint(10, 200))),
    "Integers, 1 index in 100": (100, lambda rng: rng.randrange(10**9)),
    "Integers, 1 index in 1,000": (1000, lambda rng: rng.randrange(10**9)),
    "Strings of 20 bytes, 1 index in 1,000": (1000, lambda rng: rng.randbytes(20)),
    "Integers, 1 index in 100,000": (100_000, lambda rng: rng.randrange(10**9)),
}


def filling(key, step, make, count):
    rng = random.Random(1)
    for start in range(0, count, 20):
        pairs = ((number * step, make(rng)) for number in range(start, start + 20))
        yield ["ARMSET", key, *(word for pair in pairs for word in pair)]


def prepare(server):
    for key, step, make in [
        ("text", 1, lambda rng: f"value:{rng.randrange(1000):010}"),
        ("sparse", *CONTENTS["Integers, 1 index in 1,000"]),
        ("integers", *CONTENTS["Integers"]),
        ("decimals", *CONTENTS["Prices"]),
    ]:
        server.run_all(filling(key, step, make, SIZE))


def bytes_an_element(step, make, count, kind):
    with Server(kind) as server:
        # The first use of a command also brings its code and its buffers into memory.
        server.run_all(filling("first", step, make, 40_000))
        before = server.resident_bytes()
        server.run_all(filling("array", step, make, count))
        return (server.resident_bytes() - before) / count


def measure(run):
    if wanted := [name for name in COMMANDS if run.wants(name)]:
        with running(KINDS) as servers:
            for server in servers.values():
                prepare(server)
            for name in wanted:
                command, cost = COMMANDS[name]
                requests = run.size(800_000, 200_000) // cost
                speed = partial(speed_under_load, words=command.split(), requests=requests)
                yield Row(name, "commands / CPU s", run.alternate(servers, speed), at_least(1.0))
    for name, (step, make) in CONTENTS.items():
        if run.wants(name):
            size = partial(bytes_an_element, step, make, run.size(2_000_000, 400_000))
            samples = run.alternate(KINDS, size, run.size(3, 1))
            yield Row(name, "bytes an element", samples, at_most(1.0), lower_is_better=True)
