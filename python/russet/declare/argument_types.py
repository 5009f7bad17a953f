"""Kinds of argument that several families share."""

import re
from typing import Annotated

from russet._core import Converter, parse_seconds
from russet.declare.arguments import INT_MAX
from russet.declare.replies import CommandError


def _parse_cursor(word: bytes) -> int:
    if word.isdigit() and len(word) < 20:
        return int(word)
    found = re.fullmatch(rb"\s*([+-]?)0*([0-9]{1,20})", word)
    if not found or int(found[2]) >= 2**64 or (found[1] == b"-" and int(found[2])):
        raise CommandError("ERR invalid cursor")
    return int(found[2])


def to_timeout(word: bytes) -> float:
    milliseconds = parse_seconds(word)
    if milliseconds is None:
        raise CommandError("ERR timeout is not a float or out of range")
    if milliseconds >= INT_MAX:
        raise CommandError("ERR timeout is out of range")
    if milliseconds < 0:
        raise CommandError("ERR timeout is negative")
    return milliseconds / 1000


Cursor = Annotated[int, Converter.parsed(_parse_cursor)]
Timeout = Annotated[float, Converter.parsed(to_timeout)]
"""In seconds; 0 is for ever."""
