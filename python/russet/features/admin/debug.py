"""DEBUG. To clients it is one command, to which any module can contribute a subcommand."""

import inspect
import logging

from russet._core import parse_float, parse_int
from russet.declare.arguments import Parameters, integer
from russet.declare.contributions import debug_subcommand
from russet.declare.declaration import Family
from russet.declare.replies import (
    NO_SUCH_KEY,
    OK,
    CommandError,
    Reply,
    Value,
    text,
    unknown_subcommand,
)
from russet.kernel.engine import Connection
from russet.kernel.keyspace_settings import PROTO_MAX_BULK_LEN
from russet.kernel.unpatched import time
from russet.platform.memory import system_memory

log = logging.getLogger("russet")

_to_count = integer(0, error="ERR value is out of range, must be positive")
_BYTES_A_KEY = 64
_LONGEST_SLEEP = 86400.0
_SAMPLE_REPLIES: dict[bytes, Value] = {
    b"string": "Hello World",
    b"integer": 12345,
    b"double": 3.141,
    b"bignum": Reply.big_number(b"1234567999999999999999999999999999999"),
    b"null": None,
    b"array": [0, 1, 2],
    b"set": Reply.set([0, 1, 2]),
    b"map": {number: Reply.boolean(number == 1) for number in range(3)},
    b"attrib": Reply.frames(
        [
            Reply.attribute("key-popularity", ["key:123", 90]),
            "Some real reply following the attribute",
        ]
    ),
    b"push": "Some real reply following the push reply",
    b"verbatim": Reply.verbatim("This is a verbatim\nstring"),
    b"true": Reply.boolean(True),
    b"false": Reply.boolean(False),
}


command = Family("server")


@command("admin noscript loading stale protected")
def debug(call: Connection, subcommand: bytes, *arguments: bytes) -> Value:
    """Inspect or disturb the server, for tests."""
    engine = call.engine
    try:
        [handler] = engine.catalog.contributions(
            f"debug:{text(subcommand.lower())}", engine.settings
        )
        inspect.signature(handler).bind(call, *arguments)
    except (ValueError, TypeError):
        raise unknown_subcommand("debug", subcommand) from None
    reply: Value = handler(call, *arguments)
    return reply


@debug_subcommand
def debug_help(call: Connection) -> list[Reply]:
    """List the subcommands."""
    lines = ["DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"]
    catalog = call.engine.catalog
    for name in sorted(catalog.points("debug"), key=lambda name: (name == "help", name)):
        [handler] = catalog.contributions(f"debug:{name}", call.engine.settings)
        lines.append(f"{name.upper()} {Parameters(handler).syntax(False)}".rstrip())
        lines.append("    " + (inspect.getdoc(handler) or "").partition("\n")[0])
    return [Reply.status(line) for line in lines]


@debug_subcommand
def debug_sleep(call: Connection, seconds: bytes) -> Reply:
    """Stop the whole server for a while."""
    time.sleep(min(max(parse_float(seconds) or 0, 0), _LONGEST_SLEEP))
    return OK


@debug_subcommand
def debug_set_active_expire(call: Connection, enabled: bytes) -> Reply:
    """With 0, remove expired keys only when a command meets them."""
    call.engine.sweeps_expired = bool(parse_int(enabled))
    return OK


@debug_subcommand
def debug_log(call: Connection, message: bytes) -> Reply:
    """Write a message to the log."""
    log.warning("DEBUG LOG: %s", text(message))
    return OK


@debug_subcommand
def debug_error(call: Connection, message: bytes) -> Reply:
    """Answer with an error."""
    return Reply.error(text(message))


@debug_subcommand
def debug_protocol(call: Connection, type_: bytes) -> Value:
    """Answer with a sample of one of RESP3's types."""
    name = type_.lower()
    if name not in _SAMPLE_REPLIES:
        raise CommandError(
            "ERR Wrong protocol type name. Please use one of the following: "
            + text(b"|".join(_SAMPLE_REPLIES))
        )
    if name == b"push":
        if call.protocol < 3:
            raise CommandError("ERR RESP2 is not supported by this command")
        call.send(Reply.push(["server-cpu-usage", 42]))
    return _SAMPLE_REPLIES[name]


@debug_subcommand
def debug_object(call: Connection, key: bytes) -> Reply:
    """Describe how a key's value is held."""
    if (line := call.db.describe(key)) is None:
        raise CommandError(NO_SUCH_KEY)
    return Reply.status(line)


@debug_subcommand
def debug_digest(call: Connection) -> Reply:
    """Give a fingerprint of all the data."""
    return Reply.status(call.engine.keyspace.digest().hex())


@debug_subcommand
def debug_digest_value(call: Connection, *keys: bytes) -> list[Reply]:
    """Give a fingerprint of each key's value."""
    return [Reply.status(call.db.digest_of(key).hex()) for key in keys]


@debug_subcommand
def debug_populate(
    call: Connection, count: bytes, prefix: bytes = b"key", size: bytes = b"0"
) -> Reply:
    """Add numbered strings, which neither the log nor a replica is told of."""
    keys, length = _to_count(count), _to_count(size)
    too_many = keys * (len(prefix) + length + _BYTES_A_KEY) > system_memory()
    if too_many or length > call.engine.settings[PROTO_MAX_BULK_LEN]:
        raise CommandError("ERR that much data would not fit in memory")
    call.record_as()
    call.db.populate(keys, prefix, length)
    return OK
