"""Listing keys and reading values, a bounded step at a time."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from russet.cli.display import as_line, as_page
from russet.cli.top.nodes import Node
from russet.types.viewers import ITEMS_A_PAGE, all_viewers

_VIEWERS = all_viewers()
_LONGEST_ITEM = 500
_KEYS_A_STEP = 2000


@dataclass(frozen=True)
class Key:
    node: Node
    name: bytes
    type: str
    milliseconds_left: int
    """Negative with no deadline."""
    size: int | None


def scan(nodes: Sequence[Node], pattern: str) -> Iterator[list[Key]]:
    """Give a few keys at each step, or none, so that the caller can stop at any time."""
    for node in nodes:
        cursor = None
        while cursor != 0:
            cursor, names = node.client.scan(cursor or 0, pattern, _KEYS_A_STEP)
            for start in range(0, max(len(names), 1), ITEMS_A_PAGE):
                yield _describe(node, names[start : start + ITEMS_A_PAGE])


def pages(key: Key) -> Iterator[str]:
    if (viewer := _VIEWERS.get(key.type)) is None:
        yield "A value of this type cannot be shown."
        return
    items = viewer.read(key.node.client, key.name)
    if viewer.is_text:
        yield from map(as_page, items)
        return
    lines = (as_line(line[:_LONGEST_ITEM]) + "…" * (len(line) > _LONGEST_ITEM) for line in items)
    while page := list(itertools.islice(lines, ITEMS_A_PAGE)):
        yield "\n".join(page)


def _describe(node: Node, names: list[bytes]) -> list[Key]:
    pipe = node.client.pipeline(transaction=False)
    for name in names:
        pipe.type(name).pttl(name).memory_usage(name)
    answers = iter(pipe.execute(raise_on_error=False))
    return [
        Key(node, name, as_line(kind), left, size if isinstance(size, int) else None)
        for name, kind, left, size in zip(names, answers, answers, answers, strict=False)
        if isinstance(kind, bytes) and kind != b"none" and isinstance(left, int)
    ]
