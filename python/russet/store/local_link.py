"""A link to an engine in this process."""

import asyncio
import contextlib
import math
import time
from typing import TYPE_CHECKING

from russet._core import monotonic, uninterrupted
from russet.store.bell import Bell

if TYPE_CHECKING:
    from russet.store.host import Host

_LOOK_AGAIN_SECONDS = 0.01
"""Several threads may wait on one link for a log that is behind, so they poll."""


class LocalLink:
    """Requests run on the sender's thread."""

    def __init__(self, host: "Host") -> None:
        self._host = host
        self._engine = host.engine
        self._stirred = Bell()
        self._waiter: asyncio.Future[None] | None = None
        self.connection = host.connect()
        self.connection.notify_transport = self._stir

    def send(self, requests: bytes) -> None:
        if self.connection.closing:
            raise ConnectionResetError("the store closed the connection")
        self.connection.feed(requests)

    def receive(self) -> bytes:
        connection = self.connection
        self._host.check_is_ours()
        self._stirred.forget()
        if connection.input_size and not connection.suspended:
            connection.feed(b"")
        with self._engine.lock:
            output = b"" if self._awaits_disk() else connection.take_output()
        if connection.closing and not output:
            raise self._host.explain_loss()
        return output

    def wait(self, seconds: float | None) -> None:
        if self._awaits_disk():
            self._wait_for_disk(self.connection.effect_offset, seconds)
        elif not self.connection.output_size:  # A sync since `receive` has stirred nobody yet.
            self._stirred.wait(seconds)

    async def ready(self) -> None:
        if self._awaits_disk():
            await asyncio.to_thread(self._wait_for_disk, self.connection.effect_offset, None)
            return
        self._waiter = asyncio.get_running_loop().create_future()
        try:
            if not (self._stirred.has_rung or self.connection.output_size):
                await self._waiter
        finally:
            self._waiter = None

    def confirm(self, offset: int, seconds: float | None) -> None:
        """Wait until a write is as safe as `appendfsync` promises, or raise `OSError`."""
        deadline = monotonic() + (math.inf if seconds is None else seconds)
        while self._wait_for_disk(offset, deadline - monotonic()):
            if self.connection.closing:
                raise self._host.explain_loss()
            if monotonic() > deadline:
                raise TimeoutError("Timeout waiting for the store's log")

    def stop_sending(self) -> None:
        self.connection.closing = True
        uninterrupted(self._host.dismiss, self.connection)

    close = stop_sending

    def _awaits_disk(self) -> bool:
        return self._engine.holds_reply(self.connection.effect_offset)

    def _wait_for_disk(self, offset: int, seconds: float | None) -> bool:
        """Wait a little, and say whether the reply is still held."""
        if writer := self._host.log_writer:
            writer.sync_for_reply(offset)
            if writer.failure:  # This caller may be what keeps the store's thread from its work.
                self._host.retry_log()
        if self._engine.holds_reply(offset):
            time.sleep(min(max(math.inf if seconds is None else seconds, 0), _LOOK_AGAIN_SECONDS))
        return self._engine.holds_reply(offset)

    def _stir(self) -> None:
        self._stirred.ring()
        if waiter := self._waiter:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                waiter.get_loop().call_soon_threadsafe(resolve, waiter)


def resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
