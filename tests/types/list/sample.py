from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    return in_batches(["RPUSH", KEY], count, lambda number: [element(number)])


SAMPLE = Sample(
    fill,
    writes=[
        "LPUSH key first",
        "RPUSH key last",
        "LSET key 1 other",
        f"LINSERT key AFTER {element(2)} new",
        f"LREM key 1 {element(1)}",
        "LMOVE key key LEFT RIGHT",
        "LPOP key",
        "LTRIM key 0 -2",
    ],
    no_ops=[
        "LREM key 0 absent",
        "LINSERT key BEFORE absent new",
        "LSET key 99999999 new",
        "LPOP key 0",
    ],
)
