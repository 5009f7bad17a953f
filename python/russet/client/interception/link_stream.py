"""As much of asyncio's reader, writer and transport as the client libraries use, over a link."""

import asyncio
import os
from collections.abc import Iterable
from typing import Any, Self

from russet.store.link import Link


class LinkStream:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._process = os.getpid()
        self._arrived = bytearray()
        self._has_ended = False

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    # The reader. A read that is cancelled takes nothing.

    @property
    def _buffer(self) -> bytearray:
        """redis-py looks into this attribute of a `StreamReader`."""
        self._receive()
        return self._arrived

    def at_eof(self) -> bool:
        return not self._buffer and self._has_ended

    def exception(self) -> None:
        """A link that fails counts as one that has ended."""

    async def read(self, most: int) -> bytes:
        if not self._arrived:
            await self._wait_for_more()
        return self._take(most)

    async def readline(self) -> bytes:
        while (end := self._arrived.find(b"\n")) < 0:
            if not await self._wait_for_more():
                return self._take(len(self._arrived))
        return self._take(end + 1)

    async def readexactly(self, size: int) -> bytes:
        while len(self._arrived) < size:
            if not await self._wait_for_more():
                raise asyncio.IncompleteReadError(self._take(size), size)
        return self._take(size)

    def _take(self, most: int) -> bytes:
        taken = bytes(self._arrived[:most])
        del self._arrived[:most]
        return taken

    def _receive(self) -> bool:
        try:
            received = b"" if self._has_ended else self._link.receive()
        except OSError:
            self._has_ended, received = True, b""
        self._arrived += received
        return bool(received)

    async def _wait_for_more(self) -> bool:
        while not self._receive():
            if self._has_ended:
                return False
            await self._link.ready()
        return True

    # The writer and its transport.

    @property
    def transport(self) -> Self:
        return self

    def writelines(self, pieces: Iterable[bytes]) -> None:
        self._link.send(b"".join(pieces))

    async def drain(self) -> None:
        """A reply is there at once, so a loop of calls would never give way to other tasks."""
        await asyncio.sleep(0)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return ("127.0.0.1", 0) if name in ("peername", "sockname") else default

    def is_closing(self) -> bool:
        return self._has_ended

    def close(self) -> None:
        self._has_ended = True
        self._link.close()

    async def wait_closed(self) -> None:
        """Closing takes no time."""
