"""Clients that wait. A handler never does: it suspends its connection and returns.

A client that waits for keys has its request run again when one of them changes, so a blocking
command has no second implementation for being served later.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from russet.engine.part import Part
from russet.engine.replies import NO_REPLY, NULL_ARRAY, Reply, Value, raw
from russet.engine.timers import Timer

if TYPE_CHECKING:
    from russet.engine.connection import Connection
    from russet.engine.engine import Engine


def may_wait(connection: "Connection") -> bool:
    """Not inside a transaction or a script, and not while repeating a log or a master."""
    return connection.engine.depth == 1 and not connection.replaying


class Wait:
    """Suspends a connection until `end`, for at most `seconds`; 0 is for ever."""

    def __init__(self, connection: "Connection", seconds: float) -> None:
        self.connection = connection
        self.argv = connection.argv
        self._timer: Timer | None = None
        if seconds:
            self._timer = connection.engine.timers.call_later(seconds, self.time_out)
        connection.wait = self
        connection.suspended = True

    def timeout_reply(self) -> Value:
        return NULL_ARRAY

    def time_out(self) -> None:
        self._count(None)
        self.end(self.timeout_reply())

    def fail(self, error: str) -> None:
        self._count(raw(error))
        self.end(Reply.error(error))

    def end(self, reply: Value) -> None:
        self.abandon()
        self.connection.send(reply)

    def abandon(self) -> None:
        """Stop waiting, with no reply."""
        if self._timer:
            self.connection.engine.timers.cancel(self._timer)
        if self.connection.wait is self:
            self.connection.wait = None
            self.connection.suspended = False

    def _count(self, error: bytes | None) -> None:
        engine = self.connection.engine
        if command := engine.table.find(self.argv):
            engine.count_call(command, error)


class KeyWait(Wait):
    """A wait for one of some keys to hold a value of type `kind`."""

    def __init__(
        self,
        connection: "Connection",
        seconds: float,
        keys: Sequence[bytes],
        kind: str,
        on_loss: bool,
    ) -> None:
        super().__init__(connection, seconds)
        self.db = connection.db
        self.keys = list(dict.fromkeys(keys))
        self.kind = kind
        self.on_loss = on_loss
        connection.engine.part(BlockedClients).add(self)

    def abandon(self) -> None:
        super().abandon()
        self.connection.engine.part(BlockedClients).remove(self)

    def retry(self) -> None:
        connection = self.connection
        connection.suspended = False
        reply = connection.call(self.argv, ask=True)
        if not (connection.suspended and connection.wait is self):
            self.end(reply)


def wait_for_keys(
    call: "Connection",
    keys: Sequence[bytes],
    seconds: float,
    kind: str,
    *,
    otherwise: Value = NULL_ARRAY,
    on_loss: bool = False,
) -> Value:
    """What a blocking command returns when it has nothing to give.

    `call.argv` is run again once a key holds a `kind` or, with `on_loss`, no longer does. Where the
    client may not wait, the reply is `otherwise`.
    """
    if not may_wait(call):
        return otherwise
    if isinstance(call.wait, KeyWait):
        call.suspended = True  # It was tried again in vain, and keeps its place and its time-out.
    else:
        KeyWait(call, seconds, keys, kind, on_loss)
    return NO_REPLY


class BlockedClients(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.queues: dict[tuple[int, bytes], dict[KeyWait, None]] = {}
        """By database and key, the waits in the order that they began."""

    def add(self, wait: KeyWait) -> None:
        for key in wait.keys:
            self.queues.setdefault((wait.db.index, key), {})[wait] = None
            wait.db.set_awaited(key, True)

    def remove(self, wait: KeyWait) -> None:
        for key in wait.keys:
            queue = self.queues.get((wait.db.index, key), {})
            queue.pop(wait, None)
            if not queue:
                self.queues.pop((wait.db.index, key), None)
                wait.db.set_awaited(key, False)

    def serve(self) -> None:
        while ready := self.engine.keyspace.take_ready_keys():
            for index, key in ready:
                self._serve_key(index, key)

    def _serve_key(self, index: int, key: bytes) -> None:
        db, queue = self.engine.databases[index], self.queues.get((index, key), {})
        held = db.type_of(key, counted=False)
        for wait in list(queue):
            if (wait.kind == held or wait.on_loss) and wait in queue:
                wait.retry()
                held = db.type_of(key, counted=False)
