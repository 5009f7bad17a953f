"""How a pattern reaches its server, and how it waits.

A pattern's logic is written once, as coroutines over a `Caller`. Those of a `BlockingCaller` block
rather than suspend, so `finish` runs such logic to its end without an event loop.
"""

import abc
import asyncio
import contextlib
import hashlib
import inspect
import logging
import threading
import weakref
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import redis
import redis.asyncio
from redis.client import NEVER_DECODE
from redis.exceptions import NoScriptError, RedisClusterException, RedisError

from russet.patterns._ticket import TICKET_LUA, new_ticket

T = TypeVar("T")
Client: TypeAlias = redis.Redis | redis.RedisCluster
AsyncClient: TypeAlias = redis.asyncio.Redis | redis.asyncio.RedisCluster
Word: TypeAlias = bytes | str | int | float
Step: TypeAlias = Callable[[], Coroutine[Any, Any, bool]]

SERVER_ERRORS = (RedisError, RedisClusterException)
log = logging.getLogger("russet.patterns")

_ASYNC_CLIENTS = (redis.asyncio.Redis, redis.asyncio.RedisCluster)
_LONGEST_BLOCK = 2.0  # A waiter looks again this often, in case its wake-up went to one who died.
_SHORTEST_BLOCK = 0.005  # A time-out that rounds to zero would mean "for ever".

_PRELUDE = """\
local function now_ms()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function wake_one(list)
    if redis.call('EXISTS', list) == 0 then redis.call('RPUSH', list, 1) end
    redis.call('PEXPIRE', list, 5000)
end
"""


class Script:
    """Lua that may call `now_ms()`, and `wake_one(list)` to end a `Link.await_wake`."""

    def __init__(self, body: str) -> None:
        self.source = _PRELUDE + body
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class OnceScript(Script):
    """A script for `Link.run_once`. It may also call `remember(note)` and `recall()`."""

    def __init__(self, body: str) -> None:
        super().__init__(TICKET_LUA + body)


Call: TypeAlias = tuple[Script, Sequence[str], *tuple[Word, ...]]  # The arguments of `Link.run`.


@dataclass(frozen=True)
class Server:
    """Where a client leads, as far as its settings tell."""

    address: tuple[object, ...]
    store: weakref.ref[Any] | None = None  # An embedded store has no address.

    def when_gone(self, action: Callable[[], object]) -> None:
        if self.store and (store := self.store()):
            weakref.finalize(store, action)


class Caller(abc.ABC):
    def __init__(self, client: Any) -> None:
        self.client = client

    @abc.abstractmethod
    async def result_of(self, call: Callable[[], Any]) -> Any:
        """Call the client or a function of the user's."""

    @abc.abstractmethod
    def repeat(self, step: Step, seconds: float) -> Callable[[], object]:
        """Run `step` in the background at intervals while it gives True. Returns what stops it."""

    @abc.abstractmethod
    async def pause(self, stop: Any, seconds: float) -> None:
        """Wait for `seconds`, or until the Event `stop` is set."""

    @abc.abstractmethod
    def caller(self) -> object:
        """The thread or task that is running."""

    @abc.abstractmethod
    def is_running(self, caller: Any) -> bool: ...

    def server(self) -> Server:
        settings = self.client.get_connection_kwargs()
        address = (*map(settings.get, ("host", "port", "path")), int(settings.get("db") or 0))
        return Server(address, weakref.ref(settings["store"]) if "store" in settings else None)

    async def ask(self, call: Callable[[], Any]) -> Any:
        """Call the client."""
        return await self.result_of(call)

    async def command(self, *words: Word) -> Any:
        """Strings come back as bytes, whatever the client's `decode_responses`."""
        return await self.ask(lambda: self.client.execute_command(*words, **self._options()))

    def _options(self) -> dict[str, bool]:
        decodes = self.client.get_connection_kwargs().get("decode_responses")
        return {NEVER_DECODE: True} if decodes else {}  # It costs an embedded client its speed.

    async def run(self, script: Script, keys: Sequence[str], *arguments: Word) -> Any:
        try:
            return await self.command("EVALSHA", script.sha, len(keys), *keys, *arguments)
        except NoScriptError:
            # SCRIPT LOAD would need every node of a cluster to be up.
            return await self.command("EVAL", script.source, len(keys), *keys, *arguments)

    async def run_all(self, calls: Sequence[Call]) -> list[Any]:
        """Run scripts in one round trip, in no set order. Their keys may lie in different slots."""
        # In an embedded store, two calls cost less than a pipeline.
        if len(calls) <= (2 if "store" in self.client.get_connection_kwargs() else 1):
            return [await self.run(*call) for call in calls]
        pipeline, options = self.client.pipeline(transaction=False), self._options()
        for script, keys, *arguments in calls:
            pipeline.execute_command("EVALSHA", script.sha, len(keys), *keys, *arguments, **options)
        replies = await self.ask(lambda: pipeline.execute(raise_on_error=False))
        # A script may be unknown, and an asyncio cluster's pipeline does not retry a lost reply.
        return [
            await self.run(*call) if isinstance(reply, Exception) else reply
            for call, reply in zip(calls, replies, strict=True)
        ]

    async def run_once(self, script: OnceScript, keys: Sequence[str], *arguments: Word) -> Any:
        """Run a script with a ticket, by which it knows when redis-py has sent it again."""
        with new_ticket(keys[0]) as ticket:
            return await self.run(script, [*keys, ticket.key], *arguments, ticket.id)

    async def await_wake(self, key: str, seconds: float) -> None:
        """Block until a script's `wake_one(key)`, for `seconds` at most. It may end sooner."""
        await self.command("BLPOP", key, f"{self.block_time(seconds):.3f}")

    def block_time(self, seconds: float) -> float:
        """As much of `seconds` as one blocking command may take on this client's sockets."""
        socket_timeout = self.client.get_connection_kwargs().get("socket_timeout")
        longest = min(_LONGEST_BLOCK, socket_timeout / 3) if socket_timeout else _LONGEST_BLOCK
        return max(_SHORTEST_BLOCK, min(seconds, longest))


class BlockingCaller(Caller):
    def __init__(self, client: Client) -> None:
        if isinstance(client, _ASYNC_CLIENTS):
            raise TypeError("this is an asyncio client: use russet.patterns.asyncio with it")
        super().__init__(client)

    async def result_of(self, call: Callable[[], Any]) -> Any:
        return call()

    def repeat(self, step: Step, seconds: float) -> Callable[[], object]:
        stopped = threading.Event()

        def loop() -> None:
            while not stopped.wait(seconds) and finish(step()):
                pass

        threading.Thread(target=loop, name="russet-watchdog", daemon=True).start()
        return stopped.set

    async def pause(self, stop: threading.Event, seconds: float) -> None:
        stop.wait(seconds)

    def caller(self) -> object:
        return threading.current_thread()

    def is_running(self, caller: threading.Thread) -> bool:
        return caller.is_alive()


class AsyncCaller(Caller):
    def __init__(self, client: AsyncClient) -> None:
        if not isinstance(client, _ASYNC_CLIENTS):
            raise TypeError("this is not an asyncio client: use russet.patterns with it")
        super().__init__(client)

    async def result_of(self, call: Callable[[], Any]) -> Any:
        result = call()
        return await result if inspect.isawaitable(result) else result

    async def ask(self, call: Callable[[], Any]) -> Any:
        # redis-py sends through `wait_for`, which on Python 3.11 can swallow a cancellation.
        task = asyncio.current_task()
        cancellations = task.cancelling() if task else 0
        reply = await self.result_of(call)
        if task and task.cancelling() > cancellations:
            raise asyncio.CancelledError
        return reply

    def repeat(self, step: Step, seconds: float) -> Callable[[], object]:
        async def loop() -> None:
            await asyncio.sleep(seconds)
            while await step():
                await asyncio.sleep(seconds)

        return asyncio.create_task(loop(), name="russet-watchdog").cancel

    async def pause(self, stop: asyncio.Event, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await stop.wait()

    def caller(self) -> object:
        return asyncio.current_task()

    def is_running(self, caller: asyncio.Task[Any]) -> bool:
        return not caller.done()


def finish(logic: Coroutine[Any, Any, T]) -> T:
    """The result of logic that runs over a `BlockingCaller`."""
    try:
        logic.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("blocking logic cannot suspend")
