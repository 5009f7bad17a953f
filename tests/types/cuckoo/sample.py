from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    yield ["CF.RESERVE", KEY, 40 * count]
    head = ["CF.INSERT", KEY, "ITEMS"]
    yield from in_batches(head, min(count, 3000), lambda number: [element(number)])


SAMPLE = Sample(
    fill,
    writes=["CF.ADD key new", "CF.INSERTNX key ITEMS other", "CF.DEL key new"],
    no_ops=[
        f"CF.ADDNX key {element(0)}",
        "CF.DEL key absent",
        "CF.RESERVE key 10",
        "CF.LOADCHUNK key 99999999999 chunk",
    ],
    no_ops_spoil_watch=True,
)
