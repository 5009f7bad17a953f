"""Serving an engine on an asyncio loop."""

import asyncio
import socket

import russet.commands
import russet.persistence  # noqa: F401  (both declare commands and settings)
from russet._core import Poller
from russet.engine.engine import Engine
from russet.engine.network_settings import BIND, PORT
from russet.engine.part import Part


class Server(Part):
    """Accepts connections and drives the engine. Its methods run on the loop's thread."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.loop = asyncio.get_running_loop()
        self.poller = Poller(engine)
        self._listeners: list[socket.socket] = []
        self._timer: asyncio.TimerHandle | None = None
        self._ticker: asyncio.TimerHandle | None = None

    def start(self) -> None:
        settings = self.engine.settings
        for host in settings[BIND][:1]:
            listener = socket.create_server((host, settings[PORT]), backlog=511)
            listener.setblocking(False)
            self._listeners.append(listener)
            self.loop.add_reader(listener, self._accept, listener)
        self.loop.add_reader(self.poller.fileno(), self.poller.turn)
        self.engine.timers.on_sooner = lambda: self.loop.call_soon_threadsafe(self._run_timers)
        self._tick()

    def close(self) -> None:
        for handle in filter(None, (self._timer, self._ticker)):
            handle.cancel()
        for listener in self._listeners:
            self.loop.remove_reader(listener)
            listener.close()
        self.loop.remove_reader(self.poller.fileno())
        self.poller.close()

    def _accept(self, listener: socket.socket) -> None:
        try:
            client, address = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        local = client.getsockname()
        connection = self.engine.connect(f"{address[0]}:{address[1]}", f"{local[0]}:{local[1]}")
        self.poller.adopt(connection, client, None)

    def _tick(self) -> None:
        self._ticker = self.loop.call_later(self.engine.tick_seconds, self._tick)
        self.engine.tick()

    def _run_timers(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.engine.run_timers()
        if (seconds := self.engine.timers.seconds_to_next()) is not None:
            self._timer = self.loop.call_later(max(seconds, 0.001), self._run_timers)
