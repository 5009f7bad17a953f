"""A link to the process that owns a store."""

import asyncio
import contextlib
import os
import select
import socket

from russet.store.local_link import resolve
from russet.store.weak_group import WeakGroup

_READ_SIZE = 1 << 16
_OPEN: WeakGroup["SocketLink"] = WeakGroup()


class SocketLink:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        _OPEN.add(self)
        try:
            self._socket.connect(path)
        except OSError:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self._unsent = bytearray()

    def send(self, requests: bytes) -> None:
        self._unsent += requests
        self._flush()

    def receive(self) -> bytes:
        if self._socket.fileno() < 0:
            raise ConnectionAbortedError("the connection is closed")
        if self._unsent:
            self._flush()
        try:
            replies = self._socket.recv(_READ_SIZE)
        except BlockingIOError:
            return b""
        if not replies:
            raise ConnectionResetError("the store closed the connection")
        return replies

    def wait(self, seconds: float | None) -> None:
        self._poll(select.POLLIN | (select.POLLOUT if self._unsent else 0), seconds)

    def has_news(self) -> bool:
        return bool(self._poll(select.POLLIN, 0))

    def has_hung_up(self) -> bool:
        """Whether the other end has gone, even if some of what it sent is still unread."""
        return bool(self._poll(select.POLLIN, 0) & select.POLLHUP)

    async def ready(self) -> None:
        try:
            # The loop watches a duplicate, which nobody else can close under it.
            descriptor = os.dup(self._socket.fileno())
        except OSError:
            if self._socket.fileno() < 0:
                return
            raise
        loop = asyncio.get_running_loop()
        stirred = loop.create_future()
        loop.add_reader(descriptor, resolve, stirred)
        if self._unsent:
            loop.add_writer(descriptor, resolve, stirred)
        try:
            await stirred
        finally:
            loop.remove_reader(descriptor)
            loop.remove_writer(descriptor)
            os.close(descriptor)

    def stop_sending(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _poll(self, events: int, seconds: float | None) -> int:
        if (descriptor := self._socket.fileno()) < 0:
            return select.POLLHUP
        poll = select.poll()
        poll.register(descriptor, events)
        found = poll.poll(None if seconds is None else seconds * 1000)
        return found[0][1] if found else 0

    def _flush(self) -> None:
        try:
            del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:  # Replies may still wait to be read, and their receipts are gone.
            self._unsent.clear()


def drop_inherited_sockets() -> None:
    """For a forked child, whose copies would hide the parent's death from the owner."""
    for link in _OPEN:
        link._socket.close()
