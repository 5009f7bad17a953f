"""What a client holds in place of a socket."""

import asyncio
from typing import Any, Protocol

from russet._core import Decoder, ReplyBuffer, encode_request, monotonic
from russet.store.setup import Argv

DECODER = Decoder(None, ConnectionRefusedError)


class Link(Protocol):
    """Carries RESP to a store and back. Once it has ended, it raises `OSError`."""

    def send(self, requests: bytes) -> None:
        """Send whole requests, without waiting."""

    def receive(self) -> bytes:
        """Take whatever has arrived, without waiting."""

    def wait(self, seconds: float | None) -> None:
        """Wait until there may be something to receive."""

    async def ready(self) -> None:
        """As `wait`, without holding the loop."""

    def stop_sending(self) -> None:
        """Give up any request that waits. What was answered before can still be received."""

    def close(self) -> None:
        """End it. This is safe in a finalizer, and in a forked child."""


def ask(link: Link, request: Argv, deadline: float, decoder: Decoder = DECODER) -> Any:
    """Make a request on a link that carries nothing else. An error reply is raised."""
    incoming = ReplyBuffer()
    link.send(encode_request(request))
    incoming.feed(link.receive())
    while not (reply := incoming.take()):
        if (left := deadline - monotonic()) < 0:
            raise TimeoutError("the process that has the store's data does not answer")
        link.wait(min(left, 3600))
        incoming.feed(link.receive())
    answer = decoder.decode(reply, True)
    if isinstance(answer, Exception):
        raise answer
    return answer


def resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
