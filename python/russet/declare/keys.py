"""Key specifications: where a request's keys are, and what the command does with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from russet._core import parse_int


class Range(NamedTuple):
    """Keys up to `last`, counted from the first key or, if negative, from the end.

    With a `limit` of 2, only the first half of what is left are keys.
    """

    last: int = 0
    step: int = 1
    limit: int = 0


class Counted(NamedTuple):
    """A count, and then that many keys."""

    step: int = 1


@dataclass(frozen=True, slots=True)
class KeySpec:
    """The search starts at word `index`, or after `keyword`, which is sought from there on.

    A negative index seeks the keyword backwards. With no `extent`, only the command can tell.
    """

    flags: tuple[str, ...]
    index: int
    keyword: bytes | None
    extent: Range | Counted | None

    @property
    def is_movable(self) -> bool:
        return self.keyword is not None or not isinstance(self.extent, Range)

    @property
    def fixed_run(self) -> tuple[int, int, int] | None:
        """The first word, the last and the step, if no option can move the keys."""
        if self.keyword or not isinstance(extent := self.extent, Range) or extent.limit:
            return None
        last = extent.last if extent.last < 0 else self.index + extent.last
        return self.index, last, extent.step

    def positions(self, argv: Sequence[bytes]) -> range | None:
        """Where the keys are; `None` if the request is too malformed to say."""
        first = self._first(argv)
        if first is None or self.extent is None:
            return range(0)
        if isinstance(self.extent, Counted):
            count = parse_int(argv[first]) if first < len(argv) else None
            if count is None or count < 1:
                return None
            first, last = first + 1, first + 1 + (count - 1) * self.extent.step
        elif self.extent.last >= 0:
            last = first + self.extent.last
        else:
            last = first + (len(argv) - first) // (self.extent.limit or 1) + self.extent.last
        return range(first, last + 1, self.extent.step) if last < len(argv) else None

    def _first(self, argv: Sequence[bytes]) -> int | None:
        if self.keyword is None:
            return self.index
        forwards = self.index > 0
        places = (
            range(self.index, len(argv) - 1) if forwards else range(len(argv) + self.index, 0, -1)
        )
        return next((at + 1 for at in places if argv[at].upper() == self.keyword), None)


def key(flags: str, at: int = 1, *, after: bytes | None = None) -> KeySpec:
    """One key."""
    return KeySpec(tuple(flags.split()), at, after, Range())


def keys(
    flags: str,
    at: int = 1,
    *,
    last: int = -1,
    step: int = 1,
    limit: int = 0,
    after: bytes | None = None,
) -> KeySpec:
    """A run of keys, by default to the end of the request."""
    return KeySpec(tuple(flags.split()), at, after, Range(last, step, limit))


def counted_keys(flags: str, at: int = 1, *, step: int = 1) -> KeySpec:
    """Keys that follow their count, which is word `at`."""
    return KeySpec(tuple(flags.split()), at, None, Counted(step))


def unknown_keys(flags: str) -> KeySpec:
    """Keys that only the declaration's `find_keys` can find."""
    return KeySpec(tuple(flags.split()), 0, None, None)
