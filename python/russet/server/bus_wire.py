"""The connection of one link of the cluster bus. It never blocks, and needs no event loop."""

import selectors
import socket
import ssl
from collections.abc import Iterator

from russet.cluster.protocol.node import BusLink
from russet.cluster.protocol.packets import Framer

_PIECE = 256 << 10
"""More than a TLS record, so that a read leaves nothing where the selector cannot see it."""


class Wire:
    """`receive` and `flush` raise `OSError` once the connection has ended."""

    def __init__(self, link: BusLink, selector: selectors.BaseSelector) -> None:
        self.link = link
        self.unsent = bytearray()
        self._selector = selector
        self._framer = Framer()
        self._socket: socket.socket | None = None
        self._watches_writes = False

    def attach(self, connected: socket.socket, tls: ssl.SSLContext | None) -> None:
        """What was sent before has waited. The first reads and writes make the TLS handshake."""
        connected.setblocking(False)
        if tls:
            connected = tls.wrap_socket(
                connected, server_side=self.link.is_inbound, do_handshake_on_connect=False
            )
        self._socket = connected
        self._selector.register(connected, selectors.EVENT_READ, self)
        self._watch_writes(True)

    def receive(self) -> Iterator[bytes]:
        """The packets that one read completes."""
        try:
            data = self._socket.recv(_PIECE) if self._socket else None
        except (BlockingIOError, ssl.SSLWantReadError):
            return
        except ssl.SSLWantWriteError:
            self._watch_writes(True)
            return
        if data == b"":
            raise ConnectionResetError("the other end has closed it")
        yield from self._framer.feed(data or b"")

    def flush(self) -> None:
        if self._socket is None:
            return
        try:
            while self.unsent:
                del self.unsent[: self._socket.send(self.unsent[:_PIECE])]
        except (BlockingIOError, ssl.SSLWantWriteError):
            self._watch_writes(True)
            return
        except ssl.SSLWantReadError:
            pass
        self._watch_writes(False)

    def close(self) -> None:
        connected, self._socket = self._socket, None
        if connected:
            self._selector.unregister(connected)
            connected.close()

    def _watch_writes(self, watches: bool) -> None:
        if self._socket and watches != self._watches_writes:
            self._watches_writes = watches
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if watches else 0)
            self._selector.modify(self._socket, events, self)
