from tests.types.samples import KEY, Sample, element


def fill(count):
    yield ["SET", KEY, "".join(map(element, range(count)))]


SAMPLE = Sample(
    fill,
    writes=[
        "APPEND key more",
        "SETRANGE key 50 other",
        "SETBIT key 0 1",
        "BITFIELD key INCRBY u8 #70 1",
    ],
    no_ops=[
        "SETBIT key 0 0",
        "BITFIELD key INCRBY u8 0 0",
        "BITFIELD key OVERFLOW FAIL INCRBY u8 0 255",
        "SETRANGE key 999999999999 x",
        "SET key other NX",
        "PFADD key item",
        "INCR key",
    ],
)
