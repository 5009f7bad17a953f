"""XINFO."""

from russet.declare.arguments import to_int
from russet.declare.keys import key
from russet.declare.replies import Reply, unknown_subcommand
from russet.kernel.engine import Connection
from russet.types.stream import native
from russet.types.stream.grammar import command, no_group

subcommand = command.container("xinfo", "Describe a stream, its groups or their consumers.")

_DEFAULT_COUNT = 10


@subcommand("readonly", key("RO access", 2), syntax="key [FULL [COUNT count]]")
def xinfo_stream(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Describe a stream; in full, with its first entries, its groups and their consumers."""
    if not words:
        return native.describe(call.db, key, None)
    if call.db.type_of(key, counted=False) != "stream":
        return native.describe(call.db, key, None)  # That error comes before any in the options.
    match [word.lower() for word in words]:
        case [b"full"]:
            count = _DEFAULT_COUNT
        case [b"full", b"count", number]:
            count = to_int(number)
        case _:
            raise unknown_subcommand("xinfo", b"STREAM")
    return native.describe(call.db, key, _DEFAULT_COUNT if count < 0 else count)


@subcommand("readonly", key("RO access", 2))
def xinfo_groups(call: Connection, key: bytes) -> Reply:
    """Describe the groups of a stream."""
    return native.describe_groups(call.db, key)


@subcommand("readonly", key("RO access", 2), tips="nondeterministic_output")
def xinfo_consumers(call: Connection, key: bytes, group: bytes) -> Reply:
    """Describe the consumers of a group."""
    if (reply := native.describe_consumers(call.db, key, group)) is None:
        raise no_group(key, group)
    return reply
