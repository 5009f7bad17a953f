"""How the command-line tools show a set."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import ITEMS_A_PAGE, Viewer


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    yield from client.sscan_iter(key, count=ITEMS_A_PAGE)


VIEWER = Viewer(_read, (b"SCARD", "members"))
