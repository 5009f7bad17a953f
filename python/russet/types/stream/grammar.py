"""The arguments and errors that stream commands share."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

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

Trim: TypeAlias = tuple[int | None, int, bool, int | None, bytes]
"""MAXLEN, or else MINID; whether it is approximate; LIMIT; and the rule for references."""

RULE_SYNTAX = "[KEEPREF | DELREF | ACKED]"
TRIM_SYNTAX = "<MAXLEN | MINID> [= | ~] threshold [LIMIT count]"
KEEP_REFERENCES = b"keepref"
_RULES = (KEEP_REFERENCES, b"delref", b"acked")

to_max_len = integer(0, out_of_range="ERR The MAXLEN argument must be >= 0.")
_to_limit = integer(0, out_of_range="ERR The LIMIT argument must be >= 0.")
_to_id_count = integer(1, error="ERR Number of IDs must be a positive integer")


def no_group(key: bytes, group: bytes) -> CommandError:
    return CommandError(
        f"NOGROUP No such consumer group '{text(group)}' for key name '{text(key)}'"
    )


def no_key_or_group(key: bytes, group: bytes, context: str = "") -> CommandError:
    return CommandError(
        f"NOGROUP No such key '{text(key)}' or consumer group '{text(group)}'{context}"
    )


def _syntax_error(reason: str) -> CommandError:
    return CommandError(f"{SYNTAX}, {reason}")


def read_trim_options(
    words: Sequence[bytes], adding: bool, replaying: bool
) -> tuple[Trim | None, bool, int]:
    """Give the trim, whether a missing stream may be created, and where XADD's ID is."""
    max_len = min_id = limit = rule = None
    approximate, create, at, last = False, True, 0, len(words) - 1
    while at <= last:
        word = words[at].lower()
        if word in (b"maxlen", b"minid") and at < last:
            if max_len is not None or min_id is not None:
                raise _syntax_error("MAXLEN and MINID options at the same time are not compatible")
            at += 1
            if at < last and words[at] in (b"~", b"="):
                approximate = words[at] == b"~"
                at += 1
            if word == b"maxlen":
                max_len = to_max_len(words[at])
            else:
                min_id = native.parse_id(words[at])
        elif word == b"limit" and at < last:
            at += 1
            limit = _to_limit(words[at])
        elif word in _RULES and rule is None:
            rule = word
        elif not adding:
            raise CommandError(SYNTAX)
        elif word == b"nomkstream":
            create = False
        elif word in (b"idmp", b"idmpauto"):
            raise CommandError("ERR russet does not support IDMP or IDMPAUTO; give an explicit ID")
        else:
            native.check_new_id(word)
            break
        at += 1
    trims = max_len is not None or min_id is not None
    if limit and not trims:
        raise _syntax_error("LIMIT cannot be used without specifying a trimming strategy")
    if not (adding or trims):
        raise _syntax_error("XTRIM must be called with a trimming strategy")
    # Redis records an approximate trim as an exact one, and leaves its LIMIT in.
    if limit is not None and not (approximate or replaying):
        raise _syntax_error("LIMIT cannot be used without the special ~ option")
    trim = (max_len, min_id or 0, approximate, limit, rule or KEEP_REFERENCES)
    return trim if trims else None, create, at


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
