"""Commands on the deadlines of keys."""

from russet._core import parse_int
from russet.declare.arguments import INT_MAX, INT_MIN, to_int
from russet.declare.contributions import debug_subcommand
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, CommandError, Reply, text
from russet.kernel.engine import Connection

command = Family("generic", "@keyspace")

_CONDITIONS = (b"nx", b"xx", b"gt", b"lt")
_UNCONDITIONAL = (False, False, False, False)


def _read_conditions(words: tuple[bytes, ...]) -> tuple[bool, bool, bool, bool]:
    for word in words:
        if word.lower() not in _CONDITIONS:
            raise CommandError(f"ERR Unsupported option {text(word)}")
    given = {word.lower() for word in words}
    nx, xx, gt, lt = (condition in given for condition in _CONDITIONS)
    if nx and (xx or gt or lt):
        raise CommandError("ERR NX and XX, GT or LT options at the same time are not compatible")
    if gt and lt:
        raise CommandError("ERR GT and LT options at the same time are not compatible")
    return nx, xx, gt, lt


def _declare_setter(name: str, argument: str, unit: int, relative: bool, summary: str) -> None:
    def set_deadline(call: Connection, key: bytes, amount: bytes, *words: bytes) -> bool:
        nx, xx, gt, lt = _read_conditions(words) if words else _UNCONDITIONAL
        milliseconds = to_int(amount) * unit
        deadline = milliseconds + call.engine.keyspace.now if relative else milliseconds
        if milliseconds < INT_MIN or deadline > INT_MAX:
            raise CommandError(f"ERR invalid expire time in '{name}' command")
        return call.db.expire(key, deadline, nx, xx, gt, lt)

    set_deadline.__doc__ = summary
    syntax = f"key {argument} [NX | XX | GT | LT]"
    command("write fast", key("RW update"), name=name, syntax=syntax)(set_deadline)


_declare_setter("expire", "seconds", 1000, True, "Make a key expire after some seconds.")
_declare_setter("pexpire", "milliseconds", 1, True, "Make a key expire after some milliseconds.")
_declare_setter("expireat", "unix-seconds", 1000, False, "Make a key expire at a Unix second.")
_declare_setter(
    "pexpireat", "unix-milliseconds", 1, False, "Make a key expire at a Unix millisecond."
)


@command("readonly fast", key("RO access"))
def pexpiretime(call: Connection, key: bytes) -> int:
    """Give the Unix millisecond at which a key expires: -1 for never, -2 for no such key."""
    return call.db.deadline(key)


@command("readonly fast", key("RO access"))
def expiretime(call: Connection, key: bytes) -> int:
    """Give the Unix second at which a key expires: -1 for never, -2 for no such key."""
    return _in_seconds(call.db.deadline(key))


@command("readonly fast", key("RO access"), tips="nondeterministic_output")
def pttl(call: Connection, key: bytes) -> int:
    """Give the milliseconds that a key has left: -1 for no deadline, -2 for no such key."""
    deadline = call.db.deadline(key)
    return deadline if deadline < 0 else max(deadline - call.engine.keyspace.now, 0)


@command("readonly fast", key("RO access"), tips="nondeterministic_output")
def ttl(call: Connection, key: bytes) -> int:
    """Give the seconds that a key has left: -1 for no deadline, -2 for no such key."""
    deadline = call.db.deadline(key)
    left = deadline - call.engine.keyspace.now
    return deadline if deadline < 0 else (left + 500) // 1000 if left > 0 else 0


@command("write fast", key("RW update"))
def persist(call: Connection, key: bytes) -> bool:
    """Remove a key's deadline."""
    return call.db.persist(key)


def _in_seconds(milliseconds: int) -> int:
    return milliseconds if milliseconds < 0 else (milliseconds + 500) // 1000


@debug_subcommand
def debug_set_allow_access_expired(call: Connection, enabled: bytes) -> Reply:
    """With 1, neither remove nor hide the keys and fields that have expired."""
    call.engine.keyspace.show_expired(bool(parse_int(enabled)))
    return OK
