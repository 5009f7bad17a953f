"""How the command-line tools show an array."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import ITEMS_A_PAGE, Viewer

_LAST_INDEX = 2**64 - 2


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    start = 0
    while start <= _LAST_INDEX:
        page = client.execute_command("ARSCAN", key, start, _LAST_INDEX, "LIMIT", ITEMS_A_PAGE)
        yield from (b"%d: %s" % (int(index), value) for index, value in page)
        if len(page) < ITEMS_A_PAGE:
            return
        start = int(page[-1][0]) + 1


VIEWER = Viewer(_read, (b"ARCOUNT", "elements"))
