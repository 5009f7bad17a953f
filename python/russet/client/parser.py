"""Parsers with the interface that redis-py's connections call, which read from a link."""

import copy
from collections.abc import Callable
from typing import Any, Protocol, Self

from redis.connection import DefaultParser
from redis.exceptions import ConnectionError as RedisConnectionError

from russet._core import Decoder, ReplyBuffer, monotonic
from russet.store.link import Link

_NOTHING: Any = object()


class Linked(Protocol):
    encoder: Any
    link: Link | None

    @property
    def socket_timeout(self) -> float | None: ...


class _LinkParser:
    def __init__(self, socket_read_size: int) -> None:
        self._link: Link | None = None
        self._incoming = ReplyBuffer()
        self._on_message: Callable[[Any], Any] = _unchanged
        self._on_invalidation: Callable[[Any], Any] = _unchanged

    def on_connect(self, connection: Linked) -> None:
        encoder = connection.encoder
        codec = (encoder.encoding, encoder.encoding_errors) if encoder.decode_responses else None
        self.decoder = Decoder(codec, DefaultParser.parse_error)
        self._link, self._timeout = connection.link, connection.socket_timeout

    def on_disconnect(self) -> None:
        self._link, self._incoming = None, ReplyBuffer()

    def hand_over(self) -> Self:
        """Disconnect, and give a parser that reads on from where this one was."""
        heir = copy.copy(self)
        self.on_disconnect()
        return heir

    def set_pubsub_push_handler(self, handler: Callable[[Any], Any]) -> None:
        self._on_message = handler

    def set_invalidation_push_handler(self, handler: Callable[[Any], Any]) -> None:
        self._on_invalidation = handler

    @property
    def is_idle(self) -> bool:
        """Connected, and with nothing unread."""
        return self._link is not None and not self._incoming

    @property
    def link(self) -> Link:
        if self._link is None:
            raise RedisConnectionError("Connection closed by server.")
        return self._link

    def _has_arrived(self) -> bool:
        if not self._incoming:
            self._incoming.feed(self.link.receive())
        return bool(self._incoming)

    def _next_response(self, raw: bool, wants_push: bool) -> Any:
        while reply := self._incoming.take() or self._receive_reply():
            response = self.decoder.decode(reply, raw)
            if isinstance(response, RedisConnectionError):
                raise response
            if not reply.startswith(b">"):
                return response
            if response[0] not in (b"invalidate", "invalidate"):
                return self._on_message(response)
            response = self._on_invalidation(response)
            if wants_push:
                return response
        return _NOTHING

    def _receive_reply(self) -> bytes | None:
        self._incoming.feed(self.link.receive())
        return self._incoming.take()


class SyncParser(_LinkParser):
    def can_read(self, timeout: float | None = 0) -> bool:
        patience = _Patience(timeout)
        while not self._has_arrived():
            if not patience.wait_for(self.link):
                return False
        return True

    def read_response(
        self, disable_decoding: bool = False, push_request: bool = False, timeout: object = _NOTHING
    ) -> Any:
        seconds = timeout if timeout is None or isinstance(timeout, int | float) else self._timeout
        patience = None
        while (response := self._next_response(disable_decoding, push_request)) is _NOTHING:
            patience = patience or _Patience(seconds)
            if not patience.wait_for(self.link):
                raise TimeoutError
        return response


class AsyncParser(_LinkParser):
    async def can_read(self) -> bool:
        return self._has_arrived()

    can_read_destructive = can_read

    async def read_response(
        self, disable_decoding: bool = False, push_request: bool = False
    ) -> Any:
        while (response := self._next_response(disable_decoding, push_request)) is _NOTHING:
            await self.link.ready()
        return response


class _Patience:
    """Waits at least once, and for `seconds` in all."""

    def __init__(self, seconds: float | None) -> None:
        self._deadline = None if seconds is None else monotonic() + seconds
        self._is_spent = False

    def wait_for(self, link: Link) -> bool:
        if self._is_spent:
            return False
        left = None if self._deadline is None else max(self._deadline - monotonic(), 0)
        self._is_spent = left == 0
        link.wait(left)
        return True


def _unchanged(response: Any) -> Any:
    return response
