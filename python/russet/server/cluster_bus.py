"""The sockets of the cluster bus, and the timer of its state machine."""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import Coroutine
from typing import cast

from russet.cluster import settings
from russet.cluster.member import Member
from russet.cluster.protocol.actions import Dial, HangUp, Send
from russet.cluster.protocol.machine import TICK, Machine
from russet.cluster.protocol.node import BusLink
from russet.cluster.protocol.packets import Framer, MalformedPacketError
from russet.declare.contributions import Phase, on_start
from russet.features.network import settings as network
from russet.features.network.settings import TLS_CONTEXT_SETTINGS
from russet.kernel.engine import Engine, Part
from russet.persistence.migration import Migrations
from russet.replication.tls import client_context
from russet.server import tls
from russet.server.listeners import Listener, open_tcp, tune_tcp

log = logging.getLogger("russet")

_PAUSE_AFTER_A_FAILED_ACCEPT = 0.5
_CLIENT_TLS_SETTINGS = (network.TLS_CLIENT_CERT_FILE, network.TLS_CLIENT_KEY_FILE)


class _Wire(asyncio.Protocol):
    """The connection of one link."""

    def __init__(self, bus: "ClusterBus", link: BusLink) -> None:
        self._bus = bus
        self._link = link
        self._framer = Framer()
        self._transport: asyncio.Transport | None = None
        self._queued = bytearray()
        """What was sent before the connection was made."""
        self.opening: asyncio.Task[object] | None = None

    @property
    def unsent(self) -> int:
        return self._transport.get_write_buffer_size() if self._transport else len(self._queued)

    def send(self, frame: bytes) -> None:
        if self._transport is None:
            self._queued += frame
        elif not self._transport.is_closing():
            self._transport.write(frame)

    def abort(self) -> None:
        if self._transport:
            self._transport.abort()
        elif self.opening:
            self.opening.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if not self._link.is_open:
            self._transport.abort()
        self.send(bytes(self._queued))
        self._queued.clear()

    def data_received(self, data: bytes) -> None:
        with self._bus.stepping() as machine:
            try:
                for frame in self._framer.feed(data):
                    machine.receive(self._link, frame)
            except MalformedPacketError as error:
                machine.reject(self._link, error)

    def connection_lost(self, error: Exception | None) -> None:
        self._bus.lose(self._link)


class ClusterBus(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._member = engine.part(Member)
        self._loop = asyncio.get_running_loop()
        self._wires: dict[BusLink, _Wire] = {}
        self._listeners: list[Listener] = []
        self._as_server: ssl.SSLContext | None = None
        self._as_client: ssl.SSLContext | None = None
        self._ticker = self._loop.call_soon(self._tick)

    def start(self) -> None:
        engine = self.engine
        self._member.transport = self
        self._load_tls()
        self._listen()
        engine.settings.watch(self._load_tls, *TLS_CONTEXT_SETTINGS, *_CLIENT_TLS_SETTINGS)
        engine.settings.watch(self._switch_tls, settings.TLS)
        engine.settings.watch(self._listen, network.BIND)
        engine.part(Migrations).secure = self._secure

    def close(self) -> None:
        self._ticker.cancel()
        self._stop_listening()
        while self._wires:
            self._wires.popitem()[1].abort()

    def stepping(self) -> contextlib.AbstractContextManager[Machine]:
        return self.engine.working_within(self._member.acting())

    def perform(self, action: Dial | Send | HangUp) -> None:
        link = action.link
        if isinstance(action, Dial):
            self._dial(link, action.port)
        elif (wire := self._wires.get(link)) is None:
            return
        elif isinstance(action, HangUp):
            self._wires.pop(link).abort()
        else:
            wire.send(action.frame)
            if 0 < self.engine.settings[settings.SEND_BUFFER_LIMIT] < wire.unsent:
                log.warning("Closing the cluster link with %s: its buffer is full", link.node)
                self._member.overflowed_links += 1
                self._member.machine.lose(link)
                self._wires.pop(link).abort()

    def unsent(self, link: BusLink) -> int:
        return self._wires[link].unsent if link in self._wires else 0

    def lose(self, link: BusLink) -> None:
        if self._wires.pop(link, None):
            with self.stepping() as machine:
                machine.lose(link)

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(TICK / 1000, self._tick)
        with self.stepping() as machine:
            machine.tick()

    # Opening connections.

    def _open(self, link: BusLink, wire: _Wire, connecting: Coroutine[None, None, object]) -> None:
        def finish(task: asyncio.Task[object]) -> None:
            if not task.cancelled() and (error := task.exception()):
                log.debug("No cluster link with %s: %r", link.node or link.remote_ip, error)
                self.lose(link)

        self._wires[link] = wire
        wire.opening = self._loop.create_task(connecting)
        wire.opening.add_done_callback(finish)

    def _dial(self, link: BusLink, port: int) -> None:
        wire, source = _Wire(self, link), self.engine.settings[network.BIND_SOURCE_ADDRESS]
        connecting = self._loop.create_connection(
            lambda: wire,
            link.remote_ip,
            port,
            ssl=self._as_client,
            local_addr=(source, 0) if source else None,
        )
        self._open(link, wire, connecting)

    def _accept(self, listener: Listener) -> None:
        try:
            accepted, (remote_ip, *_) = listener.socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            # Out of descriptors, most likely. The listener stays readable, so the loop would spin.
            log.warning("Cannot accept a cluster link: %s", error.strerror)
            self._loop.remove_reader(listener.socket)
            self._loop.call_later(_PAUSE_AFTER_A_FAILED_ACCEPT, self._watch, listener)
            return
        tune_tcp(accepted, self.engine.settings[network.TCP_KEEPALIVE])
        with self.stepping() as machine:
            link = machine.accept(remote_ip, accepted.getsockname()[0])
        wire = _Wire(self, link)
        adopting = self._loop.connect_accepted_socket(lambda: wire, accepted, ssl=self._as_server)
        self._open(link, wire, adopting)

    def _watch(self, listener: Listener) -> None:
        if listener in self._listeners:
            self._loop.add_reader(listener.socket, self._accept, listener)

    def _listen(self) -> None:
        values = self.engine.settings
        self._stop_listening()
        hosts, backlog = values[network.BIND], values[network.TCP_BACKLOG]
        self._listeners = open_tcp(hosts, self._member.bus_port, backlog, values[settings.TLS])
        for listener in self._listeners:
            self._watch(listener)

    def _stop_listening(self) -> None:
        while self._listeners:
            listener = self._listeners.pop()
            self._loop.remove_reader(listener.socket)
            listener.close()

    # TLS.

    def _load_tls(self) -> None:
        self._as_server = self._as_client = None
        if (values := self.engine.settings)[settings.TLS]:
            self._as_server, self._as_client = tls.server_context(values), client_context(values)
            # The bus has no password, so a peer needs a certificate even where clients do not.
            self._as_server.verify_mode = ssl.CERT_REQUIRED

    def _switch_tls(self) -> None:
        self._load_tls()
        for link, wire in list(self._wires.items()):
            wire.abort()
            self.lose(link)

    def _secure(self, plain: socket.socket) -> socket.socket:
        return self._as_client.wrap_socket(plain) if self._as_client else plain


@on_start(Phase.SERVE, when="cluster-enabled")
def _start(engine: Engine) -> None:
    if engine.mode == "cluster":
        engine.part(ClusterBus).start()
