"""Requests written as lines, and the parts of replies that the tests of time series look at."""

from tests.support.wire import Error

LINKED = [
    "TS.CREATE raw LABELS room hall",
    "TS.CREATE sums LABELS room hall of raw",
    "TS.CREATERULE raw sums AGGREGATION sum 10",
    "TS.MADD raw 1 1 raw 2 2 raw 11 4",
]
"""`sums` has 3 at time 0, and 4 in its open bucket."""


def run(client, *lines):
    """Give the last reply. None may be an error."""
    replies = client.pipeline([line.split() for line in lines])
    assert not [reply for reply in replies if isinstance(reply, Error)]
    return replies[-1]


def refusal(client, line):
    return client(*line.split()).text


def samples(client, key, *options):
    return [(time, float(value)) for time, value in client("TS.RANGE", key, "-", "+", *options)]


def info(client, key):
    reply = client("TS.INFO", key)
    return dict(zip(reply[::2], reply[1::2], strict=True))


def links(client, key):
    """The key of a series' source, and those of its compactions."""
    found = info(client, key)
    return found["sourceKey"], sorted(rule[0] for rule in found["rules"])
