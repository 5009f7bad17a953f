"""Serving an engine on an event loop.

A server touches nothing of its process but the loop and its own descriptors, so a host program can
run one on a thread. Signals, the log and the pid file belong to `russet-server`.
"""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from russet._core import Poller, monotonic, parse_int
from russet.configuration.reading import located
from russet.declare.contributions import debug_subcommand
from russet.declare.replies import OK, CommandError, Reply
from russet.declare.settings import ConfigError, Setting
from russet.features.acl.access import Access
from russet.features.admin.guards import is_local
from russet.features.info.fields import Surroundings
from russet.features.info.load import Load
from russet.features.monitoring.monitor import is_monitor
from russet.features.network import settings as network
from russet.features.network.settings import show_address
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.standard_streams import occupy_standard_streams
from russet.kernel.unpatched import selectors, socket
from russet.persistence.data import Persistence
from russet.server.event_loop import Handle, Loop
from russet.server.listeners import Listener, describe_listeners, open_tcp, open_unix, tune_tcp

log = logging.getLogger("russet")

Listeners: TypeAlias = dict[Setting[int] | None, list[Listener]]
"""By the setting that gave their port, if one did."""

_PORTS = network.PORT, network.TLS_PORT, network.METRICS_PORT
_ACCEPTS_A_TURN = 256
_SHORTEST_WAIT = 0.001
_TOO_MANY_CLIENTS = b"-ERR max number of clients reached\r\n"
_PROTECTED = (
    b"-DENIED Redis is running in protected mode because protected mode is enabled and no password "
    b"is set for the default user. Only clients on the server's own host are served. To admit "
    b"others, set a password with 'requirepass' or an ACL rule, or, if the network is trusted, set "
    b"'protected-mode no'.\r\n"
)


class Server(Part):
    """Accepts connections and drives the engine.

    `start` and `close` run on the loop's thread, and the other methods on any. For that, the loop
    watches one selector, which holds the listeners.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._running = contextlib.ExitStack()
        self.listeners: Listeners = {}
        self.inherited: Listeners = {}
        """Set before `start`: those of another process, which stand in for new ones."""
        self.runs_ticks = True
        self.is_embedded = True
        """Whether it serves a store. It is cleared before `start`."""
        self._owns_process = not engine.has_host
        self._tls: Callable[[Connection], Any] | None = None
        """Begins a client's TLS session."""
        self._handles: dict[str, Handle] = {}

    def start(self, loop: Loop) -> None:
        """Serve, and listen where the settings say. On a `ConfigError` nothing stays open."""
        self._loop = loop
        try:
            self._attach()
            self._listen_as_configured()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self.engine.lock:
            self.stop_listening()
            self._running.close()

    def listen_tcp(self, port: int, host: str = "127.0.0.1") -> int:
        """Listen on a port too, any free one for 0, and give its number."""
        if any(each.serves(host, port) for each in self._each_listener()):
            return port
        [listener] = self._open_tcp([host], port, uses_tls=False)
        self._add(None, [listener])
        return int(listener.socket.getsockname()[1])

    def listen_unix(self, path: Path | str, mode: int = 0o600, group: str = "") -> None:
        if not self.listens_at(Path(path)):
            backlog = self.engine.settings[network.TCP_BACKLOG]
            self._add(None, [open_unix(Path(path), backlog, mode, group)])

    def listens_at(self, path: Path) -> bool:
        return any(each.path == path for each in self._each_listener())

    def adopt(self, connection: Connection, client: socket.socket) -> None:
        """Serve a client that another process accepted."""
        with self.engine.lock:
            self._poller.adopt(connection, client, None)

    def answer_clients(self) -> None:
        """Run what has arrived, and send what can be sent, without waiting for the loop."""
        self._poller.turn()

    def step_down(self) -> None:
        """Close its copy of every socket, and leave their files to the process that has others."""
        with self.engine.lock:
            for listener in self._each_listener():
                listener.file = None
            self.stop_listening()
            self._poller.close()

    def stop_listening(self) -> None:
        """Accept no more clients. Those that are connected stay."""
        with self.engine.lock:
            for origin in list(self.listeners):
                self._remove(origin)

    def catch_up(self) -> None:
        """Run the requests that have arrived and send what is owed, on the caller's thread."""
        with self.engine.lock:
            if hasattr(self, "_poller"):
                self._poller.turn()

    def descriptors(self) -> list[int]:
        listening = [each.socket.fileno() for each in self._each_listener()]
        return listening + (self._poller.descriptors() if hasattr(self, "_poller") else [])

    @property
    def is_listening(self) -> bool:
        return any(not each.adopt for each in self._each_listener())

    def _each_listener(self) -> list[Listener]:
        return [each for group in list(self.listeners.values()) for each in group]

    def _attach(self) -> None:
        engine, undo = self.engine, self._running.callback
        self._selector = self._running.enter_context(selectors.DefaultSelector())
        self._poller = Poller(engine)
        undo(delattr, self, "_poller")  # Its descriptors close when it is dropped.
        undo(self._poller.close)
        turn = self._turn_and_sync if self.is_embedded else self._poller.turn_or_burst
        self._loop.add_reader(self._poller.fileno(), turn)
        undo(self._loop.remove_reader, self._poller.fileno())
        self._resume_accepting()
        undo(self._loop.remove_reader, self._selector.fileno())
        undo(self._cancel_handles)
        undo(setattr, engine.timers, "on_sooner", engine.timers.on_sooner)
        engine.timers.on_sooner = lambda: self._loop.call_soon_threadsafe(self._run_timers)
        engine.on_busy.append(self._answer_while_busy)
        undo(engine.on_busy.remove, self._answer_while_busy)
        for callback, *settings in (
            (partial(self._follow_port, network.PORT), network.PORT),
            (partial(self._follow_port, network.METRICS_PORT), network.METRICS_PORT),
            (self._follow_tls_port, network.TLS_PORT),
            (self._follow_bind, network.BIND),
            (self._follow_tls_settings, *network.TLS_CONTEXT_SETTINGS),
        ):
            engine.settings.watch(callback, *settings)
            undo(engine.settings.unwatch, callback)
        engine.part(Load)
        engine.part(Surroundings).listeners = lambda: describe_listeners(self._each_listener())
        self._handles["tick"] = self._loop.call_later(engine.tick_seconds, self._tick)
        self._handles["timers"] = self._loop.call_later(_SHORTEST_WAIT, self._run_timers)

    def _turn_and_sync(self) -> None:
        """An embedded log is synced outside the engine, and held replies leave in a next turn."""
        if (poller := getattr(self, "_poller", None)) is None:
            return
        persistence = self.engine.existing(Persistence)
        writer = persistence.log.writer if persistence else None
        if self._owns_process and not (writer and writer.syncs_each_write):
            poller.turn_or_burst()
        elif not writer or writer.run_and_sync(poller.turn):
            poller.turn()

    # Listening.

    def _listen_as_configured(self) -> None:
        settings = self.engine.settings
        self._add(None, self.inherited.pop(None, []))
        self._reopen(*_PORTS)
        if path := located(settings, network.UNIX_SOCKET):
            mode, group = settings[network.UNIX_SOCKET_MODE], settings[network.UNIX_SOCKET_GROUP]
            self.listen_unix(path, mode, group)

    def _reopen(self, *ports: Setting[int]) -> None:
        settings = self.engine.settings
        for origin in ports:
            self._remove(origin)
        for origin in filter(settings.__getitem__, ports):
            if uses_tls := origin is network.TLS_PORT:
                self._load_tls()
            listeners = self.inherited.pop(origin, None) or self._open_tcp(
                settings[network.BIND], settings[origin], uses_tls=uses_tls
            )
            if origin is network.METRICS_PORT:
                self._serve_metrics(listeners)
            self._add(origin, listeners)

    def _open_tcp(self, hosts: Iterable[str], port: int, *, uses_tls: bool) -> list[Listener]:
        settings = self.engine.settings
        backlog, mark = settings[network.TCP_BACKLOG], settings[network.SOCKET_MARK]
        return open_tcp(hosts, port, backlog, uses_tls, mark)

    def _load_tls(self) -> None:
        # OpenSSL takes several megabytes, and most servers do without.
        from russet.server import tls

        self._tls = partial(tls.Session, tls.server_context(self.engine.settings))

    def _serve_metrics(self, listeners: list[Listener]) -> None:
        # Its libraries take a while to load, and most servers do without.
        from russet.server.scrapes import Scrapes

        scrapes = Scrapes(self.engine, self._loop)
        self._running.callback(scrapes.close)
        for listener in listeners:
            listener.adopt = scrapes.adopt

    def _follow_port(self, port: Setting[int]) -> None:
        with _refusing("Unable to listen on this port. Check server logs."):
            self._reopen(port)

    def _follow_tls_port(self) -> None:
        self._follow_tls_settings()
        self._follow_port(network.TLS_PORT)

    def _follow_bind(self) -> None:
        with _refusing("Failed to bind to specified addresses."):
            self._reopen(*_PORTS)

    def _follow_tls_settings(self) -> None:
        if self.engine.settings[network.TLS_PORT]:
            with _refusing("Unable to update TLS configuration. Check server logs."):
                self._load_tls()

    def _add(self, origin: Setting[int] | None, listeners: list[Listener]) -> None:
        with self.engine.lock:
            for listener in listeners:
                self.listeners.setdefault(origin, []).append(listener)
                self._selector.register(listener.socket, selectors.EVENT_READ, listener)

    def _remove(self, origin: Setting[int] | None) -> None:
        for listener in self.listeners.pop(origin, ()):
            self._selector.unregister(listener.socket)
            listener.close()

    # Accepting.

    def _resume_accepting(self) -> None:
        self._loop.add_reader(self._selector.fileno(), self._accept_or_pause)

    def _accept_or_pause(self) -> None:
        try:
            self._accept()
        except OSError as error:
            # Out of descriptors, most likely. The listener stays readable, so the loop would spin.
            log.warning("Cannot accept a client: %s", error.strerror)
            self._loop.remove_reader(self._selector.fileno())
            self._handles["accept"] = self._loop.call_later(0.5, self._resume_accepting)

    def _accept(self) -> None:
        with self.engine.lock:
            if not self._owns_process:
                occupy_standard_streams()
            for ready, _ in self._selector.select(0):
                with contextlib.suppress(BlockingIOError, ConnectionError):
                    for _ in range(_ACCEPTS_A_TURN):
                        client, address = ready.data.socket.accept()
                        with client:
                            self._admit(ready.data, client, address)

    def _admit(self, listener: Listener, client: socket.socket, peer: tuple[str, int]) -> None:
        client.setblocking(False)
        if listener.file:
            address = local_address = f"{listener.file[0]}:0"
        else:
            address, local_address = show_address(peer), show_address(client.getsockname())
            tune_tcp(client, self.engine.settings[network.TCP_KEEPALIVE])
        if listener.adopt:
            if not self._is_protected_from(address):
                listener.adopt(client)
            return
        if refusal := self._refusal(address):
            self.engine.counters["rejected_connections"] += 1
            if not listener.uses_tls:
                client.send(refusal)
            return
        connection = self.engine.connect(address, local_address)
        connection.descriptor = client.fileno()
        session = self._tls(connection) if listener.uses_tls and self._tls else None
        self._poller.adopt(connection, client, session)
        log.debug("Accepted %s", address)

    def _refusal(self, address: str) -> bytes | None:
        if len(self._poller) >= self.engine.settings[network.MAX_CLIENTS]:
            return _TOO_MANY_CLIENTS
        return _PROTECTED if self._is_protected_from(address) else None

    def _is_protected_from(self, address: str) -> bool:
        is_open = not self.engine.part(Access).default_needs_password
        return self.engine.settings[network.PROTECTED_MODE] and is_open and not is_local(address)

    def _answer_while_busy(self) -> None:
        with contextlib.suppress(OSError):
            self._accept()
        self._poller.turn()

    # Time.

    def tick(self) -> None:
        if timeout := self.engine.settings[network.TIMEOUT]:
            for client in list(self.engine.connections.values()):
                may_idle = client.descriptor < 0 or client.suspended or client.kind != "normal"
                if not may_idle and client.idle_seconds > timeout and not is_monitor(client):
                    log.debug("Closing the idle client %s", client.address)
                    client.abort()

    def _tick(self) -> None:
        self._handles["tick"] = self._loop.call_later(self.engine.tick_seconds, self._tick)
        if self.runs_ticks:
            started = monotonic()
            self.engine.tick()  # It may wait for a move, which closes the poller.
            self.engine.part(Load).tick_seconds += monotonic() - started
        if (poller := getattr(self, "_poller", None)) is not None:
            poller.turn()  # The disk may have caught up with replies that were held.

    def _run_timers(self) -> None:
        if "timers" not in self._handles:
            return  # It was asked for just before the server closed.
        self._handles["timers"].cancel()
        try:
            self.engine.run_timers()
        finally:
            with self.engine.lock:
                seconds = self.engine.timers.seconds_to_next()
            if seconds is not None:
                delay = max(seconds, _SHORTEST_WAIT)
                self._handles["timers"] = self._loop.call_later(delay, self._run_timers)

    def _cancel_handles(self) -> None:
        while self._handles:
            self._handles.popitem()[1].cancel()


@debug_subcommand
def debug_pause_cron(call: Connection, paused: bytes) -> Reply:
    """With 1, stop the server's periodic work."""
    if (server := call.engine.existing(Server)) is None:
        raise CommandError("ERR there is no server whose periodic work could be paused")
    server.runs_ticks = not parse_int(paused)
    return OK


@contextlib.contextmanager
def _refusing(reply: str) -> Iterator[None]:
    """Keep the details of a failed change for the log, since they may name the host's files."""
    try:
        yield
    except ConfigError as error:
        log.warning("%s", error)
        raise ValueError(reply) from None
