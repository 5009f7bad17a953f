"""The sockets by which a node imports slots."""

import asyncio
from typing import cast

from russet.cluster.member import Member
from russet.cluster.protocol.actions import Close, Connect, Throttle, Write
from russet.cluster.protocol.migration_task import Channel
from russet.cluster.protocol.slot_import import Import
from russet.declare.contributions import Phase, on_start
from russet.declare.settings import ConfigError
from russet.features.network.settings import BIND_SOURCE_ADDRESS, show_address
from russet.kernel.engine import Engine, Part
from russet.replication.settings import TLS_REPLICATION
from russet.replication.tls import client_context


class _Socket(asyncio.Protocol):
    def __init__(self, owner: "ImportSockets", attempt: Import, channel: Channel) -> None:
        self.transport: asyncio.Transport | None = None
        self.opening: asyncio.Task[None] | None = None
        self.addresses = "", ""
        self._owner = owner
        self._attempt = attempt
        self._channel = channel

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        far, near = (transport.get_extra_info(end) for end in ("peername", "sockname"))
        self.addresses = show_address(far) if far else "", show_address(near)
        with self._owner.member.stepping():
            self._attempt.connected(self._channel)

    def data_received(self, data: bytes) -> None:
        with self._owner.member.stepping():
            self._attempt.receive(self._channel, data)
        self._owner.run_soon()

    def connection_lost(self, error: Exception | None) -> None:
        self.fail(f"Read error: {error}" if error else "Connection is closed")

    def fail(self, cause: str) -> None:
        if self._channel.is_open:
            with self._owner.member.stepping():
                self._attempt.lose(self._channel, cause)

    def close(self) -> None:
        self._channel.is_open = False
        if self.transport:
            self.transport.close()
        elif self.opening:
            self.opening.cancel()


class ImportSockets(Part):
    """Any thread that holds the engine may ask for an action, so each is handed to the loop."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.member = engine.part(Member)
        self.member.importer.sockets = self
        self._loop = asyncio.get_running_loop()
        self._sockets: dict[Channel, _Socket] = {}
        self._is_running = False

    def perform(self, action: Connect | Write | Throttle | Close) -> None:
        self._loop.call_soon_threadsafe(self._perform, action)

    def addresses(self, channel: Channel) -> tuple[str, str]:
        return self._sockets[channel].addresses

    def run_soon(self) -> None:
        if not self._is_running:
            self._is_running = True
            self._loop.call_soon(self._run)

    def close(self) -> None:
        while self._sockets:
            self._sockets.popitem()[1].close()

    def _run(self) -> None:
        self._is_running = False
        with self.engine.working():
            if self.member.importer.run_piece():
                self.run_soon()

    def _perform(self, action: Connect | Write | Throttle | Close) -> None:
        channel, attempt = action.channel, self.member.importer.current
        if isinstance(action, Connect):
            if attempt and channel.is_open:
                end = self._sockets[channel] = _Socket(self, attempt, channel)
                end.opening = self._loop.create_task(self._connect(end, action))
        elif channel not in self._sockets:
            return
        elif isinstance(action, Close):
            self._sockets.pop(channel).close()
        elif (transport := self._sockets[channel].transport) and not transport.is_closing():
            if isinstance(action, Write):
                transport.write(action.data)
            else:
                (transport.pause_reading if action.is_throttled else transport.resume_reading)()

    async def _connect(self, end: _Socket, action: Connect) -> None:
        values = self.engine.settings
        source = values[BIND_SOURCE_ADDRESS]
        try:
            await self._loop.create_connection(
                lambda: end,
                *self.member.data.address_of(action.source),
                ssl=client_context(values) if values[TLS_REPLICATION] else None,
                local_addr=(source, 0) if source else None,
            )
        except (OSError, ConfigError, UnicodeError) as error:
            end.fail(f"Failed to connect to source node: {error}")


@on_start(Phase.SERVE, when="cluster-enabled")
def _start(engine: Engine) -> None:
    if engine.mode == "cluster":
        engine.part(ImportSockets)
