"""Answering HTTP on `metrics-port`: one request a connection."""

import socket
from functools import partial
from http import HTTPStatus

import h11
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from russet.kernel.engine import Engine
from russet.server.event_loop import Handle, Loop
from russet.server.metrics import Metrics

_MOST_AT_ONCE = 32
_LONGEST_REQUEST = 16 << 10
_SECONDS = 10
_SECONDS_BETWEEN_SENDS = 0.01


class Scrapes:
    def __init__(self, engine: Engine, loop: Loop) -> None:
        self._engine, self._loop = engine, loop
        self._deadlines: dict[socket.socket, Handle] = {}

    def adopt(self, client: socket.socket) -> None:
        """Answer on a copy of the socket. Any thread may call this."""
        if len(self._deadlines) < _MOST_AT_ONCE:
            self._loop.call_soon_threadsafe(partial(self._start, client.dup()))

    def close(self) -> None:
        for client in list(self._deadlines):
            self._end(client)

    def _start(self, client: socket.socket) -> None:
        http = h11.Connection(h11.SERVER, _LONGEST_REQUEST)
        self._deadlines[client] = self._loop.call_later(_SECONDS, partial(self._end, client))
        self._loop.add_reader(client.fileno(), partial(self._read, client, http))

    def _read(self, client: socket.socket, http: h11.Connection) -> None:
        try:
            http.receive_data(client.recv(_LONGEST_REQUEST))
            request = http.next_event()
        except BlockingIOError:
            return
        except (OSError, h11.ProtocolError):
            request = h11.ConnectionClosed()
        if isinstance(request, h11.Request):
            self._loop.remove_reader(client.fileno())
            self._send(client, self._response(http, request))
        elif request is not h11.NEED_DATA:
            self._end(client)

    def _send(self, client: socket.socket, unsent: bytes) -> None:
        try:
            unsent = unsent[client.send(unsent) :]
        except BlockingIOError:
            pass
        except OSError:
            unsent = b""
        if unsent:
            self._loop.call_later(_SECONDS_BETWEEN_SENDS, partial(self._send, client, unsent))
        else:
            self._end(client)

    def _end(self, client: socket.socket) -> None:
        if deadline := self._deadlines.pop(client, None):
            deadline.cancel()
            self._loop.remove_reader(client.fileno())
            client.close()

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
