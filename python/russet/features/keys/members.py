"""Arguments of the commands that scan, sample or count the members of a collection."""

from collections.abc import Sequence
from typing import Annotated

from russet.declare.arguments import INT_MAX, integer
from russet.declare.replies import SYNTAX, CommandError
from russet.kernel.engine import Connection

_to_sample_count = integer(-INT_MAX)
_to_scan_count = integer(1, out_of_range=SYNTAX)
_to_limit = integer(0, error="ERR LIMIT can't be negative")

SampleCount = Annotated[int, _to_sample_count]
"""A negative count allows repeats."""


def parse_sample(words: Sequence[bytes], option: bytes) -> tuple[int, bool]:
    """Read `count [option]`, where the option asks for pairs."""
    count = _to_sample_count(words[0])
    if len(words) == 1:
        return count, False
    if len(words) > 2 or words[1].upper() != option:
        raise CommandError(SYNTAX)
    if abs(count) > INT_MAX // 2:
        raise CommandError("ERR value is out of range")
    return count, True


def scan_options(
    call: Connection, key: bytes, kind: str, words: Sequence[bytes]
) -> tuple[int, bytes, bool]:
    """COUNT, MATCH and NOVALUES. They go unread, and so unchecked, unless `key` holds a `kind`."""
    is_read = words and call.db.type_of(key, counted=False) == kind
    count, given = read_scan_options(words if is_read else (), kind)
    return count, given.get(b"MATCH", b"*"), b"NOVALUES" in given


def read_scan_options(words: Sequence[bytes], kind: str | None) -> tuple[int, dict[bytes, bytes]]:
    """The count, and the other options with their operands. Without a `kind`, keys are scanned."""
    count, given, rest = 10, {}, iter(words)
    known = (b"COUNT", b"MATCH") if kind else (b"COUNT", b"MATCH", b"TYPE")
    for word in rest:
        option = word.upper()
        if option == b"NOVALUES":
            if kind != "hash":
                raise CommandError("ERR NOVALUES option can only be used in HSCAN")
            given[option] = b""
        elif option not in known or (operand := next(rest, None)) is None:
            raise CommandError(SYNTAX)
        elif option == b"COUNT":
            count = _to_scan_count(operand)
        else:
            given[option] = operand
    return count, given


def parse_limit(words: Sequence[bytes]) -> int:
    """Read the `[LIMIT limit]` of SINTERCARD and ZINTERCARD; 0 is none."""
    limit = 0
    for at in range(0, len(words), 2):
        if words[at].upper() != b"LIMIT" or at + 1 == len(words):
            raise CommandError(SYNTAX)
        limit = _to_limit(words[at + 1])
    return limit
