import copy
import pickle

import pytest

from russet import BloomFilter, CountingBloomFilter

either_class = pytest.mark.parametrize("kind", [BloomFilter, CountingBloomFilter])


@either_class
@pytest.mark.parametrize("rate", [0.1, 0.01])
def test_a_full_filter_misses_nothing_and_keeps_to_its_rate(kind, rate):
    bloom = kind(5000, rate)
    bloom.update(range(5000))
    assert all(number in bloom for number in range(5000))
    assert sum(number in bloom for number in range(-50_000, 0)) <= 1.2 * rate * 50_000


@either_class
def test_an_item_is_the_bytes_that_redis_would_get(kind):
    bloom = kind(100)
    assert [bloom.add(item) for item in (7, "7", b"7")] == [True, False, False]
    bloom.update(["é", 2**70])
    assert "é".encode() in bloom
    assert str(2**70) in bloom
    with pytest.raises(TypeError, match="not tuple"):
        bloom.add((1, 2))


@either_class
def test_a_pickle_or_a_copy_is_a_filter_of_its_own(kind):
    bloom = kind(100, 0.001)
    bloom.add("old")
    twins = [pickle.loads(pickle.dumps(bloom)), copy.copy(bloom)]
    bloom.add("new")
    for twin in twins:
        assert (twin.capacity, twin.error_rate) == (100, 0.001)
        assert ("old" in twin, "new" in twin) == (True, False)


def test_a_pickle_of_the_first_format_still_loads():
    stored = bytes.fromhex(
        "8004955d000000000000008c06727573736574948c0b426c6f6f6d46696c7465729493944b01473fe0000000"
        "000000869452944330525342460100000004000000000000007b14ae47e17a843f4000000000000000070000"
        "0000000000648005a02020000094622e"
    )
    bloom = pickle.loads(stored)
    assert [word in bloom for word in ("ann", "bob", "cy", "di")] == [True, True, False, False]


def test_a_damaged_pickle_is_refused():
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(BloomFilter(10)).replace(b"RSBF\x01", b"RSBF\x02"))


@either_class
@pytest.mark.parametrize(
    ("capacity", "rate", "error"),
    [
        (0, 0.1, ValueError),
        (-1, 0.1, ValueError),
        (10, 0, ValueError),
        (10, 1, ValueError),
        (10, float("nan"), ValueError),
        (10**15, 0.01, MemoryError),
        (10**30, 0.01, MemoryError),
    ],
)
def test_an_impossible_size_is_refused(kind, capacity, rate, error):
    with pytest.raises(error):
        kind(capacity, rate)


def test_an_item_goes_when_each_addition_is_taken_back():
    bloom = CountingBloomFilter(100)
    bloom.update(["twice", "twice", "other"])
    bloom.remove("twice")
    assert "twice" in bloom
    bloom.remove("twice")
    assert ("twice" in bloom, "other" in bloom) == (False, True)
    with pytest.raises(KeyError):
        bloom.remove("twice")
