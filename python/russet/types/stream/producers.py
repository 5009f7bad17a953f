"""What a stream remembers of idempotent producers."""

from collections.abc import Sequence

from russet.declare.arguments import integer
from russet.declare.keys import key
from russet.declare.replies import OK, SYNTAX, CommandError, Reply
from russet.kernel.engine import Connection
from russet.types.stream import native
from russet.types.stream.grammar import Id, command

_RETENTION = {
    name.encode(): integer(1, most, out_of_range=f"ERR {name} must be between 1 and {most} {unit}")
    for name, most, unit in [
        ("IDMP-DURATION", 86400, "seconds"),
        ("IDMP-MAXSIZE", 10000, "entries"),
    ]
}


def _read_retention(words: Sequence[bytes]) -> list[int | None]:
    given: dict[bytes, int] = {}
    for at in range(0, len(words), 2):
        name = words[at].upper()
        if name not in _RETENTION or at + 1 == len(words):
            raise CommandError(SYNTAX)
        if name in given:
            raise CommandError(f"ERR {name.decode()} specified multiple times")
        given[name] = _RETENTION[name](words[at + 1])
    if not given:
        raise CommandError("ERR At least one parameter must be specified")
    return [given.get(name) for name in _RETENTION]


@command("write fast", key("RW update"), syntax="key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]")
def xcfgset(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Set how long a stream remembers idempotent requests, and how many of each producer's."""
    try:
        seconds, requests = _read_retention(words)
    except CommandError:
        native.set_retention(call.db, key, None, None)  # A bad key is reported first.
        raise
    native.set_retention(call.db, key, seconds, requests)
    return OK


@command("write denyoom fast", key("RW update"))
def xidmprecord(call: Connection, key: bytes, pid: bytes, iid: bytes, stream_id: Id) -> Reply:
    """Record that a producer's idempotent request added an entry."""
    if not (pid and iid):
        raise CommandError(f"ERR {'idempotent' if pid else 'producer'} ID must be non-empty")
    native.record_request(call.db, key, (pid, iid), stream_id)
    return OK
