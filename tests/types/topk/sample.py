from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    yield ["TOPK.RESERVE", KEY, 20, count, 5, 0.9]
    yield from in_batches(["TOPK.ADD", KEY], min(count, 3000), lambda number: [element(number)])


SAMPLE = Sample(
    fill,
    writes=["TOPK.INCRBY key new 50", "TOPK.ADD key new other"],
    no_ops=["TOPK.INCRBY key a x", "TOPK.RESERVE key 1"],
    no_ops_spoil_watch=True,
)
