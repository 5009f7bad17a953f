from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    yield ["BF.RESERVE", KEY, 0.01, 40 * count]
    yield from in_batches(["BF.MADD", KEY], min(count, 3000), lambda number: [element(number)])


SAMPLE = Sample(
    fill,
    writes=[
        "BF.ADD key new",
    ],
    no_ops=[
        f"BF.ADD key {element(0)}",
        "BF.RESERVE key 0.1 10",
        "BF.LOADCHUNK key 99999999999 chunk",
    ],
    no_ops_spoil_watch=True,
)
