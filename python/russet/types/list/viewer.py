"""How the command-line tools show a list."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import Viewer, read_by_rank


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    return (b"%d: %s" % each for each in enumerate(read_by_rank(client.lrange, key)))


VIEWER = Viewer(_read, (b"LLEN", "items"))
