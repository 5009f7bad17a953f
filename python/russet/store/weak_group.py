"""Keeping track of objects without keeping them alive."""

import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class WeakGroup(Generic[T]):
    """Unlike a `WeakSet`, it can be walked while another thread adds to it."""

    def __init__(self) -> None:
        self._members = weakref.WeakKeyDictionary[T, None]()

    def add(self, member: T) -> None:
        self._members[member] = None

    def discard(self, member: T) -> None:
        self._members.pop(member, None)

    def __iter__(self) -> Iterator[T]:
        members = (reference() for reference in self._members.keyrefs())
        return (member for member in members if member is not None)
