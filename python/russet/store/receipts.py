"""The receipts by which a guest's write is applied exactly once, whichever owner it reaches.

The Rust loop writes a receipt, which holds the reply, into the log in the same unit as its write.
The next owner reads them, and a guest asks for those of its session with CLIENT RESUME.
"""

import os
from typing import Annotated

from russet._core import RecoveredReceipts, monotonic
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.replies import OK, CommandError, Value
from russet.features.transactions.watching import Transactions
from russet.kernel.engine import Connection, Engine, Part
from russet.persistence.data import Persistence

_GRACE_SECONDS = 60
"""A guest in another PID namespace looks dead, so it gets this long to resume."""


class Receipts(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.recovered = RecoveredReceipts()

    def lines(self) -> bytes:
        """What a rewritten log must start with."""
        if monotonic() - self.engine.started > _GRACE_SECONDS:
            for session in self.recovered.sessions():
                if not _is_alive(session):
                    self.recovered.forget(session)
        live = (connection.receipt_lines() for connection in self.engine.connections.values())
        return self.recovered.lines() + b"".join(live)

    def forget(self, session: bytes) -> None:
        self._annotate(self.recovered.forget(session))

    def release_connection(self, connection: Connection) -> None:
        self._annotate(connection.end_receipts())

    def _annotate(self, lines: bytes) -> None:
        if writer := self.engine.part(Persistence).log.writer:
            writer.annotate(lines)


def _is_alive(session: bytes) -> bool:
    """A session is named by its guest's process ID, a dot, and a random token."""
    try:
        os.kill(int(session.partition(b".")[0]), 0)
    except (OSError, ValueError, OverflowError):
        return False
    return True


subcommand = Family("connection", "@connection").within("client")
_INTERNAL = "noscript loading stale no_auth no_multi allow_busy skip_monitor"


@subcommand(_INTERNAL)
def client_resume(call: Connection, session: bytes, earlier: bytes) -> Value:
    """Go on from a session with an earlier owner of an embedded store; for russet's own use."""
    receipts = _receipts_for(call, session)
    if receipts and call.descriptor >= 0:
        call.start_receipts(session)
    replies = receipts.recovered.replies(earlier) if receipts else {}
    return [call.engine.run_id, list(replies.items())]


@subcommand(_INTERNAL)
def client_end_session(call: Connection, session: bytes) -> Value:
    """Drop the receipts of a session with an earlier owner; for russet's own use."""
    if receipts := _receipts_for(call, session):
        receipts.forget(session)
    return OK


@subcommand(_INTERNAL)
def client_spoil_watch(call: Connection) -> Value:
    """Make the next EXEC fail as if a watched key had changed; for russet's own use."""
    call.engine.part(Transactions).spoil(call)
    return OK


@subcommand(_INTERNAL)
def client_resubscribe(call: Connection, kinds: Annotated[int, integer(1, 3)]) -> Value:
    """Announce the subscriptions of a session with an earlier owner; for russet's own use."""
    call.kinds_to_resubscribe = kinds
    return OK


def _receipts_for(call: Connection, session: bytes) -> Receipts | None:
    is_well_formed = len(session) < 64 and session.replace(b".", b"0").isalnum()
    if not (is_well_formed and (call.local_address.startswith("/") or call.descriptor < 0)):
        raise CommandError("ERR sessions are for the processes that share an embedded store")
    return call.engine.existing(Receipts)
