"""How the command-line tools show a stream."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import ITEMS_A_PAGE, Viewer


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    after = b"-"
    while entries := client.xrange(key, after, count=ITEMS_A_PAGE):
        for entry_id, fields in entries:
            yield b" ".join([entry_id, *(b"%s=%s" % pair for pair in fields.items())])
        after = b"(" + entries[-1][0]


VIEWER = Viewer(_read, (b"XLEN", "entries"))
