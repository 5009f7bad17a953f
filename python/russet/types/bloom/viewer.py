"""How the command-line tools show a Bloom filter, whose items cannot be listed."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import Viewer


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    figures = client.execute_command("BF.INFO", key)
    pairs = (
        figures.items()
        if isinstance(figures, dict)
        else zip(figures[::2], figures[1::2], strict=True)
    )
    return (b"%s: %d" % (name, value) for name, value in pairs if value is not None)


VIEWER = Viewer(_read)
