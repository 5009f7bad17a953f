"""IDs that never repeat across processes: numbered by day, or handed out in blocks.

Prints:
    20260312-000001 20260312-000002 20260313-000001
    [1, 2, 3] [1001, 1002, 1003]
"""

from collections.abc import Iterator
from datetime import date
from itertools import islice

import russet

# A counter that loses writes repeats IDs. For real use, give the store a directory, and have it
# sync every write: russet.Store("data", appendfsync="always").
r = russet.Redis()


def order_number(day: date) -> str:
    return f"{day:%Y%m%d}-{r.incr(f'orders:{day}'):06}"


def ids(name: str, block: int = 1000) -> Iterator[int]:
    """One command for each block. A process that ends leaves a gap."""
    while True:
        last = r.incrby(f"ids:{name}", block)
        yield from range(last - block + 1, last + 1)


print(*(order_number(date(2026, 3, day)) for day in (12, 12, 13)))
one_process, another = ids("users"), ids("users")
print(list(islice(one_process, 3)), list(islice(another, 3)))
