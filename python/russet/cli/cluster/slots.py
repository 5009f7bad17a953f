"""Sets of hash slots, and their text."""

import re
from collections.abc import Collection

from russet.cluster.protocol.slots import COUNT, ranges

SLOT_COUNT = COUNT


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


def describe_slots(slots: Collection[int]) -> str:
    """Gives "101 slots (0-99,200)", with the first few ranges."""
    runs = ranges(sum(1 << slot for slot in slots))
    words = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    shown = ",".join(words if len(words) <= 8 else [*words[:8], "..."])
    count = f"{len(slots)} slot{'' if len(slots) == 1 else 's'}"
    return f"{count} ({shown})" if slots else count
