"""The state behind MULTI and WATCH."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from russet._core import Db
from russet.engine.declaration import Command
from russet.engine.flags import Flag
from russet.engine.info import Fields, reports
from russet.engine.part import Part
from russet.engine.policy import Gate, Request, Stage
from russet.engine.replies import NO_REPLY, CommandError, Reply

if TYPE_CHECKING:
    from russet.engine.connection import Connection
    from russet.engine.engine import Engine

_QUEUED = Reply.status("QUEUED")
_NEVER_QUEUED = frozenset({"exec", "discard", "multi", "watch", "quit", "reset"})
_BYTES_A_WORD = 48
_OF_ANY = int(
    Flag.WRITE
    | Flag.READONLY
    | Flag.DENYOOM
    | Flag.MAY_REPLICATE
    | Flag.KEYED
    | Flag.NO_ASYNC_LOADING
)
_OF_ALL = int(Flag.LOADING | Flag.STALE)


@dataclass(slots=True)
class Transaction:
    queue: list[Request] = field(default_factory=list)
    doomed: bool = False
    """A command was refused while it was being queued."""
    size: int = 0
    """About how many bytes the queue takes."""

    def flags(self, own: int) -> int:
        """Those of EXEC: it writes if any of its commands does, and may run stale if all may."""
        for request in self.queue:
            own = (own | request.flags & _OF_ANY) & (request.flags | ~_OF_ALL)
        return own


class Transactions(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.watched: dict[Connection, dict[tuple[Db, bytes], tuple[bool, int]]] = {}
        self._spoiled: set[Connection] = set()

    def begin(self, connection: "Connection") -> None:
        connection.transaction = Transaction()
        connection.gates.set(_NO_MULTI_GATE, True)
        connection.gates.set(_QUEUE_GATE, True)

    def end(self, connection: "Connection") -> bool:
        """Leave the transaction, and say whether every watched key is as it was."""
        if connection.transaction:
            connection.transaction = None
            connection.gates.set(_NO_MULTI_GATE, False)
            connection.gates.set(_QUEUE_GATE, False)
        return self.unwatch(connection)

    def watch(self, connection: "Connection", key: bytes) -> None:
        watched = self.watched.setdefault(connection, {})
        if (connection.db, key) not in watched:
            watched[connection.db, key] = connection.db.watch(key)

    def spoil(self, connection: "Connection") -> None:
        """Go on as if a key that it watches had changed."""
        self._spoiled.add(connection)

    def unwatch(self, connection: "Connection") -> bool:
        """Stop watching, and say whether every key is as it was."""
        untouched = connection not in self._spoiled
        self._spoiled.discard(connection)
        for (db, key), seen in self.watched.pop(connection, {}).items():
            untouched &= db.unwatch(key) == seen
        return untouched

    def is_touched(self, connection: "Connection") -> bool:
        """Whether a key that it watches has changed."""
        watched = self.watched.get(connection, {}).items()
        return any(_version(db, key) != seen for (db, key), seen in watched)

    def reset_connection(self, connection: "Connection") -> None:
        self.end(connection)


def _version(db: Db, key: bytes) -> tuple[bool, int]:
    db.watch(key)
    return db.unwatch(key)


@reports("clients")
def _report(engine: "Engine") -> Fields:
    watched = engine.part(Transactions).watched
    return {
        "watching_clients": len(watched),
        "total_watched_keys": len({key for keys in watched.values() for key in keys}),
    }


def refuse(connection: "Connection", command: Command | None, error: str) -> Reply:
    """The reply to a request that will not run. Its transaction will not run either."""
    if command and command.name == "exec":
        connection.engine.part(Transactions).end(connection)
        reason = error.removeprefix("ERR ")
        return Reply.error(f"EXECABORT Transaction discarded because of: {reason}")
    if connection.transaction:
        connection.transaction.doomed = True
    return Reply.error(error)


def _refuse_in_transaction(request: Request) -> None:
    raise CommandError("ERR Command not allowed inside a transaction")


def _queue(request: Request) -> Reply | None:
    transaction = request.connection.transaction
    if transaction is None or request.command.name in _NEVER_QUEUED:
        return None
    if not transaction.doomed:
        transaction.queue.append(request)
        transaction.size += sum(map(len, request.argv)) + _BYTES_A_WORD * len(request.argv)
        if transaction.size > request.connection.engine.query_buffer_limit:
            request.connection.overflow("query")
            return NO_REPLY
    return _QUEUED


_NO_MULTI_GATE = Gate(Stage.NO_MULTI, Flag.NO_MULTI, _refuse_in_transaction)
_QUEUE_GATE = Gate(Stage.QUEUE, Flag.ANY, _queue)
