"""OBJECT: how a value is held."""

from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.keys import key

subcommand = Family("generic", "@keyspace").container("object", "Inspect how a value is held.")


@subcommand("readonly", key("RO", 2), tips="nondeterministic_output")
def object_encoding(call: Connection, key: bytes) -> str | None:
    """Name the encoding of a key's value."""
    return call.db.encoding_of(key)
