"""Sets of hash slots, and their text."""

import itertools
import re
from collections.abc import Iterable

SLOT_COUNT = 16384


def parse_slots(text: str) -> set[int]:
    """Reads "0-99,200"."""
    slots: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or span.stop > SLOT_COUNT:
            raise ValueError(
                f"{part!r} is not a slot or a range of slots within 0-{SLOT_COUNT - 1}"
            )
        slots.update(span)
    return slots


def describe_slots(slots: Iterable[int]) -> str:
    """Gives "101 slots (0-99,200)", with the first few ranges."""
    ordered, ranges = sorted(slots), []
    for _, group in itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [slot for _, slot in group]
        ranges.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    shown = ",".join(ranges if len(ranges) <= 8 else [*ranges[:8], "..."])
    count = f"{len(ordered)} slot{'' if len(ordered) == 1 else 's'}"
    return f"{count} ({shown})" if ordered else count
