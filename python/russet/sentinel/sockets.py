"""The connections and the name look-ups that the state machine asks for."""

import asyncio
import socket
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, aclosing

from russet._core import Decoder, ReplyBuffer, encode_request
from russet.declare.replies import raw
from russet.declare.settings import Settings
from russet.features.network.settings import BIND_SOURCE_ADDRESS
from russet.replication.settings import TLS_REPLICATION
from russet.replication.tls import client_context
from russet.sentinel.links import InstanceLink
from russet.sentinel.machine import Sentinel
from russet.sentinel.messages import Answer, Close, Open, Refusal, Resolve, Send

_READ_SIZE = 64 << 10
_DECODER = Decoder(("utf-8", "surrogateescape"), Refusal)


def look_up(host: str) -> str | None:
    """It blocks. A server with both kinds of address listens most surely on the IPv4 one."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


async def read_answers(reader: asyncio.StreamReader) -> AsyncGenerator[Answer, None]:
    """Each reply in turn. What no server would send a Sentinel raises `ValueError`."""
    incoming = ReplyBuffer.limited(
        longest_line=64 << 10, longest_string=16 << 20, most_items=1024, deepest=4
    )
    while received := await reader.read(_READ_SIZE):
        incoming.feed(received)
        while reply := incoming.take():
            yield _DECODER.decode(reply, False)


class Sockets:
    def __init__(
        self, settings: Settings, news: Callable[[], AbstractContextManager[Sentinel]]
    ) -> None:
        self._news = news
        self._tls = client_context(settings) if settings[TLS_REPLICATION] else None
        self._source = (settings[BIND_SOURCE_ADDRESS], 0) if settings[BIND_SOURCE_ADDRESS] else None
        self._tasks: dict[InstanceLink, asyncio.Task[None]] = {}
        self._writers: dict[InstanceLink, asyncio.StreamWriter] = {}
        self._look_ups: dict[str, asyncio.Task[None]] = {}

    def carry_out(self, output: Open | Send | Close | Resolve) -> None:
        match output:
            case Open(link, ip, port):
                self._tasks[link] = asyncio.create_task(self._converse(link, ip, port))
            case Send(link, requests):
                if not (writer := self._writers[link]).is_closing():
                    writer.write(b"".join(encode_request(map(raw, words)) for words in requests))
            case Close(link):
                self._drop(link).cancel()
            case Resolve(host) if host not in self._look_ups:
                self._look_ups[host] = asyncio.create_task(self._resolve(host))

    def close(self) -> None:
        for task in (*map(self._drop, list(self._tasks)), *self._look_ups.values()):
            task.cancel()

    def _drop(self, link: InstanceLink) -> asyncio.Task[None]:
        if writer := self._writers.pop(link, None):
            writer.transport.abort()
        return self._tasks.pop(link)

    async def _converse(self, link: InstanceLink, ip: str, port: int) -> None:
        task, complaint = asyncio.current_task(), ""
        try:
            reader, writer = await asyncio.open_connection(
                ip, port, ssl=self._tls, local_addr=self._source
            )
            self._writers[link] = writer
            with self._news():
                link.connected(writer.get_extra_info("sockname")[0])
            async with aclosing(read_answers(reader)) as answers:
                # A task that cancels itself goes on for as long as it finds answers in the buffer.
                while self._tasks.get(link) is task:
                    answer = await anext(answers)
                    with self._news():
                        link.received(answer)
        except ssl.SSLError as error:
            complaint = f"fails in TLS: {error.reason or error}"
        except (OSError, StopAsyncIteration):
            pass
        except ValueError as error:
            complaint = f"does not speak the Redis protocol: {error}"
        finally:
            if self._tasks.get(link) is task:
                self._drop(link)
                with self._news():
                    link.lost()
                    if complaint:
                        link.complain(complaint)

    async def _resolve(self, host: str) -> None:
        ip = await asyncio.to_thread(look_up, host)
        if ip:
            with self._news() as sentinel:
                sentinel.directory.learn(host, ip)
        await asyncio.sleep(1)  # No name is looked up more often than this.
        del self._look_ups[host]
