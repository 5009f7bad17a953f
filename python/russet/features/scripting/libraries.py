"""The libraries that FUNCTION LOAD has stored, and their functions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from russet.declare.replies import CommandError, text
from russet.features.scripting.machine import Machine, write_log
from russet.features.scripting.script import Script, read_library_header
from russet.kernel.engine import Engine

_LOAD_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Library:
    name: bytes
    source: bytes
    functions: list[Script]


@dataclass(frozen=True, slots=True)
class _Load:
    """Supervises the body of a library."""

    patience: float
    log = staticmethod(write_log)

    def pulse(self, seconds: float) -> str | None:
        return "ERR FUNCTION LOAD timeout" if seconds > self.patience else None


class Libraries(Machine):
    """A change is made whole or not at all. One that is `trusted` was accepted once already, and so
    has no time limit."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.libraries: dict[bytes, Library] = {}
        self.functions: dict[bytes, Script] = {}
        """By name, in lower case."""
        self.source_bytes = 0

    def load(self, source: bytes, *, replace: bool, trusted: bool) -> bytes:
        name, _ = read_library_header(source)
        if name in self.libraries and not replace:
            raise CommandError(f"ERR Library '{text(name)}' already exists")
        self._install([self._compile(source, trusted)], replaced={name})
        return name

    def restore(
        self,
        sources: Iterable[bytes],
        policy: Literal["append", "replace", "flush"],
        *,
        trusted: bool,
    ) -> None:
        incoming: dict[bytes, Library] = {}
        for source in sources:
            library = self._compile(source, trusted)
            if incoming.setdefault(library.name, library) is not library:
                raise CommandError(f"ERR Library '{text(library.name)}' already exists")
            if policy == "append" and library.name in self.libraries:
                raise CommandError(f"ERR Library {text(library.name)} already exists")
        self._install(
            list(incoming.values()), set(self.libraries if policy == "flush" else incoming)
        )

    def delete(self, name: bytes) -> None:
        if name not in self.libraries:
            raise CommandError("ERR Library not found")
        self._install([], replaced={name})

    def flush(self, lazily: bool) -> None:
        self.drop_vm(len(self.functions), lazily)
        self._install([], replaced=set(self.libraries))

    def _compile(self, source: bytes, trusted: bool) -> Library:
        name, start = read_library_header(source)
        supervisor = _Load(math.inf if trusted else _LOAD_SECONDS)
        functions = [
            Script(function, code, flags, is_function=True, description=description)
            for function, description, flags, code in self.vm.load_library(
                source[start:], supervisor
            )
        ]
        if not functions:
            raise CommandError("ERR No functions registered")
        return Library(name, source, functions)

    def _install(self, incoming: Sequence[Library], replaced: set[bytes]) -> None:
        outgoing = [self.libraries[name] for name in replaced if name in self.libraries]
        freed = {function.name.lower() for library in outgoing for function in library.functions}
        added: dict[bytes, Script] = {}
        for function in (function for library in incoming for function in library.functions):
            key = function.name.lower()
            if key in added or (key in self.functions and key not in freed):
                raise CommandError(f"ERR Function {text(function.name)} already exists")
            added[key] = function
        for key in freed:
            del self.functions[key]
        self.functions.update(added)
        for library in outgoing:
            self.source_bytes -= len(self.libraries.pop(library.name).source)
        for library in incoming:
            self.libraries[library.name] = library
            self.source_bytes += len(library.source)


def library_sources(engine: Engine) -> list[bytes]:
    stored = engine.existing(Libraries)
    return [library.source for library in stored.libraries.values()] if stored else []


def replace_libraries(engine: Engine, sources: Iterable[bytes]) -> None:
    """For loading a snapshot: no effect is recorded."""
    engine.part(Libraries).restore(sources, "flush", trusted=True)
