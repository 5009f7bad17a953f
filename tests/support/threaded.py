"""A server with no process of its own."""

import asyncio
import contextlib
import threading

from russet.assembly.standard import standard_catalog
from russet.kernel.engine import Engine
from russet.server.server import Server
from tests.support.wire import SocketClient


class ThreadedServer:
    """A server on a thread of this process, so that a test can reach into its engine."""

    def __init__(self, settings):
        texts = {name.replace("_", "-"): str(value) for name, value in settings.items()}
        self.engine = Engine(
            standard_catalog().parse({"port": "0", "bind": "127.0.0.1", **texts}),
            standard_catalog(),
        )
        self.engine.has_host = True
        self.server = self.engine.part(Server)
        self.failures = []
        self._clients = contextlib.ExitStack()
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda _, context: self.failures.append(context))
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def start(self):
        self.on_loop(lambda: self.server.start(self._loop))
        self.port = self.server.listen_tcp(0)

    def on_loop(self, function):
        async def call():
            return function()

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(60)

    def client(self):
        return self._clients.enter_context(SocketClient(self.port))

    def close(self):
        if not self._loop.is_closed():
            self._clients.close()
            self.on_loop(self.engine.close)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(60)
            self._loop.close()
        assert not self.failures
