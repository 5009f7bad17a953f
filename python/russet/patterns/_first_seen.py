"""Telling things of one text apart within a process, by what that text cannot hold."""

import weakref
from collections.abc import Callable, Hashable

_MOST_TEXTS = 10_000  # A program may make a new closure or class for each request.


class Same:
    """Equal for one object only, which it keeps alive only if it must."""

    def __init__(self, thing: object) -> None:
        try:
            self._get: Callable[[], object] = weakref.ref(thing)
        except TypeError:
            self._get = lambda: thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and self._get() is other._get() is not None


class FirstSeen:
    """The witnesses that each text of each name first came with."""

    def __init__(self) -> None:
        self._by_name: dict[Hashable, dict[str | None, object]] = {}

    def agrees(self, name: Hashable, text: str, witnesses: object) -> bool:
        """Once a name has too many texts, all its further ones must have the same witnesses."""
        records = self._by_name.setdefault(name, {})
        has_own_record = text in records or len(records) < _MOST_TEXTS
        return records.setdefault(text if has_own_record else None, witnesses) == witnesses
