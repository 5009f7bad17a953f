"""Answering HTTP on `metrics-port`: one request a connection."""

import asyncio
import contextlib
import socket
from http import HTTPStatus

import h11
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from russet.kernel.engine import Engine
from russet.server.metrics import Metrics

_MOST_AT_ONCE = 32
_LONGEST_REQUEST = 16 << 10
_SECONDS_A_SCRAPE = 10


class Scrapes:
    def __init__(self, engine: Engine, loop: asyncio.AbstractEventLoop) -> None:
        self._engine, self._loop = engine, loop
        self._tasks: set[asyncio.Task[None]] = set()

    def adopt(self, client: socket.socket) -> None:
        """Answer on a copy of the socket. Any thread may call this."""
        if len(self._tasks) < _MOST_AT_ONCE:
            self._loop.call_soon_threadsafe(self._start, client.dup())

    def _start(self, client: socket.socket) -> None:
        task = self._loop.create_task(self._exchange(client))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _exchange(self, client: socket.socket) -> None:
        http = h11.Connection(h11.SERVER, _LONGEST_REQUEST)
        with client, contextlib.suppress(OSError, h11.ProtocolError):
            async with asyncio.timeout(_SECONDS_A_SCRAPE):
                while (request := http.next_event()) is h11.NEED_DATA:
                    http.receive_data(await self._loop.sock_recv(client, _LONGEST_REQUEST))
                if isinstance(request, h11.Request):
                    await self._loop.sock_sendall(client, self._response(http, request))

    def _response(self, http: h11.Connection, request: h11.Request) -> bytes:
        status, body = self._answer(request)
        headers = [
            ("Content-Type", CONTENT_TYPE_PLAIN_0_0_4),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
        ]
        head = http.send(h11.Response(status_code=status, headers=headers, reason=status.phrase))
        return head if request.method == b"HEAD" else head + body

    def _answer(self, request: h11.Request) -> tuple[HTTPStatus, bytes]:
        if request.target.partition(b"?")[0] != b"/metrics":
            return HTTPStatus.NOT_FOUND, b"The metrics are at /metrics.\n"
        if request.method not in (b"GET", b"HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, b"Use GET.\n"
        with self._engine.lock:
            metrics = Metrics(self._engine)
        return HTTPStatus.OK, metrics.exposition()
