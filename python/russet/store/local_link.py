"""A link to an engine in this process."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from russet._core import uninterrupted
from russet.store.bell import Bell

if TYPE_CHECKING:
    from russet.store.host import Host


class LocalLink:
    """Requests run on the sender's thread."""

    def __init__(self, host: "Host") -> None:
        self._host = host
        self._engine = host.engine
        self._stirred = Bell()
        self._waiter: asyncio.Future[None] | None = None
        self.connection = uninterrupted(host.connect)
        self.connection.notify_transport = self._stir

    def send(self, requests: bytes) -> None:
        if self.connection.closing:
            raise ConnectionResetError("the store closed the connection")
        uninterrupted(self.connection.feed, requests)

    def receive(self) -> bytes:
        connection = self.connection
        self._host.check_is_ours()
        self._stirred.forget()
        if connection.input_size and not connection.suspended:
            uninterrupted(connection.feed, b"")
        with self._engine.lock:
            if self._awaits_disk():
                return b""
            output = connection.take_output()
        if connection.closing and not output:
            raise ConnectionResetError("the store closed the connection")
        return output

    def wait(self, seconds: float | None) -> None:
        if self._awaits_disk():
            self.confirm()
        else:
            self._stirred.wait(seconds)

    async def ready(self) -> None:
        if self._awaits_disk():
            return await asyncio.to_thread(self.confirm)
        self._waiter = asyncio.get_running_loop().create_future()
        try:
            if not self._stirred.has_rung:
                await self._waiter
        finally:
            self._waiter = None

    def confirm(self) -> None:
        """Wait until this link's latest write is as safe as `appendfsync` promises."""
        self._host.wait_for_disk(self.connection.effect_offset)

    def stop_sending(self) -> None:
        self.connection.closing = True
        uninterrupted(self._host.dismiss, self.connection)

    close = stop_sending

    def _awaits_disk(self) -> bool:
        return self.connection.effect_offset > self._engine.acknowledged_offset

    def _stir(self) -> None:
        self._stirred.ring()
        if waiter := self._waiter:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                waiter.get_loop().call_soon_threadsafe(resolve, waiter)


def resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
