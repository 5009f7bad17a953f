"""What a store's first argument names: a directory, or memory."""

import os
import re
from pathlib import Path
from typing import TypeAlias

Target: TypeAlias = str | bytes | os.PathLike[str] | None
FileName: TypeAlias = str | os.PathLike[str]

NO_ADDRESS = (
    "an embedded store has no {}: give it a directory, or nothing for a store in memory. "
    "In a test, russet.patch() sends every address to a store. "
    'To reach a server, use russet.connect("redis://host:port")'
)
_ADDRESS = re.compile(r"localhost|\d+(\.\d+){3}|::1|([\w.-]+|\[[\w:]+\]):\d{2,5}(/\d+)?")


def is_url(target: object) -> bool:
    return isinstance(target, str) and "://" in target


def directory_of(target: Target) -> Path | None:
    """`None` is memory. A server's address is refused, or it would become an empty store."""
    if target is None:
        return None
    if is_url(target) or isinstance(target, int):
        raise TypeError(NO_ADDRESS.format("URL" if is_url(target) else "port"))
    name = os.fsdecode(target)
    plain = name.strip().lower()
    if plain == ":memory:":
        return None
    if not plain:
        raise ValueError('the path is empty; give a directory, or ":memory:"')
    if isinstance(target, str) and _ADDRESS.fullmatch(plain) and not Path(name).is_dir():
        raise TypeError(f"{NO_ADDRESS.format('host')}. For a directory, write {f'./{name}'!r}")
    return Path(name).expanduser().resolve()
