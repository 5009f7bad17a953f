from tests.types.samples import KEY, Sample


def fill(count):
    """Its values stay pending, and each takes 8 bytes."""
    yield ["TDIGEST.CREATE", KEY, "COMPRESSION", 1_000_000]
    batch = [b"%d" % number for number in range(min(count, 1000))]
    yield from [["TDIGEST.ADD", KEY, *batch]] * (5 * count // len(batch))


SAMPLE = Sample(
    fill,
    writes=["TDIGEST.ADD key 1.5", "TDIGEST.ADD key -1 1e9"],
    no_ops=["TDIGEST.ADD key 1 x", "TDIGEST.CREATE key"],
    no_ops_spoil_watch=True,
)
