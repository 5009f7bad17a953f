from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    yield ["CMS.INITBYDIM", KEY, 2 * count, 5]
    yield from in_batches(["CMS.INCRBY", KEY], min(count, 3000), lambda n: [element(n), n])


SAMPLE = Sample(
    fill,
    writes=["CMS.INCRBY key new 1"],
    no_ops=["CMS.INCRBY key a 1 b x", "CMS.INITBYDIM key 1 1", "CMS.MERGE key 1 key WEIGHTS -1"],
    no_ops_spoil_watch=True,
)
