"""A compiled script or function, and what it declares about itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from russet._core import LuaFunction, LuaVm, split_words
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, text

Declared: TypeAlias = Sequence[str] | None
"""The flags of a script; `None` without a shebang, when only its commands tell what it does."""

_STALE, _WRITE, _DENYOOM = int(Flag.STALE), int(Flag.WRITE), int(Flag.DENYOOM)
_MAY_REPLICATE = int(Flag.MAY_REPLICATE)


@dataclass(slots=True)
class Script:
    name: bytes
    """The SHA-1 of a script, or the name of a function."""
    code: LuaFunction
    flags: Declared
    is_function: bool = False
    description: bytes | None = None


def request_flags(own: int, declared: Declared) -> int:
    """Those of a command such as EVAL, once its script is known."""
    flags = own & ~_STALE
    if declared is None:
        return flags
    if "no-writes" not in declared:
        flags |= _WRITE if "allow-oom" in declared else _WRITE | _DENYOOM
    if "allow-stale" in declared:
        flags |= _STALE
    return flags & ~_MAY_REPLICATE


def read_shebang(source: bytes) -> tuple[Declared, int]:
    """The flags of a script, and where its Lua starts. That keeps the line break, for numbering."""
    if not source.startswith(b"#!"):
        return None, 0
    if (end := source.find(b"\n")) < 0:
        raise CommandError("ERR Invalid script shebang")
    if not (words := split_words(source[:end])):
        raise CommandError("ERR Invalid engine in script shebang")
    engine, *options = map(text, words)
    if engine != "#!lua":
        raise CommandError(f"ERR Unexpected engine in script shebang: {engine}")
    flags = []
    for option in options:
        if not option.startswith("flags="):
            raise CommandError(f"ERR Unknown lua shebang option: {option}")
        for flag in option[6:].split(",") if option[6:] else ():
            if flag not in LuaVm.FLAGS:
                raise CommandError(f"ERR Unexpected flag in script shebang: {flag}")
            flags.append(flag)
    return flags, end


def read_library_header(source: bytes) -> tuple[bytes, int]:
    """The name of a library, and where its Lua starts."""
    if not source.startswith(b"#!"):
        raise CommandError("ERR Missing library metadata")
    end = source.find(b"\n")
    if end < 0 or not (words := split_words(source[:end])):
        raise CommandError("ERR Invalid library metadata")
    engine, name = words[0][2:], None
    for option in words[1:]:
        if not option.lower().startswith(b"name="):
            raise CommandError(f"ERR Invalid metadata value given: {text(option)}")
        if name is not None:
            raise CommandError("ERR Invalid metadata value, name argument was given multiple times")
        name = option[5:]
    if name is None:
        raise CommandError("ERR Library name was not given")
    LuaVm.check_name(name)
    if engine.lower() != b"lua":
        raise CommandError(f"ERR Engine '{text(engine)}' not found")
    return name, end
