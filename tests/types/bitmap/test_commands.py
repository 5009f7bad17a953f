import random

import pytest

from tests.support.effects import Effects


@pytest.mark.parametrize("operation", ["AND", "OR", "XOR", "DIFF", "DIFF1", "ANDOR", "ONE"])
def test_long_strings_of_uneven_lengths_combine_as_in_redis(client, reference, operation):
    rng = random.Random(operation)
    requests = [
        *(["SET", name, rng.randbytes(rng.randint(5000, 40_000))] for name in "abc"),
        ["BITOP", operation, "a", "a", "b", "c"],
        ["GET", "a"],
        ["BITCOUNT", "a", 13, -77, "BIT"],
    ]
    assert client.pipeline(requests) == reference.pipeline(requests)


def test_only_a_change_of_bits_or_of_length_has_an_effect(engine, client):
    client("SETBIT", "k", 0, 1)
    effects = Effects(engine)
    unchanging = ["SETBIT k 0 1", "BITFIELD k SET u1 0 1", "BITFIELD k GET u8 800"]
    changing = ["SETBIT k 8 0", "BITFIELD k OVERFLOW FAIL SET u1 16 2", "BITFIELD k INCRBY u2 0 1"]
    client.pipeline(line.split() for line in unchanging + changing)
    assert effects.take() == changing
    assert client("GET", "k") == b"\xc0\x00\x00"
