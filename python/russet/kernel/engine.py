"""An engine, its connections, and the parts in which features keep their state.

Each of the three leads to the others, so they share a file.
"""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar

from russet._core import ConnectionCore, EngineCore, Keyspace, LogAppender, monotonic
from russet.declare.catalog import Catalog
from russet.declare.command import Command
from russet.declare.contributions import Fields, Phase
from russet.declare.flags import Flag
from russet.declare.replies import NO_REPLY, CommandError, Reply, Value
from russet.declare.settings import Settings
from russet.kernel.command_set import CommandSet, offered_commands
from russet.kernel.holds import Holds
from russet.kernel.hooks import Gate, Hooks, Observer, Stage, by_stage
from russet.kernel.keyspace_settings import DATABASES, HZ
from russet.kernel.malformed import explain_malformed
from russet.kernel.timers import Timers
from russet.kernel.unpatched import thread

log = logging.getLogger("russet")

T = TypeVar("T")
P = TypeVar("P", bound="Part")
Event: TypeAlias = tuple[int, bytes, bytes, tuple[bytes, ...]]
"""A database, the name of a keyspace event, its key, and any subkeys that it concerns."""
Invalidation: TypeAlias = "tuple[bytes | None, Connection | None]"
"""A key that changed, or `None` for all, and the connection that changed it."""
SlowListener: TypeAlias = Callable[["SlowRequest"], object]

OUT_OF_MEMORY = "OOM command not allowed when used memory > 'maxmemory'."
_BUSY_WAIT_SECONDS = 0.01
_NEVER = 2**64 - 1
_SWEEP_SECONDS = 0.001
"""Clients wait no longer than this for the removal of expired keys."""


class Engine(EngineCore):
    """It has no thread of its own: a server or a store calls `tick` and `run_timers`."""

    commands: CommandSet

    def __new__(
        cls,
        settings: Settings,
        catalog: Catalog,
        *,
        clock: Callable[[], float] | None = None,
        seed: int | None = None,
    ) -> Self:
        seed = int.from_bytes(os.urandom(8)) if seed is None else seed
        commands = offered_commands(catalog, settings)
        engine = super().__new__(cls, Keyspace(settings[DATABASES], seed), commands.table, clock)
        engine.commands = commands
        return engine

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        *,
        clock: Callable[[], float] | None = None,
        seed: int | None = None,
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.catalog = catalog
        """What its features declare."""
        self.databases = self.keyspace.databases()
        self.started = monotonic()
        self.run_id = os.urandom(20).hex()
        self.connections: dict[int, Connection] = {}
        self.last_connection_id = 0
        self.timers = Timers()
        self.counters = Counter[str]()
        """Statistics that CONFIG RESETSTAT clears, under their names in INFO."""
        self.mode = "standalone"
        """Or `cluster` or `sentinel`."""
        self.role = "master"
        """Or `replica`."""
        self.shard_slots = 0
        """In a cluster, bit n says whether this node or its master owns slot n."""
        self.on_shard_change: list[Callable[[int], object]] = []
        """Told of the slots that have joined or left `shard_slots`, in the same form."""
        self.has_host = False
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
        self.on_sweep: list[Callable[[float], object]] = []
        """Told the seconds that each slice of the removal of expired keys has taken."""
        self.on_flush: list[Callable[[str], object]] = []
        """Told the name of a command that has emptied a database, or all."""
        self.on_flush_all: list[Callable[[], object]] = []
        self.on_shutdown: list[Callable[[], object]] = []
        self._slow_listeners: dict[SlowListener, int] = {}
        self._log: LogAppender | None = None
        self._effect_sinks: tuple[Callable[[bytes], object], ...] = ()
        self._mirror: Callable[[bytes], object] | None = None
        self._parts: dict[type[Part], Any] = {}
        self._sweep_is_scheduled = False
        self._has_seen_http = False
        # The Rust loop calls these three, which a feature replaces once it has a use for them.
        self.unwatch: Callable[[Connection], bool] = lambda connection: True
        """Ends a connection's WATCH, and says whether every key is as it was."""
        self.recheck: Callable[[Connection, list[bytes]], Value] = lambda connection, argv: None
        """What answers in the place of a queued command, if its user may no longer run it."""
        self.serve_blocked: Callable[[], object] = _nothing
        settings.apply_all(self, catalog.settings_always_applied())

    def expect_host(self) -> None:
        """From now on it runs inside another program, whose threads need it between requests."""
        self.has_host = True
        self.lock.expect_host()

    def run_phase(self, phase: Phase) -> None:
        for step in self.catalog.contributions(f"start:{phase}", self.settings):
            step(self)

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
        self._route_effects()

    def set_effect_sink(self, sink: Callable[[bytes], object], attached: bool) -> None:
        """Start or stop handing on the stream of effects, as to replicas."""
        self.flush_effects()
        others = tuple(other for other in self._effect_sinks if other != sink)
        self._effect_sinks = (*others, sink) if attached else others
        self._route_effects()

    def set_mirror(self, mirror: Callable[[bytes], object] | None) -> None:
        """It gets every effect, even those that a script keeps from the log and the replicas."""
        self.flush_effects()
        self._mirror = mirror
        self._route_effects()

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

    def _route_effects(self) -> None:
        self.route_effects(self._log, bool(self._effect_sinks), self._mirror is not None)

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
        started = monotonic()
        unfinished = self.sweeps_expired and not self.keyspace.sweep_expired(_SWEEP_SECONDS)
        for notice in self.on_sweep:
            notice(monotonic() - started)
        self._sweep_is_scheduled = unfinished
        if unfinished:
            self.timers.call_later(_SWEEP_SECONDS, self._sweep)

    # The Rust loop calls the rest.

    def admit(self, connection: Connection, command: Command, argv: list[bytes]) -> Value:
        """What policy answers in a request's place, if anything."""
        gates = connection.gates.attached
        more: tuple[Gate, ...] = (_NO_MULTI_GATE,) if connection.in_transaction else ()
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
        return refuse(connection, command, explain_malformed(self.commands, command, argv))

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

    def mirror_effects(self, effects: bytes) -> None:
        if self._mirror:
            self._mirror(effects)

    def lose_effects(self) -> None:
        for notice in self.on_lost_effects:
            notice()

    def report_slow(self, *fields: Any) -> None:
        request = SlowRequest(*fields)
        for listener, threshold in self._slow_listeners.items():
            if request.nanoseconds >= threshold:
                listener(request)

    def report_bug(self, error: Exception) -> str:
        log.error("A command failed unexpectedly", exc_info=error)
        return f"ERR internal error ({type(error).__name__}); the log has the details"


class Connection(ConnectionCore):
    """One that is made directly is internal, as for a script; `Engine.connect` makes a client's."""

    def __new__(cls, engine: Engine) -> Self:
        return super().__new__(cls, engine)

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.db = engine.databases[0]
        self.id = 0
        self.name = b""
        self.address = ""
        self.local_address = ""
        self.descriptor = -1
        """That of its socket, if it has one."""
        self.library_name = b""
        self.library_version = b""
        self.no_evict = False
        self.peer: Literal["replica", "master"] | None = None
        """What is at the other end of a replication link."""
        self.created = monotonic()
        self.released = False
        self.gates = Hooks[Gate](self, "gated_flags")
        self.observers = Hooks[Observer](self, "observed_flags")
        self.argv: list[bytes] = []
        """The latest request for a command that may block or is compound."""
        self.caller: Connection | None = None
        """Set on the connection that a script's commands run on: the client that ran the script."""
        self.is_subscriber = False
        self.kinds_to_resubscribe = 0
        """So many subscribing commands bring back what it had with a store's last owner. No memory
        limit refuses those, since its client would not hear of that."""
        self.slots: dict[object, Any] = {}
        self.notify_transport: Callable[[], object] = _nothing
        """With no socket: called when it has output, has resumed or is closing."""

    @property
    def kind(self) -> Literal["normal", "pubsub", "replica", "master"]:
        return self.peer or ("pubsub" if self.is_subscriber else "normal")

    @property
    def is_loading(self) -> bool:
        """Whether it repeats a log, and not a master."""
        return self.replaying and not (self.caller or self).peer

    def select(self, index: int) -> None:
        self.db = self.engine.databases[index]
        self.db_index = index

    def reset(self) -> None:
        """Go back to the state of a new connection."""
        self.drop_transaction()
        for part in self.engine.parts():
            part.reset_connection(self)
        self.select(0)
        self.name = b""
        self.protocol = 2
        self.no_touch = False
        self.reads_replica = False
        self.no_evict = False
        self.replies_to_skip = 0

    def close(self) -> None:
        """Close once the pending output is sent."""
        self.closing = True
        self.release()
        self.wake()

    def abort(self) -> None:
        """Close at once."""
        self.discard_output()
        self.close()

    def dismiss(self, by: Connection | None) -> None:
        """Close on a client's orders. If they are its own, it gets its reply first."""
        if by is self:
            self.close()
        else:
            self.abort()

    def overflow(self, buffer: str) -> None:
        """Its `output` or `query` buffer has passed a limit."""
        if not self.released:
            log.warning(
                "Closing client %s (%s): its %s buffer is over the limit",
                self.id,
                self.address,
                buffer,
            )
            self.engine.counters[f"client_{buffer}_buffer_limit_disconnections"] += 1
        self.abort()

    def release(self) -> None:
        """Give up all that it holds in the engine."""
        if self.released:
            return
        self.released = True
        self.drop_transaction()
        for part in self.engine.parts():
            part.reset_connection(self)
            part.release_connection(self)
        self.engine.connections.pop(self.id, None)


class Shutdown(NamedTuple):
    save: bool | None = None
    """`None` leaves it to the `save` setting."""
    force: bool = False


class Part:
    """`Engine.part` makes one on first use, so that a feature costs nothing until then.

    The engine calls these methods with its lock held.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def tick(self) -> None:
        """Do periodic work. Due `hz` times a second."""

    def reset_connection(self, connection: Connection) -> None:
        """Undo what a connection has set up: for RESET, and when it closes."""

    def release_connection(self, connection: Connection) -> None:
        """Forget a connection that has closed."""

    def reset_stats(self) -> None:
        """For CONFIG RESETSTAT."""

    def prepare_shutdown(self, shutdown: Shutdown) -> None:
        """Make data safe, or raise `CommandError` to keep the engine running."""

    def close(self) -> None:
        """Let go of threads and descriptors."""

    def describe(self, connection: Connection) -> Fields:
        """Some fields of its line in CLIENT LIST. Their `flags` add to the others' letters."""
        return {}

    def rest(self) -> None:
        """Hold no thread and no socket until the engine's timers run again."""

    def descriptors(self) -> list[int]:
        """Those of its sockets, which a forked child must not keep open."""
        return []

    def disown(self) -> None:
        """In a forked child: close what was inherited, and write and unlock nothing."""


class Slot(Generic[T]):
    """A feature's own state for each connection, which lasts for as long as the connection does."""

    def of(self, connection: Connection) -> T | None:
        state: T | None = connection.slots.get(self)
        return state

    def set(self, connection: Connection, state: T | None) -> None:
        connection.slots[self] = state


@dataclass(slots=True)
class Request:
    connection: Connection
    command: Command
    argv: list[bytes]
    flags: int
    """Those of the command; for a compound one, those of what it would run."""

    @classmethod
    def of(cls, connection: Connection, command: Command, argv: list[bytes]) -> Self:
        flags = command.request_flags(connection, argv) if command.request_flags else command.bits
        return cls(connection, command, argv, flags)


@dataclass(slots=True)
class SlowRequest:
    connection: Connection
    command: Command
    argv: list[bytes]
    """Huge words are cut short."""
    cut: list[int]
    """How many bytes each word has lost."""
    nanoseconds: int


def refuse(connection: Connection, command: Command | None, error: str) -> Reply:
    """The reply to a request that will not run. Its transaction will not run either."""
    if command and command.name == "exec":
        connection.drop_transaction()
        connection.engine.unwatch(connection)
        reason = error.removeprefix("ERR ")
        return Reply.error(f"EXECABORT Transaction discarded because of: {reason}")
    connection.doom_transaction()
    return Reply.error(error)


def _nothing() -> None:
    pass


def _refuse_in_transaction(request: Request) -> None:
    raise CommandError("ERR Command not allowed inside a transaction")


def _refuse_for_memory(request: Request) -> None:
    if not (request.connection.kinds_to_resubscribe and request.command.flags & Flag.PUBSUB):
        raise CommandError(OUT_OF_MEMORY)


_MEMORY_GATE = Gate(Stage.MEMORY, Flag.DENYOOM, _refuse_for_memory)
_NO_MULTI_GATE = Gate(Stage.NO_MULTI, Flag.NO_MULTI, _refuse_in_transaction)
