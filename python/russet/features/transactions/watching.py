"""WATCH, and what policy needs of a transaction. The Rust loop keeps the queue and runs it."""

from collections.abc import Sequence

from russet._core import Db
from russet.declare.contributions import Fields, reports
from russet.declare.flags import Flag
from russet.kernel.engine import Connection, Engine, Part, Request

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
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.watched: dict[Connection, dict[tuple[Db, bytes], tuple[bool, int]]] = {}
        self._spoiled: set[Connection] = set()
        engine.unwatch = self.unwatch

    def end(self, connection: Connection) -> None:
        """Leave the transaction without running it."""
        connection.drop_transaction()
        self.unwatch(connection)

    def watch(self, connection: Connection, key: bytes) -> None:
        connection.is_watching = True
        watched = self.watched.setdefault(connection, {})
        if (connection.db, key) not in watched:
            watched[connection.db, key] = connection.db.watch(key)

    def spoil(self, connection: Connection) -> None:
        """Go on as if a key that it watches had changed."""
        connection.is_watching = True
        self._spoiled.add(connection)

    def unwatch(self, connection: Connection) -> bool:
        """Stop watching, and say whether every key is as it was."""
        connection.is_watching = False
        untouched = connection not in self._spoiled
        self._spoiled.discard(connection)
        for (db, key), seen in self.watched.pop(connection, {}).items():
            untouched &= db.unwatch(key) == seen
        return untouched

    def is_touched(self, connection: Connection) -> bool:
        """Whether a key that it watches has changed, or counts as changed."""
        watched = self.watched.get(connection, {}).items()
        changes = (_version(db, key) != seen for (db, key), seen in watched)
        return connection in self._spoiled or any(changes)

    def reset_connection(self, connection: Connection) -> None:
        self.unwatch(connection)

    def describe(self, connection: Connection) -> Fields:
        watched = self.watched.get(connection, ())
        return {"flags": "d" * self.is_touched(connection), "watch": len(watched)}


def _version(db: Db, key: bytes) -> tuple[bool, int]:
    db.watch(key)
    return db.unwatch(key)


@reports("clients")
def _report(engine: Engine) -> Fields:
    watched = engine.part(Transactions).watched
    return {
        "watching_clients": len(watched),
        "total_watched_keys": len({key for keys in watched.values() for key in keys}),
    }


def queued_requests(connection: Connection) -> list[Request]:
    table = connection.engine.table
    found = ((table.find(argv), argv) for argv in connection.queued())
    return [Request.of(connection, command, argv) for command, argv in found if command]


def exec_flags(own: int, queue: Sequence[Request]) -> int:
    """EXEC writes if any of its commands does, and may run on stale data if all of them may."""
    for request in queue:
        own = (own | request.flags & _OF_ANY) & (request.flags | ~_OF_ALL)
    return own
