from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    return in_batches(["ZADD", KEY], count, lambda number: [number, element(number)])


SAMPLE = Sample(
    fill,
    writes=[
        "ZADD key 1.5 new",
        f"ZINCRBY key 1e9 {element(1)}",
        f"ZREM key {element(2)}",
        "ZPOPMIN key",
        "ZREMRANGEBYRANK key 0 0",
    ],
    no_ops=[
        f"ZADD key 1 {element(1)}",
        "ZADD key XX 1 absent",
        f"ZINCRBY key 0 {element(1)}",
        "ZREM key absent",
        "ZPOPMIN key 0",
        "ZREMRANGEBYSCORE key -9 -1",
        "SORT key BY nosort LIMIT 0 1",
    ],
)
