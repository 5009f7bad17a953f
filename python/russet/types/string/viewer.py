"""How the command-line tools show a string."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import Viewer

_BYTES_A_PAGE = 4096


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    start = 0
    while data := client.getrange(key, start, start + _BYTES_A_PAGE + 2):
        # A page ends between characters: a byte 10xxxxxx continues one.
        end = _BYTES_A_PAGE
        while end < len(data) and data[end] >> 6 == 0b10:
            end += 1
        yield data[:end]
        start += end


VIEWER = Viewer(_read, (b"STRLEN", "bytes"), is_text=True)
