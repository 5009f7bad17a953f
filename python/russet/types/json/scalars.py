"""Commands on the numbers, booleans and strings in JSON documents."""

from russet.declare.replies import Reply
from russet.kernel.engine import Connection
from russet.types.json import native
from russet.types.json.grammar import CHANGES, READS, READS_AND_CHANGES, ROOT, family

command = family()


@command("write", READS_AND_CHANGES, name="json.numincrby")
def numincrby(call: Connection, key: bytes, path: bytes, increment: bytes) -> Reply:
    """Add to each number at a path."""
    return native.calculate(call.db, key, path, "+", increment)


@command("write", READS_AND_CHANGES, name="json.nummultby")
def nummultby(call: Connection, key: bytes, path: bytes, factor: bytes) -> Reply:
    """Multiply each number at a path."""
    return native.calculate(call.db, key, path, "*", factor)


@command("write", READS_AND_CHANGES, name="json.numpowby")
def numpowby(call: Connection, key: bytes, path: bytes, exponent: bytes) -> Reply:
    """Raise each number at a path to a power."""
    return native.calculate(call.db, key, path, "^", exponent)


@command("write", READS_AND_CHANGES, name="json.toggle")
def toggle(call: Connection, key: bytes, path: bytes) -> Reply:
    """Negate each boolean at a path."""
    return native.toggle(call.db, key, path)


@command("write denyoom", CHANGES, name="json.strappend", arity=-3, syntax="key [path] string")
def strappend(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Append a JSON string, with its quotes, to each string at a path."""
    path, string = words[:2] if len(words) > 1 else (ROOT, words[0])
    return native.append_text(call.db, key, path, string)


@command("readonly", READS, name="json.strlen", syntax="key [path]")
def strlen(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> Reply:
    """Give the length in bytes of each string at a path."""
    return native.string_lengths(call.db, key, path)
