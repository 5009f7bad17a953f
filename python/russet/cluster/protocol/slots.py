"""Sets of hash slots. A set is an `int` whose bit n stands for slot n."""

from collections.abc import Iterator
from typing import TypeAlias

Slots: TypeAlias = int

COUNT = 16384
EVERY_SLOT: Slots = (1 << COUNT) - 1


def span(first: int, last: int) -> Slots:
    return (2 << last) - (1 << first)


def lowest(slots: Slots) -> int:
    return (slots & -slots).bit_length() - 1


def ranges(slots: Slots) -> Iterator[tuple[int, int]]:
    """The first and last slot of each run, in order."""
    digits, end = f"{slots:b}"[::-1] + "0", 0
    while (first := digits.find("1", end)) >= 0:
        end = digits.find("0", first)
        yield first, end - 1


def each(slots: Slots) -> Iterator[int]:
    for first, last in ranges(slots):
        yield from range(first, last + 1)


def to_bitmap(slots: Slots) -> bytes:
    return slots.to_bytes(COUNT // 8, "little")


def from_bitmap(bitmap: bytes) -> Slots:
    return int.from_bytes(bitmap, "little")
