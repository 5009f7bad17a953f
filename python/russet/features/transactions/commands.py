"""MULTI, EXEC and optimistic locking."""

from collections.abc import Sequence

from russet.declare.declaration import Family
from russet.declare.keys import keys
from russet.declare.replies import OK, CommandError, Reply
from russet.features.transactions.watching import Transactions, exec_flags, queued_requests
from russet.kernel.engine import Connection

command = Family("transactions", "@transaction")

_ANY_TIME = "noscript loading stale fast allow_busy"


def _exec_flags(call: Connection, argv: Sequence[bytes]) -> int:
    return exec_flags(_EXEC_FLAGS, queued_requests(call))


command.native(
    "Start queueing commands for EXEC.",
    f"{_ANY_TIME} never_queued",
    name="multi",
    arity=1,
    syntax="",
)
command.native(
    "Run the queued commands as one, unless a watched key has changed.",
    "noscript loading stale skip_slowlog never_queued",
    name="exec",
    arity=1,
    syntax="",
    request_flags=_exec_flags,
)
_EXEC_FLAGS = int(command.declarations["exec"].flags)


@command(f"{_ANY_TIME} never_queued")
def discard(call: Connection) -> Reply:
    """Drop the queued commands."""
    if not call.in_transaction:
        raise CommandError("ERR DISCARD without MULTI")
    call.engine.part(Transactions).end(call)
    return OK


@command(f"{_ANY_TIME} never_queued", keys("RO"), arity=-2)
def watch(call: Connection, *keys: bytes) -> Reply:
    """Make the next EXEC fail if any of these keys changes first."""
    if call.in_transaction:
        raise CommandError("ERR WATCH inside MULTI is not allowed")
    for key in keys:
        call.engine.part(Transactions).watch(call, key)
    return OK


@command(_ANY_TIME)
def unwatch(call: Connection) -> Reply:
    """Stop watching keys."""
    call.engine.part(Transactions).unwatch(call)
    return OK
