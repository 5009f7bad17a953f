"""From callers' names and numbers to keys and script arguments."""

import math
from datetime import timedelta
from typing import TypeAlias
from urllib.parse import quote

from russet._core import monotonic

Id: TypeAlias = str | int
Duration: TypeAlias = float | timedelta

_LONGEST = 100 * 365 * 86400  # Keeps sums of milliseconds exact in Lua's doubles.


def key_for(kind: str, name: str, member: Id = "") -> str:
    """A key that is all hash tag, so that any suffix stays in its slot and is no other's key."""
    return f"russet:{{{kind}:{quote(name, safe=':')}/{id_text(member)}}}"


def id_text(member: Id) -> str:
    if not isinstance(member, str | int):
        raise TypeError(f"a key must be a str or an int, not {type(member).__name__}")
    return str(member)


def in_seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def milliseconds(what: str, duration: Duration, *, may_be_zero: bool = False) -> int:
    least, seconds = 0 if may_be_zero else 0.001, in_seconds(duration)
    if not least <= seconds <= _LONGEST:
        raise ValueError(f"{what} must be from {least} seconds to 100 years, not {seconds!r}")
    return round(seconds * 1000)


def whole(what: str, number: int, most: int = 10**12) -> int:
    if not (isinstance(number, int) and 1 <= number <= most):
        raise ValueError(f"{what} must be a whole number from 1 to {most}, not {number!r}")
    return int(number)


def fraction(what: str, number: float) -> float:
    if not 0 <= number < 1:
        raise ValueError(f"{what} must be at least 0 and less than 1, not {number!r}")
    return number


class Deadline:
    """The end of a wait, on a clock that tests do not freeze. A time-out of None never ends."""

    def __init__(self, timeout: Duration | None) -> None:
        self.seconds = math.inf if timeout is None else in_seconds(timeout)
        if not self.seconds >= 0:
            raise ValueError(f"timeout must be None or at least 0, not {timeout!r}")
        self._end = monotonic() + self.seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - monotonic())
