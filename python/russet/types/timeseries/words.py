"""The options of a time series command.

RedisTimeSeries looks for each option's word wherever it may be, takes the first, and passes over
words that it does not know. Clients rely on that: redis-py sends IGNORE after the labels.
"""

from collections.abc import Sequence

from russet._core import Converter
from russet.declare.arguments import integer, one_of
from russet.declare.replies import CommandError, wrong_arity

AGGREGATORS = (
    *("min", "max", "sum", "avg", "count", "first", "last", "range"),
    *("std.p", "std.s", "var.p", "var.s", "twa", "countnan", "countall"),
)
DUPLICATE_POLICIES = ("block", "first", "last", "min", "max", "sum")
ENCODINGS = ("compressed", "uncompressed")

_BAD_AGGREGATION = "Couldn't parse AGGREGATION"
_MOST_AGGREGATORS = 16


def error(reason: str) -> str:
    return f"ERR TSDB: {reason}"


def refusal(reason: str) -> CommandError:
    return CommandError(error(reason))


def natural(malformed: str, *, least: int = 0, too_small: str = "") -> "Converter[int]":
    return integer(least, error=error(malformed), out_of_range=too_small and error(too_small))


_to_aggregator = one_of(*AGGREGATORS, error=error("Unknown aggregation type"))
_to_any_duration = integer(error=error(_BAD_AGGREGATION))


class Words:
    """What follows the arguments that have fixed places."""

    __slots__ = ("all", "command", "lowered")

    def __init__(self, command: str, words: Sequence[bytes]) -> None:
        self.command = command
        self.all = words
        self.lowered = list(map(bytes.lower, words))

    def __contains__(self, option: bytes) -> bool:
        return option in self.lowered

    def place(self, option: bytes) -> int | None:
        return self.lowered.index(option) if option in self.lowered else None

    def following(self, option: bytes) -> Sequence[bytes]:
        """All the words after an option that is there."""
        return self.all[self.lowered.index(option) + 1 :]

    def operands(self, option: bytes, count: int = 1, if_missing: str = "") -> Sequence[bytes]:
        """Those of an option that is there. By default, too few are an error of arity."""
        first = self.lowered.index(option) + 1
        if first + count > len(self.all):
            raise refusal(if_missing) if if_missing else wrong_arity(self.command)
        return self.all[first : first + count]

    def aggregation(self) -> tuple[list[str], int]:
        """AGGREGATION's aggregators, and the duration of its buckets."""
        listed, word = self.operands(b"aggregation", 2, _BAD_AGGREGATION)
        duration = _to_any_duration(word)
        aggregators: list[str] = []
        for name in listed.split(b",", _MOST_AGGREGATORS + 1):
            if listed and not name:
                raise refusal("Empty aggregation type in list")
            if len(aggregators) == _MOST_AGGREGATORS:
                raise refusal("Too many aggregation types")
            aggregators.append(_to_aggregator(name))
        if duration <= 0:
            raise refusal("bucketDuration must be greater than zero")
        return aggregators, duration
