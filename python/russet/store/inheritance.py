"""Descriptors that a forked child must not keep: its copies would hide its parent's death."""

from typing import Protocol

from russet._core import ShieldedLock
from russet.store.weak_group import WeakGroup


class Inheritable(Protocol):
    def disown(self) -> None:
        """Close its descriptors, and leave alone what they lead to."""


NO_FORK = ShieldedLock()
"""Held from making such a descriptor until a child would know to close it, and never for longer."""

_OPEN: WeakGroup[Inheritable] = WeakGroup()


def close_in_children(holder: Inheritable) -> None:
    _OPEN.add(holder)


def close_inherited() -> None:
    for holder in _OPEN:
        holder.disown()
