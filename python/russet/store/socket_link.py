"""A link to the process that owns a store."""

import asyncio
import contextlib
import os
import select
import socket
import weakref

from russet.store.local_link import resolve

_READ_SIZE = 1 << 16
_OPEN: "weakref.WeakSet[SocketLink]" = weakref.WeakSet()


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
        poll = select.poll()
        poll.register(self._descriptor(), select.POLLIN | (select.POLLOUT if self._unsent else 0))
        poll.poll(None if seconds is None else seconds * 1000)

    async def ready(self) -> None:
        # The loop watches a duplicate, which nobody else can close under it.
        loop, descriptor = asyncio.get_running_loop(), os.dup(self._descriptor())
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

    def _descriptor(self) -> int:
        if (descriptor := self._socket.fileno()) < 0:
            raise ConnectionAbortedError("the connection is closed")
        return descriptor

    def _flush(self) -> None:
        with contextlib.suppress(BlockingIOError):
            del self._unsent[: self._socket.send(self._unsent)]


def drop_inherited_sockets() -> None:
    """For a forked child, whose copies would hide the parent's death from the owner."""
    for link in list(_OPEN):
        link._socket.close()
