"""A blocking connection to a master."""

import math
from contextlib import suppress
from typing import Self

from russet._core import encode_request, monotonic
from russet.engine.network_settings import BIND_SOURCE_ADDRESS
from russet.engine.replies import raw, text
from russet.engine.settings import Settings
from russet.engine.unpatched import socket
from russet.replication.settings import MASTERAUTH, MASTERUSER, TIMEOUT, TLS_REPLICATION, Address
from russet.replication.tls import client_context

_POLL_SECONDS = 0.1
_READ_SIZE = 256 << 10
_LONGEST_LINE = 4096
_LONGEST_CONNECT = 10


class RefusedError(ConnectionError):
    """The master answered a request with an error."""


class Channel:
    """It gives up after `repl-timeout` of silence, or after `patience` if that is less."""

    def __init__(self, address: Address, settings: Settings, patience: float = math.inf) -> None:
        self._patience = patience
        self.heard_at = monotonic()
        self._settings = settings
        self._buffer = memoryview(bytearray(_READ_SIZE))
        self._unread = b""
        context = client_context(settings) if settings[TLS_REPLICATION] else None
        source = (settings[BIND_SOURCE_ADDRESS], 0) if settings[BIND_SOURCE_ADDRESS] else None
        seconds = min(patience, settings[TIMEOUT], _LONGEST_CONNECT)
        self.socket = socket.create_connection(address, seconds, source)
        if context:
            self.socket = context.wrap_socket(self.socket, server_hostname=address.host)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(_POLL_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.socket.close()

    def interrupt(self) -> None:
        """From another thread, make its reads and writes fail."""
        with suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)  # Not TLS's, which is not safe.

    def send(self, *words: object) -> None:
        self.socket.sendall(encode_request([raw(str(word)) for word in words]))

    def show_life(self) -> None:
        self.socket.sendall(b"\n")
        self.heard_at = monotonic()  # It is this end that keeps the other waiting.

    def ask(self, *words: object) -> str:
        """Make a request, and give the first line of its reply."""
        self.send(*words)
        line = self.read_line()
        if line.startswith("-"):
            raise RefusedError(f"the master answered {words[0]} with: {line[1:]}")
        return line

    def sign_in(self) -> None:
        user, password = self._settings[MASTERUSER], self._settings[MASTERAUTH]
        if password:
            self.ask("AUTH", *([user] if user else []), password)

    def read_line(self) -> str:
        """The next that is not blank: a master sends blank ones while it is busy."""
        data = b""
        while b"\n" not in data:
            if len(data) > _LONGEST_LINE:
                raise ConnectionError("the peer does not speak the Redis protocol")
            data = (data + self.read()).lstrip(b"\r\n")
        line, _, self._unread = data.partition(b"\n")
        return text(line.rstrip(b"\r")[:_LONGEST_LINE])

    def read(self) -> bytes:
        """At least one byte."""
        while not (data := self.poll()):
            pass
        return data

    def poll(self) -> bytes:
        """What arrives within a moment, if anything."""
        if self._unread:
            data, self._unread = self._unread, b""
            return data
        try:
            count = self.socket.recv_into(self._buffer)
        except TimeoutError as error:
            if error.errno:  # The kernel's verdict on the connection, not the end of the moment.
                raise
            if monotonic() - self.heard_at > min(self._patience, self._settings[TIMEOUT]):
                raise TimeoutError("the master has been silent for too long") from None
            return b""
        if not count:
            raise ConnectionResetError("the connection has closed")
        self.heard_at = monotonic()
        return bytes(self._buffer[:count])

    def put_back(self, data: bytes) -> None:
        self._unread = data + self._unread
