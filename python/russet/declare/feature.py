"""A feature: a package whose modules declare commands, settings and contributions.

Declaring something only makes a value in its module. A feature lists the names of those values, so
that each module is imported when one of its names is first used.
"""

import importlib
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from russet._core import uninterrupted

T = TypeVar("T")


class CommandRow(NamedTuple):
    """What the Rust loop needs of a command before its first use."""

    name: str
    arity: int
    flags: int
    is_listed: bool


class Module(NamedTuple):
    name: str
    commands: tuple[CommandRow, ...] = ()
    settings: tuple[str, ...] = ()
    """Each by its name and by its aliases."""
    directives: tuple[str, ...] = ()
    contributions: tuple[tuple[str, str], ...] = ()
    """The `point` and the `when` of each."""

    def values(self, kind: type[T]) -> Iterator[T]:
        """Import it, and give those of its values that are of a kind, also from within tuples."""
        # A signal handler or a finalizer could otherwise call a store from within the import.
        for value in list(vars(uninterrupted(importlib.import_module, self.name)).values()):
            members = value if type(value) is tuple else (value,)
            yield from (each for each in members if isinstance(each, kind))


class Feature(NamedTuple):
    package: str
    modules: tuple[Module, ...]
    always: tuple[str, ...] = ()
    """The modules whose settings are applied to every engine, even at their defaults."""
