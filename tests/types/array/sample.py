from tests.types.samples import KEY, Sample, element, in_batches


def fill(count):
    """Every other element is in one dense run, and the rest lie far apart."""
    return in_batches(["ARMSET", KEY], count, lambda n: [n << 20 if n % 2 else n // 2, element(n)])


SAMPLE = Sample(
    fill,
    writes=[
        "ARSET key 0 new",
        "ARMSET key 1 1.5 18446744073709551614 last",
        "ARSEEK key 500000",
        "ARINSERT key a b",
        "ARDEL key 1048576",
        "ARDELRANGE key 1 5",
        "ARRING key 18 wrapped",
    ],
    no_ops=[
        "ARDEL key 999999",
        "ARDELRANGE key 999000 999999",
        "ARSET key 18446744073709551614 a b",
        "ARMSET key 0 a x b",
    ],
)
