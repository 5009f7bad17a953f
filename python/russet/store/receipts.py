"""The owner's half of applying a guest's write exactly once.

A guest's requests come in batches; a blank line starts the next, and says that every reply has
been read. When a request writes, the batch's replies so far go into the log in the same atomic
unit, as lines that Redis skips:

    #russet <session> <batch> <offset> <base64>

So whoever takes over knows which requests ran and what they answered. The guest asks for those
replies with CLIENT RESUME, and sends the rest of its batch again. Replies to reads are kept too,
since running a read again after a later write of its batch would show that write.
"""

import base64
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from russet._core import encode_request, monotonic, split_requests
from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.engine import Engine
from russet.engine.part import Part
from russet.engine.replies import OK, CommandError, Value
from russet.engine.transaction import Transactions

_MARK = b"russet"
_BYTES_A_LINE = 570
"""Redis refuses a log that has an annotation of much over 900 bytes."""
_GRACE_SECONDS = 600
"""A guest in another PID namespace looks dead, so it gets this long to resume."""


@dataclass(slots=True)
class Receipt:
    session: bytes
    """The guest's process ID, a dot, and a random token."""
    batch: int = 0
    replies: bytearray = field(default_factory=bytearray)
    """Each reply as a request of one word, which keeps them apart."""
    logged: int = 0

    def lines(self, start: int) -> Iterator[bytes]:
        for offset in range(start, self.logged, _BYTES_A_LINE):
            piece = base64.b64encode(
                self.replies[offset : min(offset + _BYTES_A_LINE, self.logged)]
            )
            yield b"%s %s %d %d %s" % (_MARK, self.session, self.batch, offset, piece)


class Journal:
    """Keeps one connection's receipt. The Rust loop calls it."""

    def __init__(self, engine: Engine, session: bytes) -> None:
        self.receipt = Receipt(session)
        self._annotate = engine.keyspace.annotate_effects
        self._is_waiting = False

    def start_batch(self) -> None:
        self.receipt = Receipt(self.receipt.session, self.receipt.batch + 1)

    def ran(self, reply: bytes | None, wrote: bool) -> None:
        self._is_waiting = reply is None
        if reply is None:
            return
        receipt = self.receipt
        receipt.replies += encode_request((reply,))
        if wrote:
            start, receipt.logged = receipt.logged, len(receipt.replies)
            self._annotate(b"".join([b"#%s\r\n" % line for line in receipt.lines(start)]))

    def sent(self, reply: bytes) -> None:
        """A wait has ended without its command being run again."""
        if self._is_waiting:
            self.ran(reply, False)


class Receipts(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.recovered: dict[bytes, Receipt] = {}
        self.journals: dict[Connection, Journal] = {}

    def read_annotation(self, line: bytes) -> None:
        match line.split():
            case [mark, session, batch, offset, piece] if mark == _MARK:
                if int(offset) == 0:
                    self.recovered[session] = Receipt(session, int(batch))
                if receipt := self.recovered.get(session):
                    receipt.replies[int(offset) :] = base64.b64decode(piece)
                    receipt.logged = len(receipt.replies)

    def annotations(self) -> list[bytes]:
        """What a rewritten log must start with."""
        if monotonic() - self.engine.started > _GRACE_SECONDS:
            self.recovered = {s: r for s, r in self.recovered.items() if _is_alive(s)}
        live = (journal.receipt for journal in self.journals.values())
        return [line for r in (*self.recovered.values(), *live) for line in r.lines(0)]

    def replies(self, session: bytes, batch: int) -> list[bytes]:
        receipt = self.recovered.get(session)
        if receipt is None or receipt.batch != batch:
            return []
        return [reply for [reply], _ in split_requests(bytes(receipt.replies))]

    def release_connection(self, connection: Connection) -> None:
        connection.keep_journal(None)
        self.journals.pop(connection, None)


def _is_alive(session: bytes) -> bool:
    try:
        os.kill(int(session.partition(b".")[0]), 0)
    except (OSError, ValueError, OverflowError):
        return False
    return True


subcommand = Family("connection", "@connection").within("client")
_INTERNAL = "noscript loading stale no_auth no_multi allow_busy skip_monitor"


@subcommand(_INTERNAL)
def client_resume(call: Connection, session: bytes, earlier: bytes, batch: int) -> Value:
    """Go on from a session with an earlier owner of an embedded store; for russet's own use."""
    receipts = call.engine.existing(Receipts)
    is_guest = call.local_address.startswith("/")
    is_well_formed = len(session) < 64 and session.replace(b".", b"0").isalnum()
    if not (is_well_formed and (is_guest or call.descriptor < 0)):
        raise CommandError("ERR CLIENT RESUME is for the processes that share an embedded store")
    if receipts and is_guest:
        receipts.journals[call] = Journal(call.engine, session)
        call.keep_journal(receipts.journals[call])
    return [call.engine.run_id, receipts.replies(earlier, batch) if receipts else []]


@subcommand(_INTERNAL)
def client_spoil_watch(call: Connection) -> Value:
    """Make the next EXEC fail as if a watched key had changed; for russet's own use."""
    call.engine.part(Transactions).spoil(call)
    return OK
