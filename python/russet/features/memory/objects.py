"""OBJECT: how a value is held."""

from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import CommandError
from russet.features.memory.limit import counts_frequency
from russet.kernel.engine import Connection

subcommand = Family("generic", "@keyspace").container("object", "Inspect how a value is held.")

_NOT_TRACKED = (
    "not tracked. Please note that when switching between policies at runtime LRU and LFU data "
    "will take some time to adjust."
)


@subcommand("readonly", key("RO", 2), tips="nondeterministic_output")
def object_encoding(call: Connection, key: bytes) -> str | None:
    """Name the encoding of a key's value."""
    return call.db.encoding_of(key)


@subcommand("readonly", key("RO", 2), tips="nondeterministic_output")
def object_refcount(call: Connection, key: bytes) -> int | None:
    """Count the keys that hold a value, which is always one."""
    return None if call.db.type_of(key) is None else 1


@subcommand("readonly", key("RO", 2), tips="nondeterministic_output")
def object_idletime(call: Connection, key: bytes) -> int | None:
    """Give the seconds since a key was last used."""
    seconds = call.db.usage_of(key)
    if seconds is not None and counts_frequency(call.engine):
        raise CommandError(f"ERR An LFU maxmemory policy is selected, idle time {_NOT_TRACKED}")
    return seconds


@subcommand("readonly", key("RO", 2), tips="nondeterministic_output")
def object_freq(call: Connection, key: bytes) -> int | None:
    """Give the logarithmic count of a key's uses."""
    count = call.db.usage_of(key)
    if count is not None and not counts_frequency(call.engine):
        raise CommandError(
            f"ERR An LFU maxmemory policy is not selected, access frequency {_NOT_TRACKED}"
        )
    return count
