"""What a type gives the shared suite, in `tests/types/FOLDER/sample.py`."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

KEY = "key"


@dataclass(frozen=True)
class Sample:
    fill: Callable[[int], Iterable[list]]
    """The requests that give `KEY` about so many elements, at least 3, of 40 bytes or more."""
    writes: list[str]
    """Requests that each change the value, when they run in this order."""
    no_ops: list[str]
    """Write commands that leave the filled value as it is, with or without an error."""
    no_ops_spoil_watch: bool = False
    """As in Redis, for a module that opens the key to write it."""


def sample_of(folder):
    return importlib.import_module(f"tests.types.{folder}.sample").SAMPLE


def element(number):
    return f"element:{number}".ljust(40, ".")


def in_batches(head, count, words_of):
    """Requests that start with `head`, and between them have `words_of` each number."""
    for start in range(0, count, 1000):
        numbers = range(start, min(start + 1000, count))
        yield [*head, *(word for number in numbers for word in words_of(number))]
