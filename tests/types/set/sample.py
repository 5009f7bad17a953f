from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    return in_batches(["SADD", KEY], count, lambda number: [element(number)])


SAMPLE = Sample(
    fill,
    writes=[
        "SADD key new",
        f"SREM key {element(0)}",
        "SPOP key",
    ],
    no_ops=[
        f"SADD key {element(0)}",
        "SREM key absent",
        "SMOVE key other absent",
        "SPOP key 0",
    ],
)
