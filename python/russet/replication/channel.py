"""A blocking connection to a master."""

import math
from contextlib import suppress
from typing import Self

from russet._core import monotonic
from russet.declare.settings import Settings
from russet.features.network.settings import BIND_SOURCE_ADDRESS
from russet.kernel.unpatched import socket
from russet.replication.dialogue import Dialogue
from russet.replication.settings import MASTERAUTH, MASTERUSER, TIMEOUT, TLS_REPLICATION, Address
from russet.replication.tls import client_context

_POLL_SECONDS = 0.1
_READ_SIZE = 256 << 10
_LONGEST_CONNECT = 10


class Channel(Dialogue):
    """It gives up after `repl-timeout` of silence, or after `patience` if that is less."""

    def __init__(self, address: Address, settings: Settings, patience: float = math.inf) -> None:
        super().__init__("the master")
        self._patience = patience
        self.heard_at = monotonic()
        self._settings = settings
        self._buffer = memoryview(bytearray(_READ_SIZE))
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

    def show_life(self) -> None:
        self.socket.sendall(b"\n")
        self.heard_at = monotonic()  # It is this end that keeps the other waiting.

    def sign_in(self) -> None:
        user, password = self._settings[MASTERUSER], self._settings[MASTERAUTH]
        if password:
            self.ask("AUTH", *([user] if user else []), password)

    def _transmit(self, data: bytes) -> None:
        self.socket.sendall(data)

    def _receive(self) -> bytes:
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
