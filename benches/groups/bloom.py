"""`russet.BloomFilter` beside rbloom, at an error rate of 1%."""

import time

import rbloom

import russet
from benches.harness import Row, at_least

FILTERS = {"russet": russet.BloomFilter, "rbloom": rbloom.Bloom}


def speeds(make, count):
    # New strings each round: rbloom uses `hash`, which a string keeps once it is known.
    present, again, absent = ([f"{prefix}:{n}" for n in range(count)] for prefix in "aab")
    bloom = make(count, 0.01)
    marks = [time.process_time()]
    for item in present:
        bloom.add(item)
    marks.append(time.process_time())
    for items in (again, absent):
        for item in items:
            item in bloom  # noqa: B015
        marks.append(time.process_time())
    names = ["Add", "Look-up, present", "Look-up, absent"]
    return {name: count / (marks[n + 1] - marks[n]) for n, name in enumerate(names)}


def measure(run):
    count = run.size(1_000_000, 200_000)
    for name, samples in run.alternate_many(FILTERS, lambda make: speeds(make, count)).items():
        yield Row(name, "calls / s", samples, at_least(1.0))
