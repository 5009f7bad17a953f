"""The arguments and errors that stream commands share."""

from collections.abc import Sequence
from typing import Annotated

from russet._core import (
    Converter,
    Db,
)
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.replies import SYNTAX, CommandError, text
from russet.types.stream import native

command = Family("stream", "@stream")

Id = Annotated[int, Converter.parsed(native.parse_id)]
Start = Annotated[int, Converter.parsed(native.parse_start)]
End = Annotated[int, Converter.parsed(native.parse_end)]

RULE_SYNTAX = "[KEEPREF | DELREF | ACKED]"
KEEP_REFERENCES = b"keepref"
_RULES = (KEEP_REFERENCES, b"delref", b"acked")

_to_id_count = integer(1, error="ERR Number of IDs must be a positive integer")


def no_group(key: bytes, group: bytes) -> CommandError:
    return CommandError(
        f"NOGROUP No such consumer group '{text(group)}' for key name '{text(key)}'"
    )


def no_key_or_group(key: bytes, group: bytes, context: str = "") -> CommandError:
    return CommandError(
        f"NOGROUP No such key '{text(key)}' or consumer group '{text(group)}'{context}"
    )


def delete_entries(db: Db, key: bytes, group: bytes | None, words: Sequence[bytes]) -> list[int]:
    """XDELEX or, with a group, XACKDEL."""
    try:
        ids, rule = _read_deletion(words)
    except CommandError:
        native.delete(db, key, (), KEEP_REFERENCES, group)  # A wrong type is reported first.
        raise
    return native.delete(db, key, ids, rule, group)


def _read_deletion(words: Sequence[bytes]) -> tuple[Sequence[bytes], bytes]:
    ids, rule, at = None, None, 0
    while at < len(words):
        word = words[at].lower()
        if word in _RULES and rule is None:
            rule = word
            at += 1
        elif word == b"ids" and at + 1 < len(words):
            count = _to_id_count(words[at + 1])
            ids = words[at + 2 : at + 2 + count]
            if len(ids) < count:
                raise CommandError("ERR The `numids` parameter must match the number of arguments")
            at += 2 + count
        else:
            raise CommandError(SYNTAX)
    if ids is None:
        raise CommandError("ERR IDS option is required")
    return ids, rule or KEEP_REFERENCES
