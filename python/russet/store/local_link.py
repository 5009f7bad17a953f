"""A link to an engine in this process."""

import asyncio
import contextlib
import math
from typing import TYPE_CHECKING, Protocol

from russet._core import monotonic, uninterrupted
from russet.kernel.engine import Connection, Engine
from russet.store.link import Link, resolve
from russet.store.waiting import is_among_greenlets, pause
from russet.store.wakeup import Wakeup

if TYPE_CHECKING:
    from russet.persistence.log_writer import LogWriter

_LOOK_AGAIN_SECONDS = 0.01
"""Several threads may wait on one link for a log that is behind, so they poll."""
_SECONDS_A_SYNC = 0.0005


class LinkOwner(Protocol):
    """What a link needs of its `Owner`."""

    engine: Engine

    @property
    def log_writer(self) -> "LogWriter | None": ...
    def retry_log(self) -> None: ...
    def check_is_ours(self) -> None: ...
    def explain_loss(self) -> ConnectionResetError: ...
    def dismiss(self, connection: Connection) -> None: ...


class LocalLink:
    """Requests run on the sender's thread, until the data moves to another process."""

    def __init__(self, owner: LinkOwner) -> None:
        """The caller holds the engine."""
        self._owner = owner
        self._engine = owner.engine
        self._stirred = Wakeup()
        self._waiter: asyncio.Future[None] | None = None
        self.successor: Link | None = None
        """It takes over when the data moves, which may be whenever the engine is not held."""
        self.connection = owner.engine.connect("embedded:0", "embedded:0")
        self.connection.notify_transport = self._stir

    def move_to(self, successor: Link) -> None:
        """The successor has all that was on its way. The caller holds the engine."""
        self.successor = successor
        self.connection.take_input()
        self.connection.abort()

    def send(self, requests: bytes) -> None:
        if not self.connection.closing:
            self.connection.feed(requests)
            requests = self.connection.take_input() if self.successor else b""
        elif not self.successor:
            raise ConnectionResetError("the store closed the connection")
        if requests and self.successor:
            self.successor.send(requests)

    def receive(self) -> bytes:
        connection = self.connection
        if not self.successor:
            self._owner.check_is_ours()
            self._stirred.forget()
            if connection.input_size and not connection.suspended:
                connection.feed(b"")
            with self._engine.lock:
                output = b"" if self._awaits_disk() else connection.take_output()
            if output or not connection.closing:
                return output
        if not self.successor:
            raise self._owner.explain_loss()
        return self.successor.receive()

    def wait(self, seconds: float | None) -> None:
        if self.successor:
            self.successor.wait(seconds)
        elif self._awaits_disk():
            self._wait_for_disk(self.connection.effect_offset, seconds)
        elif not self.connection.output_size:  # A sync since `receive` has stirred nobody yet.
            self._stirred.wait(seconds)

    async def ready(self) -> None:
        if self.successor:
            await self.successor.ready()
            return
        if self._awaits_disk():
            await asyncio.to_thread(self._wait_for_disk, self.connection.effect_offset, None)
            return
        self._waiter = asyncio.get_running_loop().create_future()
        try:
            if not (self._stirred.is_pending or self.connection.output_size):
                await self._waiter
        finally:
            self._waiter = None

    def confirm(self, offset: int, seconds: float | None) -> None:
        """Wait until a write is as safe as `appendfsync` promises, or raise `OSError`."""
        deadline = monotonic() + (math.inf if seconds is None else seconds)
        while self._wait_for_disk(offset, deadline - monotonic()):
            if self.connection.closing and not self.successor:
                raise self._owner.explain_loss()
            if monotonic() > deadline:
                raise TimeoutError("Timeout waiting for the store's log")

    def stop_sending(self) -> None:
        self._dismiss()
        if self.successor:
            self.successor.stop_sending()

    def close(self) -> None:
        self._dismiss()
        if self.successor:
            self.successor.close()

    def _dismiss(self) -> None:
        self.connection.closing = True
        uninterrupted(self._owner.dismiss, self.connection)

    def _awaits_disk(self) -> bool:
        return self._engine.holds_reply(self.connection.effect_offset)

    def _wait_for_disk(self, offset: int, seconds: float | None) -> bool:
        """Wait a little, and say whether the reply is still held."""
        nap = _LOOK_AGAIN_SECONDS
        if writer := self._owner.log_writer:
            if is_among_greenlets() and not writer.failure:
                nap = _SECONDS_A_SYNC  # The writer's thread makes it, and the other greenlets run.
            else:
                writer.sync_for_reply(offset)
            if writer.failure:  # This caller may be what keeps the store's thread from its work.
                self._owner.retry_log()
        if self._engine.holds_reply(offset):
            pause(min(max(math.inf if seconds is None else seconds, 0), nap))
        return self._engine.holds_reply(offset)

    def _stir(self) -> None:
        self._stirred.notify()
        if waiter := self._waiter:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                waiter.get_loop().call_soon_threadsafe(resolve, waiter)
