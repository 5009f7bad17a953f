from tests.types.samples import KEY, Sample


def fill(count):
    """Its nodes stay pending, and each takes 16 bytes."""
    yield ["TDIGEST.CREATE", KEY, "COMPRESSION", 1_000_000]
    yield ["TDIGEST.ADD", KEY, *range(values := min(count, 1000))]
    copies = 3 * count // values
    yield ["TDIGEST.MERGE", KEY, copies, *[KEY] * copies]
    yield ["TDIGEST.ADD", KEY, 0.5]


SAMPLE = Sample(
    fill,
    writes=["TDIGEST.ADD key 1.5", "TDIGEST.ADD key -1 1e9"],
    no_ops=["TDIGEST.ADD key 1 x", "TDIGEST.CREATE key"],
    no_ops_spoil_watch=True,
)
