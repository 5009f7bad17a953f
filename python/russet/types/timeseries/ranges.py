"""Commands that read one series, and the options of a range."""

from collections.abc import Sequence
from typing import TypeAlias

from russet._core import Converter, parse_int
from russet.declare.arguments import INT_MAX
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import CommandError, Reply, wrong_arity
from russet.kernel.engine import Connection
from russet.types.timeseries import native
from russet.types.timeseries.words import Words, error, natural, refusal

command = Family("timeseries", "module @timeseries")

_Buckets: TypeAlias = tuple[list[str], int, int, int, bool]
"""The aggregators, the buckets' duration and alignment, the offset of a row's time, and EMPTY."""
_Refinements: TypeAlias = tuple[
    bool, int, list[int] | None, tuple[float, float] | None, _Buckets | None
]
"""LATEST, COUNT, FILTER_BY_TS, FILTER_BY_VALUE and AGGREGATION."""

RANGE_SYNTAX = (
    "from-timestamp to-timestamp [LATEST] [FILTER_BY_TS timestamp [timestamp ...]] "
    "[FILTER_BY_VALUE min max] [COUNT count] [ALIGN align] "
    "[AGGREGATION aggregators bucket-duration [BUCKETTIMESTAMP <START | MID | END>] [EMPTY]]"
)

_to_first = natural("wrong fromTimestamp")
_to_last = natural("wrong toTimestamp")
_to_count = natural("Couldn't parse COUNT", least=1, too_small="Invalid COUNT value")
_to_alignment = natural("unknown ALIGN parameter")
_to_least = Converter.double(error("Couldn't parse MIN"))
_to_greatest = Converter.double(error("Couldn't parse MAX"))
_to_halves = Converter.word(
    [("start", 0), ("-", 0), ("mid", 1), ("~", 1), ("end", 2), ("+", 2)],
    error("unknown BUCKETTIMESTAMP parameter"),
)
"""How many halves of a bucket lie before the time of its row."""


@command(
    "readonly @fast",
    key("RO access"),
    name="ts.get",
    syntax="key [LATEST]",
    surplus=str(wrong_arity("ts.get")),
)
def get(call: Connection, key: bytes, option: bytes | None = None) -> Reply:
    """Give the newest sample. With LATEST, a compaction's open bucket counts as one."""
    if option is not None and option.lower() != b"latest":
        native.require(call.db, key)
        raise refusal("wrong 3rd argument")
    return native.get(call.db, key, option is not None)


@command("readonly", key("RO access"), name="ts.range", syntax=f"key {RANGE_SYNTAX}")
def forwards(call: Connection, key: bytes, first: bytes, last: bytes, *options: bytes) -> Reply:
    """Give the samples from one time to another, or a row for each bucket of them."""
    return native.read(call.db, key, _range_of(call, key, "ts.range", first, last, options), False)


@command("readonly", key("RO access"), name="ts.revrange", syntax=f"key {RANGE_SYNTAX}")
def backwards(call: Connection, key: bytes, first: bytes, last: bytes, *options: bytes) -> Reply:
    """As TS.RANGE, with the newest first."""
    range_ = _range_of(call, key, "ts.revrange", first, last, options)
    return native.read(call.db, key, range_, True)


def read_times(first: bytes, last: bytes) -> tuple[int, int]:
    return 0 if first == b"-" else _to_first(first), INT_MAX if last == b"+" else _to_last(last)


def read_refinements(first: bytes, last: bytes, words: Words) -> _Refinements:
    count = _read_count(words) if b"count" in words else INT_MAX
    buckets = None
    if b"aggregation" in words:
        buckets = _read_buckets(first, last, words)
    elif b"align" in words:
        _read_alignment(b"0", b"0", words)
        raise refusal("ALIGN parameter can only be used with AGGREGATION")
    values = _read_values(words) if b"filter_by_value" in words else None
    times = _read_listed_times(words) if b"filter_by_ts" in words else None
    return b"latest" in words, count, times, values, buckets


def _range_of(
    call: Connection, key: bytes, name: str, first: bytes, last: bytes, options: Sequence[bytes]
) -> tuple[int, int, _Refinements | None]:
    try:
        start, end = read_times(first, last)
        return start, end, read_refinements(first, last, Words(name, options)) if options else None
    except CommandError:
        # What is wrong with the key comes first.
        native.require(call.db, key)
        raise


def _read_count(words: Words) -> int:
    """The word may also be the name of an aggregator or a reducer."""
    for at, word in enumerate(words.lowered):
        if word == b"count" and not (at and words.lowered[at - 1] in (b"aggregation", b"reduce")):
            if at + 1 == len(words.all):
                raise refusal("COUNT argument is missing")
            return _to_count(words.all[at + 1])
    return INT_MAX


def _read_buckets(first: bytes, last: bytes, words: Words) -> _Buckets:
    aggregators, duration = words.aggregation()
    at, offset = words.lowered.index(b"aggregation"), 0
    if (empty := words.place(b"empty")) not in (None, at + 3, at + 5):
        raise refusal("EMPTY flag should be the 3rd or 5th flag after AGGREGATION flag")
    if (place := words.place(b"buckettimestamp")) is not None:
        if place not in (at + 3, at + 4):
            raise refusal(
                "BUCKETTIMESTAMP flag should be the 3rd or 4th flag after AGGREGATION flag"
            )
        offset = duration * _to_halves(*words.operands(b"buckettimestamp")) // 2
    alignment = _read_alignment(first, last, words) if b"align" in words else 0
    return aggregators, duration, alignment, offset, empty is not None


def _read_alignment(first: bytes, last: bytes, words: Words) -> int:
    (word,) = words.operands(b"align")
    match word.lower():
        case b"start" | b"-":
            if first == b"-":
                raise refusal("start alignment can only be used with explicit start timestamp")
            word = first
        case b"end" | b"+":
            if last == b"+":
                raise refusal("end alignment can only be used with explicit end timestamp")
            word = last
    return _to_alignment(word)


def _read_values(words: Words) -> tuple[float, float]:
    missing = "FILTER_BY_VALUE one or more arguments are missing"
    least, greatest = words.operands(b"filter_by_value", 2, missing)
    return _to_least(least), _to_greatest(greatest)


def _read_listed_times(words: Words) -> list[int]:
    times = []
    for word in words.following(b"filter_by_ts"):
        if (time := parse_int(word)) is None or time < 0:
            break
        times.append(time)
    if not times:
        raise refusal("FILTER_BY_TS one or more arguments are missing")
    return sorted(times)
