from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from russet._core._dispatch import ConnectionCore

class Decoder:
    def __new__(
        cls, codec: tuple[str, str] | None, make_error: Callable[[str], object]
    ) -> Self: ...
    def decode(self, reply: bytes, raw: bool) -> Any: ...

class ReplyBuffer:
    def feed(self, replies: bytes, /) -> None: ...
    def __bool__(self) -> bool: ...
    def take(self) -> bytes | None: ...

class HotMethods:
    """Its get, set, hset, zadd and lpush are left out, so that redis-py's signatures hold."""

    _is_pipeline: bool

class PythonTime:
    def __call__(self) -> float: ...

class Shortcut:
    def __init__(self, relay: Callable[[bytes], object] | None = None) -> None: ...
    def lend(
        self,
        connection: ConnectionCore,
        decoder: Decoder,
        confirm: Callable[[int, Any, BaseException | None], object],
    ) -> None: ...
    def withdraw(self) -> None: ...
    def execute(
        self, callbacks: Mapping[Any, Any], request: tuple[object, ...], options: dict[str, Any]
    ) -> Any: ...
    def run_batch(self, commands: Sequence[object], is_transaction: bool) -> Any: ...
