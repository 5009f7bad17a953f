"""MULTI, EXEC and optimistic locking."""

from collections.abc import Sequence

from russet.engine.acl.permissions import refusal_at_exec
from russet.engine.connection import Connection
from russet.engine.declaration import Family, declared
from russet.engine.keys import keys
from russet.engine.replies import NULL_ARRAY, OK, CommandError, Reply, Value
from russet.engine.transaction import Transactions

command = Family("transactions", "@transaction")

_ANY_TIME = "noscript loading stale fast allow_busy"


@command(_ANY_TIME)
def multi(call: Connection) -> Reply:
    """Start queueing commands for EXEC."""
    if call.transaction:
        raise CommandError("ERR MULTI calls can not be nested")
    call.engine.part(Transactions).begin(call)
    return OK


def _exec_flags(call: Connection, argv: Sequence[bytes]) -> int:
    return call.transaction.flags(_EXEC_FLAGS) if call.transaction else _EXEC_FLAGS


@command("noscript loading stale skip_slowlog", request_flags=_exec_flags)
def exec_(call: Connection) -> Value:
    """Run the queued commands as one, unless a watched key has changed."""
    transaction = call.transaction
    if transaction is None:
        raise CommandError("ERR EXEC without MULTI")
    untouched = call.engine.part(Transactions).end(call)
    if transaction.doomed:
        raise CommandError("EXECABORT Transaction discarded because of previous errors.")
    if not untouched:
        return NULL_ARRAY
    return [
        (call.restricted and refusal_at_exec(request)) or call.call(request.argv)
        for request in transaction.queue
    ]


_EXEC_FLAGS = declared("exec").bits


@command(_ANY_TIME)
def discard(call: Connection) -> Reply:
    """Drop the queued commands."""
    if call.transaction is None:
        raise CommandError("ERR DISCARD without MULTI")
    call.engine.part(Transactions).end(call)
    return OK


@command(_ANY_TIME, keys("RO"), arity=-2)
def watch(call: Connection, *keys: bytes) -> Reply:
    """Make the next EXEC fail if any of these keys changes first."""
    if call.transaction:
        raise CommandError("ERR WATCH inside MULTI is not allowed")
    for key in keys:
        call.engine.part(Transactions).watch(call, key)
    return OK


@command(_ANY_TIME)
def unwatch(call: Connection) -> Reply:
    """Stop watching keys."""
    call.engine.part(Transactions).unwatch(call)
    return OK
