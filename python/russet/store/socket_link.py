"""A link to the process that owns a store."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from russet._core import GuestSocket
from russet.kernel.standard_streams import occupy_standard_streams
from russet.kernel.unpatched import select, socket
from russet.store.inheritance import NO_FORK, close_in_children
from russet.store.link import resolve
from russet.store.waiting import poll_descriptor, wait_for_descriptor

_SEND_SIZE = 128 << 10


class SocketLink:
    def __init__(self, connected: socket.socket) -> None:
        """The caller has held `NO_FORK` since it made the socket."""
        connected.setblocking(False)
        self.wire = GuestSocket(connected)
        self._unsent = bytearray()
        close_in_children(self)

    @classmethod
    def to(cls, path: Path) -> Self:
        """It raises `BlockingIOError` while the owner has too many clients to accept."""
        with NO_FORK:
            occupy_standard_streams()
            with socket.socket(socket.AF_UNIX) as fresh:
                fresh.setblocking(False)
                fresh.connect(str(path))
                return cls(fresh)

    def send(self, requests: bytes) -> None:
        self._unsent += requests
        self._flush()

    def receive(self) -> bytes:
        if self._unsent:
            self._flush()
        return self.wire.receive()

    def wait(self, seconds: float | None) -> None:
        with self._unless_closed():
            if (descriptor := self.wire.fileno()) >= 0:
                wait_for_descriptor(descriptor, seconds, writes=bool(self._unsent))

    def has_hung_up(self) -> bool:
        """Whether the other end has gone, even if some of what it sent is still unread."""
        descriptor = self.wire.fileno()
        return descriptor < 0 or bool(poll_descriptor(descriptor, 0) & select.POLLHUP)

    async def ready(self) -> None:
        with self._unless_closed():
            # The loop watches a duplicate, which nobody else can close under it.
            descriptor = os.dup(self.wire.fileno())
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
        self.wire.stop_sending()

    def close(self) -> None:
        self.wire.close()

    def disown(self) -> None:
        self.wire.disown()

    @contextlib.contextmanager
    def _unless_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            if self.wire.fileno() >= 0:
                raise

    def _flush(self) -> None:
        try:
            while self._unsent and (sent := self.wire.send(bytes(self._unsent[:_SEND_SIZE]))):
                del self._unsent[:sent]
        except ConnectionError:  # Replies may still wait to be read, and their receipts are gone.
            self._unsent.clear()
