import math

from tests.types.samples import KEY, Sample, in_batches


def fill(count):
    """A sample takes over 8 bytes, so there are five for each element."""
    yield ["TS.CREATE", KEY, "LABELS", "room", "hall"]
    yield from in_batches(
        ["TS.MADD"], 5 * count, lambda number: [KEY, 2 * number, math.sin(number)]
    )


SAMPLE = Sample(
    fill,
    writes=[
        "TS.ADD key 3 1.5",
        "TS.ADD key 4 7 ON_DUPLICATE SUM",
        "TS.ADD key * 2",
        "TS.INCRBY key 5",
        "TS.DEL key 5 9",
        "TS.ALTER key RETENTION 99999999999999 LABELS room shed",
    ],
    no_ops=[
        "TS.CREATE key",
        "TS.ADD key 0 1",
        "TS.MADD key 0 1 key 2 x",
        "TS.INCRBY key 1 TIMESTAMP 1",
        "TS.DEL key 1 1",
        "TS.DELETERULE key other",
    ],
)
