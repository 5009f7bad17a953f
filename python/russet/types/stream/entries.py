"""Adding, listing and removing the entries of a stream."""

from collections import deque

from russet.declare.arguments import Words, integer, to_int
from russet.declare.keys import key
from russet.declare.replies import OK, SYNTAX, CommandError, Reply
from russet.kernel.engine import Connection
from russet.types.stream import native
from russet.types.stream.grammar import (
    KEEP_REFERENCES,
    RULE_SYNTAX,
    End,
    Id,
    Start,
    command,
    delete_entries,
)

_DELETED = 1
_TRIM_SYNTAX = "<MAXLEN | MINID> [= | ~] threshold [LIMIT count]"
_to_entries_added = integer(0, out_of_range="ERR entries_added must be positive")


@command(
    "write denyoom fast",
    key("RW update"),
    arity=-5,
    syntax=f"key [NOMKSTREAM] {RULE_SYNTAX} [IDMPAUTO pid | IDMP pid iid] [{_TRIM_SYNTAX}] "
    "<* | id> field value [field value ...]",
    tips="nondeterministic_output",
)
def xadd(call: Connection, key: bytes, words: Words) -> bytes | None:
    """Append an entry, unless a producer is repeating its request, and give its ID."""
    return native.add(call.db, key, words)


@command(
    "write",
    key("RW delete"),
    arity=-4,
    syntax=f"key {_TRIM_SYNTAX} {RULE_SYNTAX}",
    tips="nondeterministic_output",
)
def xtrim(call: Connection, key: bytes, options: Words) -> int:
    """Remove the oldest entries, and count them."""
    return native.trim(call.db, key, options)


@command("write fast", key("RW delete"), arity=-3)
def xdel(call: Connection, key: bytes, *ids: bytes) -> int:
    """Remove entries, and count them."""
    return native.delete(call.db, key, ids, KEEP_REFERENCES, None).count(_DELETED)


@command(
    "write fast", key("RW delete"), arity=-5, syntax=f"key {RULE_SYNTAX} IDS numids id [id ...]"
)
def xdelex(call: Connection, key: bytes, *words: bytes) -> list[int]:
    """Remove entries, with a rule for those that groups still refer to."""
    return delete_entries(call.db, key, None, words)


@command("readonly fast", key("RO"))
def xlen(call: Connection, key: bytes) -> int:
    """Count a stream's entries."""
    return native.length(call.db, key)


@command("readonly", key("RO access"))
def xrange(
    call: Connection, key: bytes, start: Start, end: End, *, count: int | None = None
) -> Reply:
    """Give the entries between two IDs."""
    return native.range(call.db, key, start, end, count, False)


@command("readonly", key("RO access"), syntax="key end start [COUNT count]")
def xrevrange(call: Connection, key: bytes, end: bytes, start: Start, *words: bytes) -> Reply:
    """Give the entries between two IDs, latest first."""
    # A bad start is reported before a bad end, and that before a bad option.
    last, count = native.parse_end(end), None
    for at in range(0, len(words), 2):
        if words[at].lower() != b"count" or at + 1 == len(words):
            raise CommandError(SYNTAX)
        count = to_int(words[at + 1])
    return native.range(call.db, key, start, last, count, True)


@command(
    "write denyoom fast",
    key("RW update"),
    syntax="key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
)
def xsetid(call: Connection, key: bytes, last_id: Id, *options: bytes) -> Reply:
    """Set a stream's last ID, and its record of what it once held."""
    entries_added, max_deleted_id, words = None, 0, deque(options)
    while words:
        word = words.popleft().lower()
        if word == b"entriesadded" and words:
            entries_added = _to_entries_added(words.popleft())
        elif word == b"maxdeletedid" and words:
            max_deleted_id = native.parse_id(words.popleft())
            if last_id < max_deleted_id:
                raise CommandError(
                    "ERR The ID specified in XSETID is smaller than the provided "
                    "max_deleted_entry_id"
                )
        else:
            raise CommandError(SYNTAX)
    native.set_history(call.db, key, last_id, entries_added, max_deleted_id)
    return OK
