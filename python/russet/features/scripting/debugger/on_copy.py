"""SCRIPT DEBUG YES: the script runs on a copy of the data, which is then thrown away.

The copy is an engine of its own, on a thread of its own. It shares the data's pages until either
side writes, as a snapshot does, and it has no log, no replicas and no other client. Its thread
holds the real engine only for moments, and the real engine never waits for the copy's lock.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply, Value
from russet.declare.settings import Settings
from russet.features.acl.access import Access
from russet.features.acl.permissions import USER
from russet.features.scripting.busy import BUSY_REPLY_THRESHOLD
from russet.features.scripting.debugger.session import NAP_SECONDS, Session
from russet.features.scripting.runner import ScriptRunner
from russet.kernel.command_set import RENAME_COMMAND
from russet.kernel.engine import Connection, Engine, Request
from russet.kernel.hooks import Gate, Stage
from russet.kernel.threads import Event, Thread

T = TypeVar("T")

_STAGES_OF_SCRIPTS = (Stage.ROUTING, Stage.DISK, Stage.MIN_REPLICAS, Stage.READ_ONLY, Stage.STALE)
"""Those of an engine's gates that may refuse a script's commands."""
_ABOUT_THE_SERVER = ("cluster", "info", "lastsave", "pubsub")


class SessionOnCopy(Session):
    def __init__(self, request: Request) -> None:
        self._double = _double_of(request.connection)
        super().__init__(request, is_sync=False)
        for gate in self._engine.gates:
            if gate.stage in _STAGES_OF_SCRIPTS:
                self._double.engine.gates.set(self._relay(gate), True)
        stand_in = Gate(Stage.STAND_IN, Flag.ANY, self._describe_server)
        self._double.engine.part(ScriptRunner).stand_in(stand_in)
        for listener in self._engine.on_script:
            listener(self.client, request.argv)
        try:
            self.thread = Thread("russet-debugger", self._run)
        except RuntimeError:
            self.client.suspended = False
            raise CommandError("ERR the system refuses a thread for the Lua debugger") from None

    def send(self, reply: Value) -> None:
        self._with_engine(lambda: self.client.send(reply))

    def receive(self) -> bytes:
        Event().wait(NAP_SECONDS)
        return self._with_engine(self.client.take_input) or b""

    def _run(self) -> None:
        copy = self._double.engine
        try:
            reply = self._run_on(self._double)
            self._with_engine(lambda: self._sign_off(reply))
        finally:
            self._with_engine(self.client.abort)
            copy.keyspace.flush(None, True)
            copy.close()

    def _relay(self, gate: Gate) -> Gate:
        """A gate that asks one of the real engine's."""

        def check(request: Request) -> Value:
            return self._with_engine(lambda: gate.check(replace(request, connection=self.client)))

        return gate._replace(check=check)

    def _describe_server(self, request: Request) -> Value:
        """A copy has only the data, so the real engine answers questions about the rest."""
        family = request.command.name.partition("|")[0]
        if family not in _ABOUT_THE_SERVER or request.flags & (Flag.ADMIN | Flag.WRITE):
            return None

        def ask() -> Reply:
            asker = Connection(self._engine)
            asker.protocol = request.connection.protocol
            return asker.call(request.argv)

        return self._with_engine(ask)

    def _with_engine(self, work: Callable[[], T]) -> T | None:
        """Unless the client has gone: the engine may then be held by one who waits for this."""
        results: list[T] = []
        while not (results or self.is_closed):
            self._engine.lock.run_within(NAP_SECONDS, lambda: results.append(work()))
        return results[0] if results else None


def _double_of(client: Connection) -> Connection:
    """A connection like a client's, to a copy of its engine."""
    double = _copy_of(client.engine).connect(client.address, client.local_address)
    double.engine.part(Access).sign_in(double, USER.of(client))
    double.protocol = client.protocol
    double.select(client.db_index)
    double.no_touch = True  # The keys' records of use are shared with the real ones.
    return double


def _copy_of(engine: Engine) -> Engine:
    # A setting that is applied could open files. Those that shape values come with the keyspace.
    given = engine.settings.given()
    settings = Settings({setting: value for setting, value in given.items() if not setting.apply})
    settings[BUSY_REPLY_THRESHOLD] = 0
    settings.lines(RENAME_COMMAND).extend(engine.settings.lines(RENAME_COMMAND))
    copy = Engine(settings, engine.catalog, clock=engine.clock)
    copy.keyspace.share_from(engine.keyspace)
    copy.mode, copy.role, copy.hides_expired = engine.mode, engine.role, engine.hides_expired
    if engine.out_of_memory:
        copy.keyspace.set_maxmemory(1)
    return copy
