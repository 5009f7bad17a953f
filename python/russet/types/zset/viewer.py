"""How the command-line tools show a sorted set."""

from collections.abc import Iterator
from typing import Any

from russet.types.viewers import Viewer, read_by_rank


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    scored = read_by_rank(client.zrange, key, withscores=True, score_cast_func=bytes)
    return (b"%s: %s" % (score, member) for member, score in scored)


VIEWER = Viewer(_read, (b"ZCARD", "members"))
