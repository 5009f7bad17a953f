"""Undoing a blocking pop whose caller was cancelled just as it was served."""

from collections.abc import Sequence
from typing import Any

BLOCKING_POPS = frozenset({"BLPOP", "BRPOP", "BLMPOP", "BZPOPMIN", "BZPOPMAX", "BZMPOP"})


def putting_back(request: Sequence[Any], reply: list[Any]) -> list[Any]:
    """The request that returns what a pop took to where it was."""
    key, *taken = reply
    match request[0].upper():
        case "BLPOP":
            return ["LPUSH", key, *taken]
        case "BRPOP":
            return ["RPUSH", key, *taken]
        case "BLMPOP":
            side = request[3 + int(request[2])].upper()
            return ["LPUSH" if side in ("LEFT", b"LEFT") else "RPUSH", key, *reversed(taken[0])]
        case "BZMPOP":
            return ["ZADD", key, "NX", *(word for pair in taken[0] for word in reversed(pair))]
        case _:
            return ["ZADD", key, "NX", *reversed(taken)]
