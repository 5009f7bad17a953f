"""WATCH, and what policy needs of a transaction. The Rust loop keeps the queue and runs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from russet.declare.contributions import Fields, reports

from russet._core import Db
from russet.declare.declaration import Command
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply
from russet.kernel.engine import Gate, Part, Request
from russet.kernel.hooks import Stage

if TYPE_CHECKING:
    from russet.kernel.engine import Connection, Engine

_OF_ANY = int(
    Flag.WRITE
    | Flag.READONLY
    | Flag.DENYOOM
    | Flag.MAY_REPLICATE
    | Flag.KEYED
    | Flag.NO_ASYNC_LOADING
)
_OF_ALL = int(Flag.LOADING | Flag.STALE)


class Transactions(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.watched: dict[Connection, dict[tuple[Db, bytes], tuple[bool, int]]] = {}
        self._spoiled: set[Connection] = set()

    def end(self, connection: "Connection") -> None:
        """Leave the transaction without running it."""
        connection.drop_transaction()
        self.unwatch(connection)

    def watch(self, connection: "Connection", key: bytes) -> None:
        connection.is_watching = True
        watched = self.watched.setdefault(connection, {})
        if (connection.db, key) not in watched:
            watched[connection.db, key] = connection.db.watch(key)

    def spoil(self, connection: "Connection") -> None:
        """Go on as if a key that it watches had changed."""
        connection.is_watching = True
        self._spoiled.add(connection)

    def unwatch(self, connection: "Connection") -> bool:
        """Stop watching, and say whether every key is as it was."""
        connection.is_watching = False
        untouched = connection not in self._spoiled
        self._spoiled.discard(connection)
        for (db, key), seen in self.watched.pop(connection, {}).items():
            untouched &= db.unwatch(key) == seen
        return untouched

    def is_touched(self, connection: "Connection") -> bool:
        """Whether a key that it watches has changed, or counts as changed."""
        watched = self.watched.get(connection, {}).items()
        changes = (_version(db, key) != seen for (db, key), seen in watched)
        return connection in self._spoiled or any(changes)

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


def queued_requests(connection: "Connection") -> list[Request]:
    table = connection.engine.table
    found = ((table.find(argv), argv) for argv in connection.queued())
    return [Request.of(connection, command, argv) for command, argv in found if command]


def exec_flags(own: int, queue: Sequence[Request]) -> int:
    """EXEC writes if any of its commands does, and may run on stale data if all of them may."""
    for request in queue:
        own = (own | request.flags & _OF_ANY) & (request.flags | ~_OF_ALL)
    return own


def refuse(connection: "Connection", command: Command | None, error: str) -> Reply:
    """The reply to a request that will not run. Its transaction will not run either."""
    if command and command.name == "exec":
        connection.engine.part(Transactions).end(connection)
        reason = error.removeprefix("ERR ")
        return Reply.error(f"EXECABORT Transaction discarded because of: {reason}")
    connection.doom_transaction()
    return Reply.error(error)


def _refuse_in_transaction(request: Request) -> None:
    raise CommandError("ERR Command not allowed inside a transaction")


NO_MULTI_GATE = Gate(Stage.NO_MULTI, Flag.NO_MULTI, _refuse_in_transaction)
