"""Time series beside RedisTimeSeries, pipeline 16."""

import random
from functools import partial

from benches.harness import Row, Server, at_least, at_most, beside_module, speed_under_load
from tests.support.modules import module_path

MODULE = "redistimeseries"
SENSORS, LONG = 10_000, 50_000
START = 1_700_000_000_000
MIDDLE = START + 1000 * LONG // 2
# A request, and how many of it make a round.
SPEEDS = {
    "Add": ("TS.ADD sensor:__rand_int__ * 1__rand_int__", 400_000),
    "A range of 100": (f"TS.RANGE long {MIDDLE} {MIDDLE + 99_999}", 32_000),
    "An average over 50,000": (f"TS.RANGE long - + AGGREGATION avg {10 * START}", 1600),
}
# How many series there are, and the samples in each.
SIZES = {"400 series of 50,000": (400, LONG), "5,000 series of 100": (5000, 100)}


def readings(key, count):
    """A thermometer that is read about once a second."""
    rng, value = random.Random(key), 20.0
    for start in range(0, count, 100):
        words = ["TS.MADD"]
        for second in range(start, min(start + 100, count)):
            value = round(value + rng.choice([-0.1, 0, 0, 0.1]), 1)
            words += [key, START + 1000 * second + rng.choice([0, 0, 0, 1]), value]
        yield words


def create(key, *options):
    return ["TS.CREATE", key, *options, "LABELS", "kind", "temperature", "sensor", key]


def bytes_a_sample(series, count, kind):
    with Server(kind, loadmodule=module_path(MODULE)) as server:
        # The first use of a command also brings its code into memory.
        server.run_all([create("warm"), *readings("warm", 1000), ["TS.QUERYINDEX", "kind=none"]])
        before = server.resident_bytes()
        for key in (f"sensor:{number}" for number in range(series)):
            server.run_all([create(key), *readings(key, count)])
        server("TS.QUERYINDEX", "kind=none")
        return (server.resident_bytes() - before) / (series * count)


def measure(run):
    rows = []
    with beside_module(MODULE) as servers:
        for server in servers.values():
            keys = (f"sensor:{number:012}" for number in range(SENSORS))
            server.run_all(create(key, "DUPLICATE_POLICY", "LAST") for key in keys)
            server.run_all([create("long"), *readings("long", LONG)])
            server("TS.QUERYINDEX", "kind=none")
        for name, (request, count) in SPEEDS.items():
            if run.wants(name):
                words, requests = request.split(), run.size(count, count // 2)
                speed = partial(speed_under_load, words=words, requests=requests, keys=SENSORS)
                rows.append(
                    Row(name, "commands / CPU s", run.alternate(servers, speed), at_least(1.0))
                )
                yield rows[-1]
    if len(rows) == len(SPEEDS):
        yield Row.mean_of(rows, at_least(1.5))
    for name, (series, count) in SIZES.items():
        if run.wants(name):
            size = partial(bytes_a_sample, series, count)
            samples = run.alternate(("russet", "redis"), size, run.size(3, 1))
            yield Row(name, "bytes a sample", samples, at_most(1.0), lower_is_better=True)
