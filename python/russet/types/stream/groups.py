"""Consumer groups and their members."""

from collections import deque
from collections.abc import Sequence

from russet.declare.arguments import integer
from russet.declare.keys import key
from russet.declare.replies import OK, Reply, unknown_subcommand
from russet.kernel.engine import Connection
from russet.types.stream import native
from russet.types.stream.grammar import RULE_SYNTAX, command, delete_entries, no_group

subcommand = command.container("xgroup", "Manage the consumer groups of a stream.")

_to_entries_read = integer(-1, out_of_range="ERR value for ENTRIESREAD must be positive or -1")


def _read_options(name: bytes, options: Sequence[bytes], most: int) -> tuple[bool, int | None]:
    """Give MKSTREAM and ENTRIESREAD."""
    create, entries_read, words = False, -1, deque(options)
    while words:
        word = words.popleft().lower()
        if word == b"mkstream" and name == b"CREATE":
            create = True
        elif word == b"entriesread" and words:
            entries_read = _to_entries_read(words.popleft())
        else:
            raise unknown_subcommand("xgroup", name)
    if len(options) > most:
        raise unknown_subcommand("xgroup", name)
    return create, None if entries_read < 0 else entries_read


@subcommand(
    "write denyoom",
    key("RW insert", 2),
    syntax="key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]",
)
def xgroup_create(call: Connection, key: bytes, group: bytes, id_: bytes, *words: bytes) -> Reply:
    """Create a group that will read the entries after an ID."""
    native.create_group(call.db, key, group, id_, *_read_options(b"CREATE", words, 3))
    return OK


@subcommand("write", key("RW update", 2), syntax="key group <id | $> [ENTRIESREAD entries-read]")
def xgroup_setid(call: Connection, key: bytes, group: bytes, id_: bytes, *words: bytes) -> Reply:
    """Have a group read the entries after an ID."""
    _, entries_read = _read_options(b"SETID", words, 2)
    if not native.move_group(call.db, key, group, id_, entries_read):
        raise no_group(key, group)
    return OK


@subcommand("write", key("RW delete", 2))
def xgroup_destroy(call: Connection, key: bytes, group: bytes) -> bool:
    """Remove a group, with its consumers and pending entries."""
    return native.destroy_group(call.db, key, group)


@subcommand("write denyoom", key("RW insert", 2))
def xgroup_createconsumer(call: Connection, key: bytes, group: bytes, consumer: bytes) -> bool:
    """Add a consumer to a group."""
    if (added := native.add_consumer(call.db, key, group, consumer)) is None:
        raise no_group(key, group)
    return added


@subcommand("write", key("RW delete", 2))
def xgroup_delconsumer(call: Connection, key: bytes, group: bytes, consumer: bytes) -> int:
    """Remove a consumer, and count the entries that it had pending."""
    if (pending := native.remove_consumer(call.db, key, group, consumer)) is None:
        raise no_group(key, group)
    return pending


@command("write fast", key("RW update"), arity=-4)
def xack(call: Connection, key: bytes, group: bytes, *ids: bytes) -> int:
    """Take entries off a group's pending list, and count them."""
    return native.acknowledge(call.db, key, group, ids)


@command(
    "write fast",
    key("RW update delete"),
    arity=-6,
    syntax=f"key group {RULE_SYNTAX} IDS numids id [id ...]",
)
def xackdel(call: Connection, key: bytes, group: bytes, *words: bytes) -> list[int]:
    """Acknowledge entries and remove them, with a rule for those that other groups refer to."""
    return delete_entries(call.db, key, group, words)
