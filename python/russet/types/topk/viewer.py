"""How the command-line tools show a top-k list: its figures, and then its items."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import Viewer, read_figures


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    yield from read_figures(client, "TOPK.INFO", key)
    words = client.execute_command("TOPK.LIST", key, "WITHCOUNT")
    for rank, (item, count) in enumerate(zip(words[::2], words[1::2], strict=True), 1):
        yield b"%d. %s (%d)" % (rank, item, count)


VIEWER = Viewer(_read)
