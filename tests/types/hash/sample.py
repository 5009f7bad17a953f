from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    yield from in_batches(["HSET", KEY], count, lambda number: [element(number), "value"])
    for start in range(2, count, 2000):
        names = [element(number) for number in range(start, min(start + 1000, count))]
        yield ["HEXPIRE", KEY, 1000 + start, "FIELDS", len(names), *names]


SAMPLE = Sample(
    fill,
    writes=[
        "HSET key new value",
        "HINCRBY key number 1",
        f"HEXPIRE key 5 FIELDS 1 {element(1)}",
        f"HPERSIST key FIELDS 1 {element(2)}",
        f"HDEL key {element(0)}",
    ],
    no_ops=[
        "HDEL key absent",
        f"HSETNX key {element(0)} other",
        f"HPERSIST key FIELDS 1 {element(0)}",
        f"HEXPIRE key 5 XX FIELDS 1 {element(0)}",
        f"HINCRBY key {element(0)} 1",
        "HGETDEL key FIELDS 1 absent",
    ],
)
