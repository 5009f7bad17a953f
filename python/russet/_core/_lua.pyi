from collections.abc import Generator, Iterable
from typing import Any, ClassVar, Protocol, Self, final

from russet._core._dispatch import ConnectionCore
from russet._core._keyspace import Keyspace
from russet._core._reply import Reply
from russet.declare.command import Command

class _Supervisor(Protocol):
    def pulse(self, seconds: float, /) -> str | None: ...
    def log(self, level: int, message: bytes, /) -> None: ...

class _ScriptSupervisor(_Supervisor, Protocol):
    def permits(self, command: Command, argv: list[bytes], /) -> bool: ...

class _Debugger(Protocol):
    is_stepping: bool
    def reach(
        self, line: int | None, /
    ) -> Generator[tuple[str, list[bytes]], Any, str | None] | None: ...
    def note_command(
        self, argv: list[bytes], error: bytes | None, reply: bytes | None, /
    ) -> None: ...
    def note_error(self, error: bytes, /) -> None: ...
    def note_values(self, values: bytes, /) -> None: ...
    def note_breakpoint(self) -> None: ...

@final
class LuaFunction:
    @property
    def has_written(self) -> bool: ...
    def run(
        self,
        name: bytes,
        key_count: int,
        words: Iterable[bytes],
        supervisor: _ScriptSupervisor,
        connection: ConnectionCore,
        gated_flags: int,
    ) -> Reply: ...

@final
class LuaVm:
    FLAGS: ClassVar[list[str]]
    def __new__(
        cls,
        keyspace: Keyspace,
        memory_limit: int,
        version: tuple[int, ...],
        has_deprecated_api: bool = False,
    ) -> Self: ...
    @staticmethod
    def digest(source: bytes) -> bytes: ...
    @staticmethod
    def check_name(name: bytes) -> None: ...
    @property
    def used_memory(self) -> int: ...
    def free_lazily(self, keyspace: Keyspace, objects: int) -> None: ...
    def set_debugger(self, debugger: _Debugger | None) -> None: ...
    def compile_script(self, source: bytes) -> LuaFunction: ...
    def load_library(
        self, source: bytes, supervisor: _Supervisor
    ) -> list[tuple[bytes, bytes | None, list[str], LuaFunction]]: ...
