"""How the command-line tools show a document: as a tree, which is read a branch at a time."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from russet.types.viewers import ITEMS_A_PAGE, Viewer

_LARGEST_READ = 64 << 10
"""A value that takes more memory than this is read in parts, or if it is a string, not at all."""


class _Unread(NamedTuple):
    path: str


class _Document(NamedTuple):
    client: Any
    key: bytes

    def ask(self, command: str, path: str) -> Any:
        return self.client.execute_command(*command.split(), self.key, path)

    def read(self, path: str, paths: list[str]) -> list[Any]:
        """The values that `path` matches, each of which also has one of `paths`."""
        sizes = self.ask("JSON.DEBUG MEMORY", path)
        if sum(sizes) <= _LARGEST_READ:
            return list(json.loads(self.ask("JSON.GET", path) or "[]"))
        if len(paths) == 1:
            return [_Unread(path)]
        return [value for each in paths for value in self.read(each, [each])]

    def open(self, value: Any) -> tuple[str, int, Iterator[tuple[str, Any]]]:
        """A value's caption, the number of its children, and each child with its label."""
        if isinstance(value, _Unread):
            return self._open_unread(value.path)
        if isinstance(value, dict):
            return f"{{{len(value)}}}", len(value), iter(value.items())
        if isinstance(value, list):
            return f"[{len(value)}]", len(value), ((str(at), v) for at, v in enumerate(value))
        return json.dumps(value, ensure_ascii=False), 0, iter(())

    def _open_unread(self, path: str) -> tuple[str, int, Iterator[tuple[str, Any]]]:
        if count := next(iter(self.ask("JSON.ARRLEN", path)), None):
            return f"[{count}]", count, self._elements(path, count)
        if names := next(iter(self.ask("JSON.OBJKEYS", path)), None):
            return f"{{{len(names)}}}", len(names), self._members(path, map(bytes.decode, names))
        length = next(iter(self.ask("JSON.STRLEN", path)), None)
        return f"a string of {length:,} bytes" if length else "empty", 0, iter(())

    def _elements(self, path: str, count: int) -> Iterator[tuple[str, Any]]:
        for start in range(0, count, ITEMS_A_PAGE):
            indexes = range(start, min(start + ITEMS_A_PAGE, count))
            paths = [f"{path}[{index}]" for index in indexes]
            values = self.read(f"{path}[{start}:{indexes.stop}]" if paths[1:] else paths[0], paths)
            yield from zip(map(str, indexes), values, strict=False)

    def _members(self, path: str, names: Iterator[str]) -> Iterator[tuple[str, Any]]:
        for name in names:
            quoted = name.replace("\\", "\\\\").replace('"', '\\"')
            member = f'{path}["{quoted}"]'
            # No path reaches a name that starts with a space.
            values = [] if name.startswith(" ") else self.read(member, [member])
            yield name, values[0] if values else "(cannot be read alone)"


def _read(client: Any, key: bytes) -> Iterator[bytes]:
    document = _Document(client, key)
    for root in document.read("$", ["$"]):
        yield from map(str.encode, _lines(document, "$", root, "", ""))


def _lines(document: _Document, label: str, value: Any, branch: str, trunk: str) -> Iterator[str]:
    caption, count, children = document.open(value)
    yield f"{branch}{label}: {caption}"
    for number, (name, child) in zip(itertools.count(1), children, strict=False):
        fork, below = ("└─ ", "   ") if number == count else ("├─ ", "│  ")
        yield from _lines(document, name, child, trunk + fork, trunk + below)


VIEWER = Viewer(_read)
