"""The arguments that LMPOP, ZMPOP and their blocking forms share."""

from collections.abc import Callable
from typing import TypeVar

from russet.declare.arguments import integer
from russet.declare.replies import SYNTAX, CommandError

End = TypeVar("End")

_to_key_count = integer(1, error="ERR numkeys should be greater than 0")
_to_count = integer(1, error="ERR count should be greater than 0")


def parse_multi_pop(
    words: tuple[bytes, ...], to_end: Callable[[bytes], End]
) -> tuple[tuple[bytes, ...], End, int]:
    """Read `numkeys key [key ...] end [COUNT count]`, and give the keys, the end and the count."""
    at = _to_key_count(words[0]) + 1
    if at >= len(words):
        raise CommandError(SYNTAX)
    keys, end, options = words[1:at], to_end(words[at]), words[at + 1 :]
    if not options:
        return keys, end, 1
    if len(options) < 2 or options[0].lower() != b"count":
        raise CommandError(SYNTAX)
    count = _to_count(options[1])
    if len(options) > 2:
        raise CommandError(SYNTAX)
    return keys, end, count
