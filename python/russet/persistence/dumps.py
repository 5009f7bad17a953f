"""DUMP and RESTORE."""

from dataclasses import dataclass

from russet.declare.arguments import INT_MAX, integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, SYNTAX, CommandError, Reply
from russet.kernel.engine import Connection
from russet.persistence.settings import RDBCOMPRESSION

command = Family("generic", "@keyspace")

_SYNTAX = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds | FREQ frequency]"
_VERSION = slice(-10, -8)
_COMMON_VERSION = 11
"""The newest payloads that both Redis and Valkey read, in a log or as replicas."""
_to_ttl = integer(0, out_of_range="ERR Invalid TTL value, must be >= 0")
_to_idle_seconds = integer(0, out_of_range="ERR Invalid IDLETIME value, must be >= 0")
_to_frequency = integer(0, 255, out_of_range="ERR Invalid FREQ value, must be >= 0 and <= 255")


@dataclass(slots=True)
class _Options:
    replaces: bool = False
    is_absolute: bool = False
    idle_seconds: int | None = None
    frequency: int | None = None


@command("readonly", key("RO access"), tips="nondeterministic_output")
def dump(call: Connection, key: bytes) -> bytes | None:
    """Give a key's value in the form that RESTORE takes."""
    return call.db.dump(key, call.engine.settings[RDBCOMPRESSION], detaches=True)


server_command = Family("server", "@keyspace")


@server_command(
    "write denyoom asking @dangerous", key("OW update"), name="restore-asking", syntax=_SYNTAX
)
@command("write denyoom @dangerous", key("OW update"), syntax=_SYNTAX)
def restore(call: Connection, key: bytes, ttl: bytes, dumped: bytes, *words: bytes) -> Reply:
    """Create a key from what DUMP gave."""
    db, options = call.db, _parse_options(words)
    if not options.replaces and key in db:
        raise CommandError("BUSYKEY Target key name already exists.")
    deadline = _to_ttl(ttl) or None
    if deadline and not options.is_absolute:
        deadline = min(deadline + call.engine.keyspace.now, INT_MAX)
    call.engine.counters["dump_payload_sanitizations"] += 1
    if not db.restore(key, dumped, deadline):
        return OK
    if options.idle_seconds is not None:
        db.set_idle_seconds(key, options.idle_seconds)
    if options.frequency is not None:
        db.set_frequency(key, options.frequency)
    if int.from_bytes(dumped[_VERSION], "little") > _COMMON_VERSION:
        db.record_rebuilding(key)
    elif deadline and not options.is_absolute:
        call.record_as(b"RESTORE", key, b"%d" % deadline, dumped, *words, b"ABSTTL")
    return OK


def _parse_options(words: tuple[bytes, ...]) -> _Options:
    options, rest = _Options(), list(reversed(words))
    while rest:
        match rest.pop().lower():
            case b"replace":
                options.replaces = True
            case b"absttl":
                options.is_absolute = True
            case b"idletime" if rest and options.frequency is None:
                options.idle_seconds = _to_idle_seconds(rest.pop())
            case b"freq" if rest and options.idle_seconds is None:
                options.frequency = _to_frequency(rest.pop())
            case _:
                raise CommandError(SYNTAX)
    return options
