"""redis.asyncio's connection and pool, over a link to a store."""

import asyncio
import sys
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any

from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ResponseError

from russet._core import Shortcut, monotonic
from russet.client.originals import AsyncPool, AsyncUnixConnection
from russet.client.parser import AsyncParser
from russet.client.relay import AsyncRelay, Call
from russet.client.shortcuts import offer_to_shortcut, owes_replies
from russet.client.store_path import StorePath
from russet.client.unpopping import Argv, requests_if_popping, take_back
from russet.store.link import Link
from russet.store.store import Store

_SECONDS_A_TURN = 0.001


class Turns:
    """A call to a store seldom has to wait, so a loop of them must be made to give way."""

    def __init__(self) -> None:
        self.ends = 0.0

    async def give_way(self) -> None:
        await asyncio.sleep(0)
        self.ends = monotonic() + _SECONDS_A_TURN


class AsyncEmbeddedConnection(AsyncUnixConnection):
    """It belongs to no event loop, so one client can serve several in turn."""

    host, port = "embedded", 0

    def __init__(self, *, path: StorePath, **options: Any) -> None:
        self.store = store = path.store
        self.link: Link | None = None
        self.parser = parser = AsyncParser(0)
        self._turns = Turns()
        self._unanswered = deque[Argv]()
        """Kept only while there may be a blocking pop among them."""
        self._options = options | {"path": path}
        options.update(path=repr(store), parser_class=lambda **_: parser)
        super().__init__(**options)

    def __del__(self, warnings: object = None) -> None:
        self._close()

    @property
    def is_connected(self) -> bool:
        return self.link is not None

    async def send_packed_command(
        self, command: bytes | str | Iterable[bytes], check_health: bool = True
    ) -> None:
        if monotonic() > self._turns.ends:
            await self._turns.give_way()
        await self.connect()  # type: ignore[no-untyped-call]
        if check_health:
            await self.check_health()  # type: ignore[no-untyped-call]
        if isinstance(command, str):
            command = command.encode()
        requests = command if isinstance(command, bytes) else b"".join(command)
        try:
            self.parser.link.send(requests)
        except OSError as error:
            await self.disconnect()
            raise RedisConnectionError(f"Error while writing to {self.path}: {error}") from error
        self._unanswered += requests_if_popping(requests)

    async def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            response = await super().read_response(*args, **options)
        except ResponseError:
            self._note_answer()
            raise
        self._note_answer()
        return response

    async def disconnect(self, *args: Any, **options: Any) -> None:
        requests, self._unanswered = self._unanswered, deque()
        if requests and self.link and not isinstance(sys.exception(), GeneratorExit):
            self.link, spare = None, type(self)(**self._options)
            await take_back(requests, self.parser.hand_over(), spare)
        else:
            self._close()

    async def finish(self, call: Call) -> list[object]:
        """Give the replies, with errors among them. A retry sends the requests again."""
        begun = [call]

        async def attempt() -> list[object]:
            if begun:
                begun.pop().hand_to(self.parser.link)
            else:
                await self.send_packed_command(call.requests)
            return [await self._read_reply() for _ in range(call.number)]

        return await self.retry.call_with_retry(attempt, lambda _: self.disconnect())

    async def _read_reply(self) -> object:
        try:
            return await self.read_response()
        except ResponseError as error:
            return error

    def _note_answer(self) -> None:
        if self._unanswered:
            self._unanswered.popleft()

    async def _connect(self) -> None:
        try:
            self.link = self.store._open_link()
        except OSError as error:
            raise RedisConnectionError(f"Cannot connect to {self.path}: {error}") from error

    def _close(self) -> None:
        link, self.link = self.link, None
        self.parser.on_disconnect()
        if link:
            link.close()


class AsyncEmbeddedPool(AsyncPool, AsyncRelay):
    def __init__(self, *, store: Store | None = None, **options: Any) -> None:
        self.shortcut = Shortcut()
        if store:
            options["path"] = StorePath(store)
        options.setdefault("connection_class", AsyncEmbeddedConnection)
        self._options = options
        super().__init__(**options)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._options), ()

    async def get_connection(self, *args: Any, **options: Any) -> Any:
        await self._recall()
        connection = await super().get_connection(*args, **options)  # type: ignore[no-untyped-call]
        self.shortcut.clear_local_connection()
        return connection

    async def release(self, connection: Any) -> None:
        if not (isinstance(connection, AsyncEmbeddedConnection) and self._keep_apart(connection)):
            await self._take_back(connection)

    async def disconnect(self, *args: Any, **options: Any) -> None:
        await self._recall()
        await super().disconnect(*args, **options)

    async def _recall(self) -> None:
        for connection in self._give_up_kept():
            await self._take_back(connection)

    async def _take_back(self, connection: Any) -> None:
        if isinstance(connection, AsyncEmbeddedConnection):
            if connection.link and owes_replies(connection.link):
                await connection.disconnect()
            offer_to_shortcut(self.shortcut, connection, connection.parser)
        await super().release(connection)
