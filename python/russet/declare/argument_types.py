"""Kinds of argument that several families share."""

import math
import re
from typing import Annotated

from russet._core import Converter, parse_float
from russet.declare.arguments import INT_MAX
from russet.declare.replies import CommandError

_LONGEST_TIMEOUT = float(INT_MAX)


def _parse_cursor(word: bytes) -> int:
    if word.isdigit() and len(word) < 20:
        return int(word)
    found = re.fullmatch(rb"\s*([+-]?)0*([0-9]{1,20})", word)
    if not found or int(found[2]) >= 2**64 or (found[1] == b"-" and int(found[2])):
        raise CommandError("ERR invalid cursor")
    return int(found[2])


def to_timeout(word: bytes) -> float:
    seconds = parse_float(word)
    if seconds is None:
        raise CommandError("ERR timeout is not a float or out of range")
    if (milliseconds := seconds * 1000) >= _LONGEST_TIMEOUT:
        raise CommandError("ERR timeout is out of range")
    if milliseconds <= -1.0:
        raise CommandError("ERR timeout is negative")
    return math.ceil(milliseconds) / 1000


Cursor = Annotated[int, Converter.parsed(_parse_cursor)]
Timeout = Annotated[float, Converter.parsed(to_timeout)]
"""In seconds; 0 is for ever."""
