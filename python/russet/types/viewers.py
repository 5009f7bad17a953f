"""How the command-line tools read and measure a value of any type.

A viewer is given its client, so neither this module nor any type's imports redis-py or textual.
"""

import importlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from russet._core import type_folders

ITEMS_A_PAGE = 100


@dataclass(frozen=True)
class Viewer:
    read: Callable[[Any, bytes], Iterator[bytes]]
    """Given a redis-py client and a key, yields a line for each element, a few at a request."""
    measure: tuple[bytes, str] | None = None
    """For `--bigkeys`, the command that gives a value's length, and the unit of that."""
    is_text: bool = False
    """Whether `read` yields whole pages of text instead of lines."""


def all_viewers() -> dict[str, Viewer]:
    """By the reply to TYPE."""
    return {
        name: importlib.import_module(f"russet.types.{folder}.viewer").VIEWER
        for name, folder in type_folders()
    }


def read_by_rank(read_range: Any, key: bytes, **options: object) -> Iterator[Any]:
    for start in itertools.count(0, ITEMS_A_PAGE):
        if not (items := read_range(key, start, start + ITEMS_A_PAGE - 1, **options)):
            return
        yield from items


def read_figures(client: Any, command: str, key: bytes) -> Iterator[bytes]:
    """A line for each figure that a command such as BF.INFO gives, in either protocol."""
    reply = client.execute_command(command, key)
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return (figure_line(name, value) for name, value in pairs if value is not None)


def figure_line(name: bytes, value: bytes | float) -> bytes:
    return b"%s: %s" % (name, value if isinstance(value, bytes) else str(value).encode())
