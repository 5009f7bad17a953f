"""MONITOR: a running account of the commands that clients send."""

from collections.abc import Sequence
from weakref import WeakSet

from russet._core import ConnectionCore, quote_word
from russet.declare.command import Command
from russet.declare.contributions import Fields
from russet.declare.declaration import Family
from russet.declare.flags import Flag
from russet.declare.replies import NO_REPLY, OK, CommandError, Reply, text
from russet.features.blocking.waits import WAIT, Wait, all_waits
from russet.features.monitoring.redaction import redacted
from russet.kernel.engine import Connection, Engine, Part, Request
from russet.kernel.hooks import Gate, Observer, Stage

command = Family("server")

_UNSHOWN = int(Flag.ADMIN | Flag.SKIP_MONITOR)


class Monitors(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.connections: dict[Connection, None] = {}
        self._observer = Observer(Flag.ANY, self._notice)
        self._shown_waits = WeakSet[Wait]()
        engine.on_script.append(self._show)

    def add(self, connection: Connection) -> None:
        self.connections[connection] = None
        connection.gates.set(_MONITOR_GATE, True)
        self.engine.observers.set(self._observer, True)
        self._shown_waits.update(all_waits(self.engine))

    def describe(self, connection: Connection) -> Fields:
        return {"flags": "O" * (connection in self.connections)}

    def reset_connection(self, connection: Connection) -> None:
        if connection in self.connections:
            del self.connections[connection]
            connection.gates.set(_MONITOR_GATE, False)
            self.engine.observers.set(self._observer, bool(self.connections))

    def _notice(self, connection: Connection, ran: Command, argv: list[bytes]) -> None:
        if ran.bits & _UNSHOWN or connection.is_loading:
            return
        if wait := WAIT.of(connection):  # Its request is run again, perhaps many times.
            if wait in self._shown_waits:
                return
            self._shown_waits.add(wait)
        self._show(connection, redacted(self.engine.catalog, ran, argv))

    def _show(self, connection: Connection, argv: Sequence[bytes]) -> None:
        if not self.connections:
            return
        seconds, microseconds = divmod(self.engine.microseconds(), 1_000_000)
        words = text(b" ".join(map(quote_word, argv)))
        line = f"{seconds}.{microseconds:06} [{connection.db_index} {_origin(connection)}] {words}"
        ConnectionCore.broadcast(self.connections, Reply.status(line))


def _origin(connection: Connection) -> str:
    if connection.caller:
        return "lua"
    address = connection.address
    return f"unix:{address.removesuffix(':0')}" if address.startswith("/") else address


def is_monitor(connection: Connection) -> bool:
    return connection in connection.engine.part(Monitors).connections


def _refuse_keyspace(request: Request) -> None:
    raise CommandError("ERR Replica can't interact with the keyspace")


_MONITOR_GATE = Gate(
    Stage.REPLICA_LINK, Flag.READONLY | Flag.WRITE | Flag.MAY_REPLICATE, _refuse_keyspace
)


@command("admin noscript loading stale")
def monitor(call: Connection) -> Reply:
    """Be told of every command that the server runs from now on."""
    if call.engine.is_nested:
        raise CommandError("ERR MONITOR isn't allowed for DENY BLOCKING client")
    if is_monitor(call):
        return NO_REPLY
    call.engine.part(Monitors).add(call)
    return OK
