"""Clients that wait. A handler never does: it suspends its connection and returns.

A client that waits for keys has its request run again when one of them changes, so a blocking
command has no second implementation for being served later.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from russet._core import monotonic
from russet.declare.contributions import Fields, reports
from russet.declare.replies import NO_REPLY, NULL_ARRAY, Reply, Value
from russet.kernel.engine import Connection, Engine, Part, Slot
from russet.kernel.timers import Timer


def may_wait(connection: Connection) -> bool:
    """Not inside a transaction or a script, and not while repeating a log or a master."""
    return not (connection.engine.is_nested or connection.replaying)


class Wait:
    """Suspends a connection until `end`, for at most `seconds`; 0 is for ever."""

    def __init__(self, connection: Connection, seconds: float) -> None:
        self.connection = connection
        self.argv = connection.argv
        self.began = monotonic()
        self._is_silent = connection.replies_to_skip > 0
        self._timer: Timer | None = None
        if seconds:
            self._timer = connection.engine.timers.call_later(seconds, self.time_out)
        WAIT.set(connection, self)
        connection.engine.part(BlockedClients)  # It ends the wait if the connection closes.
        connection.suspended = True

    @property
    def is_timed(self) -> bool:
        return self._timer is not None

    def timeout_reply(self) -> Value:
        return NULL_ARRAY

    def time_out(self) -> None:
        self._count_and_end(self.timeout_reply())

    def fail(self, error: str) -> None:
        self._count_and_end(Reply.error(error))

    def end(self, reply: Value) -> None:
        self.abandon()
        self._answer(reply)

    def abandon(self) -> None:
        """Stop waiting, with no reply."""
        if self._timer:
            self.connection.engine.timers.cancel(self._timer)
        if WAIT.of(self.connection) is self:
            WAIT.set(self.connection, None)
            self.connection.suspended = False

    def _answer(self, reply: Value) -> None:
        self.connection.send(NO_REPLY if self._is_silent else reply)

    def _count_and_end(self, reply: Value) -> None:
        self.connection.count_wait(self.argv, reply)
        self.end(reply)


WAIT = Slot[Wait]()
"""What a connection is suspended for, if anything."""


def _never() -> bool:
    return False


class KeyWait(Wait):
    """A wait for one of some keys to hold a value of type `kind`."""

    def __init__(
        self,
        connection: Connection,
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
        self.is_in_vain: Callable[[], bool] = _never
        connection.engine.part(BlockedClients).add(self)

    def abandon(self) -> None:
        super().abandon()
        self.connection.engine.part(BlockedClients).remove(self)

    def retry(self) -> None:
        connection = self.connection
        connection.suspended = False
        reply = connection.call(self.argv, ask=True)
        if not (connection.suspended and WAIT.of(connection) is self):
            self.end(reply)


def wait_for_keys(
    call: Connection,
    keys: Sequence[bytes],
    seconds: float,
    kind: str,
    *,
    otherwise: Value = NULL_ARRAY,
    on_loss: bool = False,
    is_in_vain: Callable[[], bool] = _never,
) -> Value:
    """What a blocking command returns when it has nothing to give.

    `call.argv` is run again once a key holds a `kind` or, with `on_loss`, no longer does. Where the
    client may not wait, the reply is `otherwise`. If a value can be there and yet have nothing for
    this client, `is_in_vain` tells so for less than the command would cost.
    """
    if not may_wait(call):
        return otherwise
    if isinstance(wait := WAIT.of(call), KeyWait):
        call.suspended = True  # It was tried again in vain, and keeps its place and its time-out.
    else:
        wait = KeyWait(call, seconds, keys, kind, on_loss)
    wait.is_in_vain = is_in_vain
    return NO_REPLY


_Queue: TypeAlias = OrderedDict[KeyWait, None]
"""In order of arrival. A plain dict would step over every removed entry to find its first."""
_Event: TypeAlias = tuple[str, bool]
"""A type, and whether it is the loss of such a value that is meant and not its presence."""


class BlockedClients(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._awaited: dict[tuple[int, bytes], dict[_Event, _Queue]] = {}
        """By database and key, a queue for each event that is waited for."""
        engine.serve_blocked = self.serve

    def release_connection(self, connection: Connection) -> None:
        if wait := WAIT.of(connection):
            wait.abandon()

    def describe(self, connection: Connection) -> Fields:
        return {"flags": "b" if WAIT.of(connection) else ""}

    def add(self, wait: KeyWait) -> None:
        for key in wait.keys:
            queues = self._awaited.setdefault((wait.db.index, key), {})
            if not queues:
                wait.db.set_awaited(key, True)
            for event in _events(wait):
                queues.setdefault(event, OrderedDict())[wait] = None

    def remove(self, wait: KeyWait) -> None:
        for key in wait.keys:
            queues = self._awaited.get((wait.db.index, key), {})
            if wait not in queues.get((wait.kind, False), ()):
                continue
            for event in _events(wait):
                del queues[event][wait]
                if not queues[event]:
                    del queues[event]
            if not queues:
                del self._awaited[wait.db.index, key]
                wait.db.set_awaited(key, False)

    def count_keys(self) -> tuple[int, int]:
        """How many keys are waited for, and for how many of them a loss ends a wait."""
        losses = (any(is_loss for _, is_loss in queues) for queues in self._awaited.values())
        return len(self._awaited), sum(losses)

    def serve(self) -> None:
        while ready := self.engine.keyspace.take_ready_keys():
            for index, key in ready:
                self._serve_key(index, key)

    def _serve_key(self, index: int, key: bytes) -> None:
        db, queues = self.engine.databases[index], self._awaited.get((index, key), {})
        held = db.type_of(key, counted=False)
        if held and (queue := queues.get((held, False))):
            for wait in _in_turn(queue):
                if wait.is_in_vain():
                    continue
                wait.retry()
                if db.type_of(key, counted=False) != held:
                    break
        for (kind, is_loss), queue in list(queues.items()):
            if is_loss and kind != held:
                for wait in _in_turn(queue):
                    wait.retry()


def all_waits(engine: Engine) -> list[Wait]:
    return list(filter(None, map(WAIT.of, engine.connections.values())))


def _events(wait: KeyWait) -> list[_Event]:
    return [(wait.kind, False), (wait.kind, True)] if wait.on_loss else [(wait.kind, False)]


def _in_turn(queue: _Queue) -> Iterator[KeyWait]:
    """Each wait once, while the queue shrinks. Serving the first few costs nothing for the rest."""
    while queue:
        first = next(iter(queue))
        yield first
        if first in queue:
            yield from (wait for wait in list(queue)[1:] if wait in queue)
            return


@reports("clients")
def _blocked_clients(engine: Engine) -> Fields:
    waits = all_waits(engine)
    keys, keys_on_loss = engine.part(BlockedClients).count_keys()
    return {
        "blocked_clients": len(waits),
        "clients_in_timeout_table": sum(wait.is_timed for wait in waits),
        "total_blocking_keys": keys,
        "total_blocking_keys_on_nokey": keys_on_loss,
    }
