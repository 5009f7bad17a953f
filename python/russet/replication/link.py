"""A replica's link to its master: a thread that connects, syncs and runs the stream, for ever.

The thread changes the engine only within `_holding`, which it can no longer enter once the link is
stopped. So stopping takes effect at once, and need not wait for the thread.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from russet._core import CommandError, DamageError, LoadedSnapshot, MasterStream, Origin, monotonic
from russet.declare.replies import text
from russet.declare.settings import ConfigError
from russet.features.acl.access import Access
from russet.features.blocking.pause import Pauses
from russet.features.network.settings import show_address
from russet.kernel.engine import Connection, Engine
from russet.kernel.threads import Event
from russet.persistence.data import Persistence
from russet.persistence.settings import SAVE
from russet.persistence.snapshots import adopt_snapshot
from russet.replication.acknowledgements import Acknowledgements
from russet.replication.channel import Channel
from russet.replication.download import Download
from russet.replication.feed import Feed
from russet.replication.handshake import FullSync, ask_for_stream, greet
from russet.replication.own_keys import OwnKeys
from russet.replication.position import Position
from russet.replication.settings import BACKLOG_SIZE, READ_ONLY, Address
from russet.replication.threads import Threads

log = logging.getLogger("russet")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_PAUSE_BETWEEN_STEPS = 0.0002
_LONGEST_PAUSE_AFTER_A_MISMATCH = 60.0
"""Each try then costs the master a snapshot."""
_NOT_UNDERSTOOD = (
    *("ERR unknown", "ERR Unknown", "ERR syntax", "ERR wrong number", "ERR Unsupported"),
    *("ERR DB index", "ERR Protocol", "ERR internal", "OOM"),
)


class _StoppedError(Exception):
    pass


class _MismatchError(Exception):
    """The master sent something that this engine cannot hold or do."""


class MasterLink:
    def __init__(self, engine: Engine, address: Address, on_change: Callable[[], object]) -> None:
        self.address = address
        self.state = "connect"
        """Then `connecting`, `handshake`, `sync` and `connected`, as ROLE shows it."""
        self.error = ""
        """Why it is not up."""
        self.attempts = 0
        self.current_attempts = 0
        """Those since it last went down."""
        self.earlier_outages = 0.0
        """The seconds for which it has been down between two times that it was up."""
        self.changed_at: float | None = None
        """When it came up or went down, unless it has never been up."""
        self.on_handover: Callable[[str | None], object] | None = None
        """Makes the first try a FAILOVER, and hears why that failed, or `None`."""
        self.connection: Connection | None = None
        self.channel: Channel | None = None
        self.download: Download | None = None
        self.aux: dict[bytes, bytes] | None = None
        """The aux fields of the snapshot that it came up with, until somebody takes them."""
        self.acknowledgements = Acknowledgements(engine)
        self._engine = engine
        self._feed = engine.part(Feed)
        self._pauses = engine.part(Pauses)
        self._on_change = on_change
        self._stopped = Event()
        self._chore: Callable[[], bool] | None = None
        self._pause = self._mismatch_pause = _FIRST_PAUSE

    @property
    def is_up(self) -> bool:
        return self.state == "connected"

    @property
    def idle_seconds(self) -> float | None:
        """Since the master was last heard from, while there is a connection."""
        return monotonic() - self.channel.heard_at if self.channel else None

    @property
    def down_seconds(self) -> float | None:
        """0 while it is up, and `None` if it has never been."""
        if self.changed_at is None:
            return None
        return 0 if self.is_up else monotonic() - self.changed_at

    def start(self) -> None:
        if not self._stopped.is_set:
            self._engine.part(Threads).start("russet-replica", self._run)

    def stop(self) -> None:
        self._stopped.set()
        self.disconnect()

    def disconnect(self) -> None:
        """Unless it is stopped, it connects again."""
        connection, self.connection = self.connection, None
        if connection:
            connection.abort()
        if self.channel:
            self.channel.interrupt()
        if self.is_up:
            self.state, self.changed_at, self.current_attempts = "connect", monotonic(), 0
            self._on_change()

    def finish_in_steps(self, step: Callable[[], bool]) -> None:
        """For a long command of the master's: call `step` until it is true, and only then go on.

        The offset passes the command at its end, so a replica that restarts gets it again.
        """
        assert self.connection, "it is running the command"
        self._chore, self.connection.suspended = step, True

    def _holding(self) -> AbstractContextManager[None]:
        return self._engine.working_within(self._unless_stopped())

    @contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        if self._stopped.is_set:
            raise _StoppedError
        yield

    def _run(self) -> None:
        try:
            while True:
                try:
                    self._follow()
                except _StoppedError:
                    raise
                except Exception as error:
                    with self._holding():
                        pause = self._note_failure(error)
                if self._stopped.wait(pause):
                    return
        except _StoppedError:
            pass

    def _follow(self) -> None:
        self.state = "connecting"
        self.attempts += 1
        self.current_attempts += 1
        with Channel(self.address, self._engine.settings) as channel:
            try:
                with self._holding():
                    self.channel, self.state = channel, "handshake"
                self._synchronise(channel)
                self._run_stream(channel)
            finally:
                with self._engine.lock:
                    self.channel = self.download = None

    def _synchronise(self, channel: Channel) -> None:
        history = self._feed.history
        greet(channel, self._engine.settings)
        with self._holding():
            position = Position.of(history) if history.backlog else None
        answer = ask_for_stream(channel, position, hands_over=self.on_handover is not None)
        with self._holding():
            self._end_handover(None)
            if isinstance(answer, FullSync):
                log.info("Full sync from the master %s", self.address)
                download = self.download = Download(self._engine, channel)
                self.state = "sync"
            else:
                log.info("Partial resync from the master %s", self.address)
                if answer.id != history.id:
                    history.branch(answer.id)
                    self._feed.drop_replicas()
                self._come_up(channel)
                return
        try:
            loaded = download.run()
            with self._holding():
                self._engine.counters["total_net_repl_input_bytes"] += download.received
                self._adopt(loaded, answer)
                self._come_up(channel)
        except (DamageError, CommandError) as error:
            raise _MismatchError(f"its snapshot cannot be loaded: {error}") from None

    def _adopt(self, loaded: LoadedSnapshot, start: FullSync) -> None:
        engine, persistence = self._engine, self._engine.part(Persistence)
        stated = Position.from_aux(loaded.aux)
        db = stated.db if stated else 0
        if db >= len(engine.databases):
            raise _MismatchError(f"it uses the database {db}; raise the setting `databases`")
        adopt_snapshot(engine, loaded)
        self.aux = loaded.aux
        engine.part(OwnKeys).clear()
        self._feed.drop_replicas()
        self._feed.history.restart(start.id, start.offset, db, engine.settings[BACKLOG_SIZE])
        if persistence.is_open:
            persistence.saver.cancel()
            persistence.saver.is_scheduled |= bool(engine.settings[SAVE])
            persistence.log.restart()
        log.info("Loaded %d keys from the master %s", loaded.keys_loaded, self.address)

    def _come_up(self, channel: Channel) -> None:
        engine, ends = self._engine, (channel.socket.getpeername(), channel.socket.getsockname())
        connection = engine.connect(*(show_address(end) for end in ends))
        connection.peer, connection.origin = "master", Origin.MASTER
        connection.descriptor = channel.socket.fileno()
        connection.select(self._feed.history.db)
        engine.part(Access).sign_in(connection, None)
        channel.heard_at = monotonic()
        self.connection, self.download = connection, None
        self.acknowledgements = Acknowledgements(engine)
        self.earlier_outages += self.down_seconds or 0
        self.state, self.changed_at, self.error = "connected", monotonic(), ""
        self._pause = _FIRST_PAUSE
        self._on_change()

    def _run_stream(self, channel: Channel) -> None:
        stream, received, unfinished = MasterStream(), b"", b""
        while True:
            with self._holding():
                if not self.connection or self.connection.released:
                    raise ConnectionAbortedError("the connection was closed at this end")
                is_paused = "client_pause" in self._pauses.active
                if unfinished and self._chore and not is_paused and self._chore():
                    self._feed.send(unfinished)
                    self.connection.suspended = False
                    unfinished = self._apply(stream, self.connection, b"")
                elif received and not is_paused:
                    received, unfinished = b"", self._apply(stream, self.connection, received)
                self._engine.flush_effects()
                acknowledgement = self.acknowledgements.due(self._feed.history.offset)
            if acknowledgement:
                channel.send(*acknowledgement)
            if received or unfinished:
                self._stopped.wait(_FIRST_PAUSE if is_paused else _PAUSE_BETWEEN_STEPS)
            else:
                received = channel.poll()

    def _apply(self, stream: MasterStream, connection: Connection, received: bytes) -> bytes:
        """Give the command that has yet to finish, if there is one."""
        self._engine.counters["total_net_repl_input_bytes"] += len(received)
        while True:
            succeeded, last, failure = stream.run(connection, received)
            self._feed.history.db = connection.db_index
            self._feed.send(succeeded)
            if not failure:
                return last
            self._judge(text(failure[0][:128]), text(failure[1]))
            self._feed.send(last)
            received = b""

    def _judge(self, name: str, error: str) -> None:
        """Go on only if the cause may be a client's own write to this replica."""
        self._engine.counters["unexpected_error_replies"] += 1
        if self._engine.settings[READ_ONLY] or error.startswith(_NOT_UNDERSTOOD):
            self._feed.forget_history()
            cause = error.partition(", with args")[0]
            raise _MismatchError(f"its command {name} failed here ({cause}); a full sync follows")
        log.error("The master's command %s failed on this writable replica: %s", name, error)

    def _note_failure(self, error: Exception) -> float:
        """Give the seconds to wait before the next try."""
        was_steady = self.is_up and monotonic() - (self.changed_at or 0) > self._mismatch_pause
        self.disconnect()
        self.state = "connect"
        cause = (isinstance(error, OSError) and error.strerror) or str(error)
        is_ordinary = isinstance(error, OSError | ConfigError | UnicodeError)
        if not is_ordinary:
            trace = None if isinstance(error, _MismatchError) else error
            log.error("Cannot follow the master %s: %s", self.address, cause, exc_info=trace)
            if trace:  # It may have come halfway through the stream.
                self._feed.forget_history()
        elif cause != self.error:
            log.warning("The link to the master %s is down: %s", self.address, cause)
        self.error = cause
        self._end_handover(cause)
        if is_ordinary:
            pause, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE)
            return pause
        doubled = min(max(self._mismatch_pause * 2, 1), _LONGEST_PAUSE_AFTER_A_MISMATCH)
        self._mismatch_pause = 1 if was_steady else doubled
        return self._mismatch_pause

    def _end_handover(self, failure: str | None) -> None:
        on_handover, self.on_handover = self.on_handover, None
        if on_handover:
            on_handover(failure)
