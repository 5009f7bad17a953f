"""Listing keys and reading values, a bounded step at a time."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from russet.cli.display import as_line, as_page
from russet.cli.top.nodes import Node

ITEMS_A_PAGE = 100
_BYTES_A_PAGE = 4096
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
    if key.type == "string":
        yield from _pages_of_text(key)
        return
    lines = (
        as_line(line[:_LONGEST_ITEM]) + "…" * (len(line) > _LONGEST_ITEM) for line in _items(key)
    )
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


def _pages_of_text(key: Key) -> Iterator[str]:
    start = 0
    while data := key.node.client.getrange(key.name, start, start + _BYTES_A_PAGE + 2):
        # A page ends between characters: a byte 10xxxxxx continues one.
        end = _BYTES_A_PAGE
        while end < len(data) and data[end] >> 6 == 0b10:
            end += 1
        yield as_page(data[:end])
        start += end


def _items(key: Key) -> Iterator[bytes]:
    client, name = key.node.client, key.name
    match key.type:
        case "hash":
            yield from (b"%s: %s" % pair for pair in client.hscan_iter(name, count=ITEMS_A_PAGE))
        case "set":
            yield from client.sscan_iter(name, count=ITEMS_A_PAGE)
        case "list":
            yield from (b"%d: %s" % each for each in enumerate(_by_rank(client.lrange, name)))
        case "zset":
            scored = _by_rank(client.zrange, name, withscores=True, score_cast_func=bytes)
            yield from (b"%s: %s" % (score, member) for member, score in scored)
        case "stream":
            after = b"-"
            while entries := client.xrange(name, after, count=ITEMS_A_PAGE):
                for entry_id, fields in entries:
                    yield b" ".join([entry_id, *(b"%s=%s" % pair for pair in fields.items())])
                after = b"(" + entries[-1][0]
        case _:
            yield b"A value of this type cannot be shown."


def _by_rank(read_range: Any, name: bytes, **options: object) -> Iterator[Any]:
    for start in itertools.count(0, ITEMS_A_PAGE):
        if not (items := read_range(name, start, start + ITEMS_A_PAGE - 1, **options)):
            return
        yield from items
