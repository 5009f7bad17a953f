"""The sockets of the cluster bus, and the timer of its state machine.

The sockets have a selector of their own, so that peers are answered even when the event loop
stands still: by a thread while the data is loaded, and by an overdue script as it runs.
"""

import asyncio
import logging
import selectors
import socket
import ssl
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeAlias

from russet.cluster import settings
from russet.cluster.member import Member
from russet.cluster.protocol.actions import BusAction, Dial, HangUp
from russet.cluster.protocol.machine import TICK, Machine
from russet.cluster.protocol.node import BusLink
from russet.cluster.protocol.packets import MalformedPacketError
from russet.declare.contributions import Phase, on_start
from russet.features.network import settings as network
from russet.features.network.settings import TLS_CONTEXT_SETTINGS
from russet.kernel.engine import Engine, Part
from russet.kernel.threads import Event, Thread
from russet.persistence.data import Persistence
from russet.persistence.migration import Migrations
from russet.replication.tls import client_context
from russet.server import tls
from russet.server.bus_wire import Wire
from russet.server.listeners import Listener, open_tcp, tune_tcp
from russet.server.server import Server

log = logging.getLogger("russet")

_Step: TypeAlias = Callable[[], AbstractContextManager[Machine]]

_LOADING_POLL_SECONDS = 0.01
_CLIENT_TLS_SETTINGS = (network.TLS_CLIENT_CERT_FILE, network.TLS_CLIENT_KEY_FILE)


class ClusterBus(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._member = engine.part(Member)
        self._loop = asyncio.get_running_loop()
        self._selector = selectors.DefaultSelector()
        self._wires: dict[BusLink, Wire] = {}
        self._unflushed: dict[Wire, None] = {}
        self._dialling: dict[BusLink, asyncio.Task[None]] = {}
        self._listeners: list[Listener] = []
        self._resting: list[Listener] = []
        """Those that failed to accept, until the next tick."""
        self._as_server: ssl.SSLContext | None = None
        self._as_client: ssl.SSLContext | None = None
        self._ticker: asyncio.Handle | None = None
        self._loaded = Event()
        self._stand_in: Thread | None = None

    def open(self) -> None:
        """Before the data is loaded."""
        self._member.transport = self
        self._load_tls()
        self._listen()
        self._member.data.is_loading = True
        self._stand_in = Thread("russet-bus", self._answer_while_loading)
        self.engine.part(Persistence).on_loaded.append(self._end_loading)

    def start(self) -> None:
        engine = self.engine
        self._loop.add_reader(self._selector.fileno(), self._answer_on_the_loop)
        self._ticker = self._loop.call_soon(self._tick)
        engine.on_busy.append(self._answer_while_busy)
        engine.settings.watch(self._load_tls, *TLS_CONTEXT_SETTINGS, *_CLIENT_TLS_SETTINGS)
        engine.settings.watch(self._switch_tls, settings.TLS)
        engine.settings.watch(self._listen, network.BIND)
        engine.part(Migrations).secure = self._secure

    def close(self) -> None:
        self._end_loading()
        if self._ticker:
            self._ticker.cancel()
            self._loop.remove_reader(self._selector.fileno())
        self._flush()
        self._stop_listening()
        for link in list(self._wires):
            self._hang_up(link)
        self._selector.close()

    def perform(self, action: BusAction) -> None:
        """Any thread that holds the engine may ask."""
        link = action.link
        if isinstance(action, Dial):
            self._wires[link] = Wire(link, self._selector)
            self._loop.call_soon_threadsafe(self._dial, link, action.port)
        elif isinstance(action, HangUp):
            self._hang_up(link)
        elif wire := self._wires.get(link):
            self._send(wire, action.frame)

    def unsent(self, link: BusLink) -> int:
        return len(self._wires[link].unsent) if link in self._wires else 0

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(TICK / 1000, self._tick)
        with self._member.stepping() as machine:
            while self._resting:
                self._watch(self._resting.pop())
            machine.tick()

    # Reading and writing.

    def _answer_on_the_loop(self) -> None:
        with self.engine.working():
            self._answer(self._member.acting)

    def _answer_while_busy(self) -> None:
        self._answer(self._member.answering)

    def _answer_while_loading(self) -> None:
        while not self._loaded.wait(_LOADING_POLL_SECONDS):
            self._answer(self._member.answering)

    def _end_loading(self) -> None:
        self._loaded.set()
        if self._stand_in:
            self._stand_in.ended.wait()
        self._member.data.is_loading = False

    def _answer(self, step: _Step) -> None:
        for key, _ in self._selector.select(0):
            with step() as machine:
                if isinstance(key.data, Wire):
                    self._read(machine, key.data)
                elif key.data in self._listeners:
                    self._accept(machine, key.data)
        self._flush()

    def _read(self, machine: Machine, wire: Wire) -> None:
        self._unflushed[wire] = None
        try:
            for frame in wire.receive():
                machine.receive(wire.link, frame)
        except MalformedPacketError as error:
            machine.reject(wire.link, error)
        except OSError as error:
            self._lose(wire.link, error)

    def _send(self, wire: Wire, frame: bytes) -> None:
        """Packets wait for the end of the turn, so that many share a system call."""
        if not self._unflushed and self._loaded.is_set:
            self._loop.call_soon_threadsafe(self._flush_on_the_loop)
        self._unflushed[wire] = None
        wire.unsent += frame
        if 0 < (limit := self.engine.settings[settings.SEND_BUFFER_LIMIT]) < len(wire.unsent):
            self._flush()
            if len(wire.unsent) > limit and wire.link.is_open:
                log.warning("Closing the cluster link with %s: its buffer is full", wire.link.node)
                self._member.overflowed_links += 1
                self._lose(wire.link, None)

    def _flush_on_the_loop(self) -> None:
        with self.engine.lock:
            self._flush()

    def _flush(self) -> None:
        wires, self._unflushed = self._unflushed, {}
        for wire in wires:
            try:
                wire.flush()
            except OSError as error:
                self._lose(wire.link, error)

    # Opening and closing connections.

    def _lose(self, link: BusLink, error: Exception | None) -> None:
        log.debug("No cluster link with %s: %r", link.node or link.remote_ip, error)
        self._member.machine.lose(link)
        self._hang_up(link)

    def _hang_up(self, link: BusLink) -> None:
        if wire := self._wires.pop(link, None):
            wire.close()
        if dialling := self._dialling.pop(link, None):
            self._loop.call_soon_threadsafe(dialling.cancel)

    def _dial(self, link: BusLink, port: int) -> None:
        if link in self._wires:
            self._dialling[link] = self._loop.create_task(self._connect(link, port))

    async def _connect(self, link: BusLink, port: int) -> None:
        try:
            connected = await self._reach(link.remote_ip, port)
        except (OSError, UnicodeError) as error:
            with self.engine.lock:
                self._dialling.pop(link, None)
                self._lose(link, error)
        else:
            with self.engine.lock:
                self._dialling.pop(link, None)
                self._attach(link, connected, self._as_client)

    async def _reach(self, host: str, port: int) -> socket.socket:
        source = self.engine.settings[network.BIND_SOURCE_ADDRESS]
        failure = OSError(f"{host} has no address")
        for family, *_, address in await self._loop.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        ):
            attempt = socket.socket(family)
            try:
                attempt.setblocking(False)
                if source:
                    attempt.bind((source, 0))
                await self._loop.sock_connect(attempt, address)
            except BaseException as error:
                attempt.close()
                if not isinstance(error, OSError):
                    raise
                failure = error
            else:
                return attempt
        raise failure

    def _accept(self, machine: Machine, listener: Listener) -> None:
        try:
            accepted, (remote_ip, *_) = listener.socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            # Out of descriptors, most likely. The listener stays readable, so the loop would spin.
            log.warning("Cannot accept a cluster link: %s", error.strerror)
            self._selector.unregister(listener.socket)
            self._resting.append(listener)
            return
        link = machine.accept(remote_ip, accepted.getsockname()[0])
        self._wires[link] = Wire(link, self._selector)
        self._attach(link, accepted, self._as_server)

    def _attach(self, link: BusLink, end: socket.socket, context: ssl.SSLContext | None) -> None:
        try:
            tune_tcp(end, self.engine.settings[network.TCP_KEEPALIVE])
            self._wires[link].attach(end, context)
        except (OSError, KeyError) as error:
            end.close()
            self._lose(link, error)

    def _watch(self, listener: Listener) -> None:
        self._selector.register(listener.socket, selectors.EVENT_READ, listener)

    def _listen(self) -> None:
        values = self.engine.settings
        self._stop_listening()
        hosts, backlog = values[network.BIND], values[network.TCP_BACKLOG]
        self._listeners = open_tcp(hosts, self._member.bus_port, backlog, values[settings.TLS])
        for listener in self._listeners:
            self._watch(listener)

    def _stop_listening(self) -> None:
        while self._listeners:
            if (listener := self._listeners.pop()) not in self._resting:
                self._selector.unregister(listener.socket)
            listener.close()
        self._resting.clear()

    # TLS.

    def _load_tls(self) -> None:
        self._as_server = self._as_client = None
        if (values := self.engine.settings)[settings.TLS]:
            self._as_server, self._as_client = tls.server_context(values), client_context(values)
            # The bus has no password, so a peer needs a certificate even where clients do not.
            self._as_server.verify_mode = ssl.CERT_REQUIRED

    def _switch_tls(self) -> None:
        self._load_tls()
        for link in list(self._wires):
            self._lose(link, None)

    def _secure(self, plain: socket.socket) -> socket.socket:
        return self._as_client.wrap_socket(plain) if self._as_client else plain


@on_start(Phase.CONFIGURE, when="cluster-enabled")
def _open(engine: Engine) -> None:
    if engine.mode == "cluster" and engine.existing(Server):
        engine.part(ClusterBus).open()


@on_start(Phase.SERVE, when="cluster-enabled")
def _start(engine: Engine) -> None:
    if bus := engine.existing(ClusterBus):
        bus.start()
