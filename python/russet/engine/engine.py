"""One store's commands, connections and background work."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self, TypeAlias, TypeVar

from russet._core import EngineCore, Keyspace, LogAppender, monotonic
from russet.engine.acl.permissions import refusal_at_exec
from russet.engine.blocking import BlockedClients
from russet.engine.catalog import Catalog, standard_catalog
from russet.engine.connection import Connection
from russet.engine.declaration import Command
from russet.engine.flags import Flag
from russet.engine.holds import Holds
from russet.engine.keyspace_settings import DATABASES, HZ
from russet.engine.malformed import explain_malformed
from russet.engine.part import Part, Shutdown
from russet.engine.policy import Gate, Hooks, Observer, Request, SlowRequest, Stage, by_stage
from russet.engine.replies import NO_REPLY, CommandError, Value
from russet.engine.settings import Settings
from russet.engine.timers import Timers
from russet.engine.transaction import NO_MULTI_GATE, Transactions, refuse
from russet.engine.unpatched import thread

log = logging.getLogger("russet")

T = TypeVar("T")
P = TypeVar("P", bound=Part)
Event: TypeAlias = tuple[int, bytes, bytes]
"""A database, the name of a keyspace event, and its key."""
Invalidation: TypeAlias = tuple[bytes | None, Connection | None]
"""A key that changed, or `None` for all, and the connection that changed it."""
SlowListener: TypeAlias = Callable[[SlowRequest], object]

OUT_OF_MEMORY = "OOM command not allowed when used memory > 'maxmemory'."
_BUSY_WAIT_SECONDS = 0.01
_NEVER = 2**64 - 1
_SWEEP_SECONDS = 0.001
"""Clients wait no longer than this for the removal of expired keys."""


class Engine(EngineCore):
    """It has no thread of its own: a server or a store calls `tick` and `run_timers`."""

    def __new__(
        cls,
        settings: Settings,
        *,
        catalog: Catalog | None = None,
        clock: Callable[[], float] | None = None,
        seed: int | None = None,
    ) -> Self:
        keyspace = Keyspace(settings[DATABASES], secrets.randbits(64) if seed is None else seed)
        return super().__new__(cls, keyspace, (catalog or standard_catalog()).table, clock)

    def __init__(
        self,
        settings: Settings,
        *,
        catalog: Catalog | None = None,
        clock: Callable[[], float] | None = None,
        seed: int | None = None,
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.catalog = catalog or standard_catalog()
        self.databases = self.keyspace.databases()
        self.started = monotonic()
        self.run_id = secrets.token_hex(20)
        self.connections: dict[int, Connection] = {}
        self.last_connection_id = 0
        self.timers = Timers()
        self.counters = Counter[str]()
        """Statistics that CONFIG RESETSTAT clears, under their names in INFO."""
        self.mode = "standalone"
        """Or `cluster` or `sentinel`."""
        self.role = "master"
        """Or `replica`."""
        self.sweeps_expired = True
        self.expiry_holds = Holds(lambda held: setattr(self, "hides_expired", held))
        """While it is held, as on a replica, expired keys are hidden but not removed."""
        self.eviction_holds = Holds(self.keyspace.suspend_eviction)
        """While it is held, `maxmemory` neither evicts nor refuses."""
        self.gates = Hooks[Gate](self, "gated_flags")
        """For clients' own requests: not for those of a script, a log or a master."""
        self.observers = Hooks[Observer](self, "observed_flags")
        self.on_connect: list[Callable[[Connection], object]] = []
        self.on_events: list[Callable[[list[Event]], object]] = []
        self.on_invalidations: list[Callable[[list[Invalidation]], object]] = []
        self.on_script: list[Callable[[Connection, list[bytes]], object]] = []
        """Told of a request to run a script, before any of the script's own commands."""
        self.script_thread = 0
        """While the engine is `busy`, the thread that runs the script."""
        self.on_busy: list[Callable[[], object]] = []
        """Called often, on its thread, while a script is overdue: clients are owed an answer."""
        self.on_lost_effects: list[Callable[[], object]] = []
        """Called when there was no memory to hand some effects to the sinks. The log has them."""
        self.on_flush_all: list[Callable[[], object]] = []
        self.on_shutdown: list[Callable[[], object]] = []
        self._slow_listeners: dict[SlowListener, int] = {}
        self._log: LogAppender | None = None
        self._effect_sinks: tuple[Callable[[bytes], object], ...] = ()
        self._parts: dict[type[Part], Any] = {}
        self._sweep_is_scheduled = False
        self._has_seen_http = False
        settings.apply_all(self)

    def part(self, kind: type[P]) -> P:
        part: P | None = self._parts.get(kind)
        if part is None:
            part = self._parts[kind] = kind(self)
        return part

    def existing(self, kind: type[P]) -> P | None:
        """A part, if anything has used it yet."""
        return self._parts.get(kind)

    def parts(self) -> list[Part]:
        return list(self._parts.values())

    def connect(self, address: str = "", local_address: str = "") -> Connection:
        with self.lock:
            connection = Connection(self)
            connection.id = self.last_connection_id = self.last_connection_id + 1
            connection.address, connection.local_address = address, local_address
            self.connections[connection.id] = connection
            self.counters["total_connections_received"] += 1
            for greet in self.on_connect:
                greet(connection)
            return connection

    def set_log(self, appender: LogAppender | None) -> None:
        self._log = appender
        self.route_effects(appender, bool(self._effect_sinks))

    def set_effect_sink(self, sink: Callable[[bytes], object], attached: bool) -> None:
        """Start or stop handing on the stream of effects, as to replicas."""
        self.flush_effects()
        others = tuple(other for other in self._effect_sinks if other != sink)
        self._effect_sinks = (*others, sink) if attached else others
        self.route_effects(self._log, bool(self._effect_sinks))

    def listen_for_slow(self, listener: SlowListener, nanoseconds: int | None) -> None:
        """Tell a listener of the commands that take at least so long or, with `None`, of none."""
        self._slow_listeners[listener] = _NEVER if nanoseconds is None else min(nanoseconds, _NEVER)
        self.slow_nanoseconds = min(self._slow_listeners.values())

    def working(self) -> AbstractContextManager[None]:
        """Hold the engine for work that no command asked for, and pass on what that changes."""
        return self.working_within(nullcontext())

    def working_within(self, inner: AbstractContextManager[T]) -> AbstractContextManager[T]:
        return self.lock.around(self._turn(inner))

    @property
    def tick_seconds(self) -> float:
        return 1 / self.settings[HZ]

    def tick(self) -> None:
        self._work_unless_busy(self._tick)

    def run_timers(self) -> None:
        self._work_unless_busy(self.timers.run_due)

    def shut_down(self, shutdown: Shutdown) -> None:
        """Make the data safe and have the driver stop, or raise `CommandError` and go on."""
        self.flush_effects()
        for part in self.parts():
            part.prepare_shutdown(shutdown)
        for stop in self.on_shutdown:
            stop()

    def close(self) -> None:
        with self.lock:
            for connection in list(self.connections.values()):
                connection.close()
            for part in reversed(self.parts()):
                part.close()

    @contextmanager
    def _turn(self, inner: AbstractContextManager[T]) -> Iterator[T]:
        while self.busy and self.script_thread != thread.get_ident():
            self.lock.yield_to_waiters(_BUSY_WAIT_SECONDS)
        self.begin_work()
        try:
            with inner as value:
                yield value
        finally:
            self.end_work()

    def _work_unless_busy(self, work: Callable[[], object]) -> None:
        """The driver must not wait for an overdue script: it has clients to answer."""
        with self.lock:
            if self.busy:
                return
            self.begin_work()
            try:
                work()
            finally:
                self.end_work()

    def _tick(self) -> None:
        if not self._sweep_is_scheduled:
            self._sweep()
        for part in self.parts():
            part.tick()

    def _sweep(self) -> None:
        unfinished = self.sweeps_expired and not self.keyspace.sweep_expired(_SWEEP_SECONDS)
        self._sweep_is_scheduled = unfinished
        if unfinished:
            self.timers.call_later(_SWEEP_SECONDS, self._sweep)

    # The Rust loop calls the rest.

    def admit(self, connection: Connection, command: Command, argv: list[bytes]) -> Value:
        """What policy answers in a request's place, if anything."""
        gates = connection.gates.attached
        more: tuple[Gate, ...] = (NO_MULTI_GATE,) if connection.in_transaction else ()
        is_of_interest = self.gated_flags & command.bits or self.out_of_memory
        if is_of_interest and not (self.is_nested or connection.replaying):
            more += self.gates.attached + ((_MEMORY_GATE,) if self.out_of_memory else ())
        if more:
            gates = tuple(sorted(gates + more, key=by_stage))
        request = Request.of(connection, command, argv)
        try:
            for gate in gates:
                if gate.flags & request.flags and (verdict := gate.check(request)) is not None:
                    return verdict
        except CommandError as error:
            return refuse(connection, command, str(error))
        return None

    def unwatch(self, connection: Connection) -> bool:
        return self.part(Transactions).unwatch(connection)

    def recheck(self, connection: Connection, argv: list[bytes]) -> Value:
        """What answers in the place of a queued command, if its user may no longer run it."""
        command = self.table.find(argv)
        return refusal_at_exec(Request.of(connection, command, argv)) if command else None

    def refuse_for_clock(
        self, connection: Connection, command: Command | None, error: Exception
    ) -> Value:
        return refuse(connection, command, f"ERR the store's clock failed: {error!r}")

    def refuse_malformed(
        self, connection: Connection, command: Command | None, argv: list[bytes]
    ) -> Value:
        if command is None and argv[0].lower() in (b"post", b"host:"):
            # A web page can make a browser send this, with commands as the body of the request.
            if not self._has_seen_http:
                log.warning("Closing client %s, which speaks HTTP", connection.address)
            self._has_seen_http = True
            connection.abort()
            return NO_REPLY
        return refuse(connection, command, explain_malformed(self.catalog, command, argv))

    def observe(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        for observer in connection.observers.attached + self.observers.attached:
            if observer.flags & command.bits:
                observer.notice(connection, command, argv)

    def deliver(self, events: list[Event], invalidations: list[Invalidation]) -> None:
        for publish in self.on_events if events else ():
            publish(events)
        for invalidate in self.on_invalidations if invalidations else ():
            invalidate(invalidations)

    def emit_effects(self, effects: bytes) -> None:
        for sink in self._effect_sinks:
            sink(effects)

    def lose_effects(self) -> None:
        for notice in self.on_lost_effects:
            notice()

    def serve_blocked(self) -> None:
        self.part(BlockedClients).serve()

    def report_slow(self, *fields: Any) -> None:
        request = SlowRequest(*fields)
        for listener, threshold in self._slow_listeners.items():
            if request.nanoseconds >= threshold:
                listener(request)

    def report_bug(self, error: Exception) -> str:
        log.error("A command failed unexpectedly", exc_info=error)
        return f"ERR internal error ({type(error).__name__}); the log has the details"


def _refuse_for_memory(request: Request) -> None:
    raise CommandError(OUT_OF_MEMORY)


_MEMORY_GATE = Gate(Stage.MEMORY, Flag.DENYOOM, _refuse_for_memory)
