"""RedisTimeSeries's name, and its settings."""

import re
import sys
from typing import NamedTuple

from russet._core import parse_float
from russet.declare.arguments import INT_MAX
from russet.declare.redis_modules import Library, built_in_module
from russet.declare.replies import raw
from russet.declare.setting_types import Choice, Integer
from russet.declare.settings import Setting, Support
from russet.types.timeseries import native
from russet.types.timeseries.words import AGGREGATORS, DUPLICATE_POLICIES, ENCODINGS

SMALLEST_CHUNK, LARGEST_CHUNK = 48, 1 << 20
BAD_CHUNK_SIZE = (
    f"CHUNK_SIZE value must be a multiple of 8 in the range [{SMALLEST_CHUNK} .. {LARGEST_CHUNK}]"
)
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "M": 60_000, "s": 1000, "m": 1}


class DefaultRule(NamedTuple):
    aggregator: str
    duration: int
    retention: int
    alignment: int = 0


class _DefaultRules:
    """`aggregator:duration:retention[:alignment]`, with `;` between them, as in `avg:1h:30d`."""

    def parse(self, text: str) -> tuple[DefaultRule, ...]:
        rules = []
        for part in filter(None, text.split(";")):
            name, *times = part.split(":")
            found = [self._milliseconds(time) for time in times]
            is_sound = len(found) in (2, 3) and found[0] and all(0 <= it <= INT_MAX for it in found)
            if not is_sound or name.lower() not in AGGREGATORS:
                raise ValueError(f"Invalid compaction policy: {text}")
            rules.append(DefaultRule(name.lower(), *found))
        return tuple(rules)

    def render(self, value: tuple[DefaultRule, ...]) -> str:
        return ";".join(
            ":".join([aggregator, *map(self._time, times if times[-1] else times[:-1])])
            for aggregator, *times in value
        )

    @staticmethod
    def _milliseconds(time: str) -> int:
        """Negative if it is malformed."""
        if found := re.fullmatch(r"([0-9]{1,19})([dhMsm])", time):
            return int(found[1]) * _MILLISECONDS[found[2]]
        return 0 if re.fullmatch("0+", time) else -1

    @staticmethod
    def _time(milliseconds: int) -> str:
        unit, size = next(each for each in _MILLISECONDS.items() if milliseconds % each[1] == 0)
        return f"{milliseconds // size}{unit}"


class _ChunkSize(Integer):
    def parse(self, text: str) -> int:
        if (size := super().parse(text)) % 8:
            raise ValueError(f"TSDB: {BAD_CHUNK_SIZE}")
        return size


class _Difference:
    def parse(self, text: str) -> float:
        value = parse_float(raw(text))
        if value is None or not 0 <= value <= sys.float_info.max:
            raise ValueError("argument must be a finite number that is not negative")
        return value

    def render(self, value: float) -> str:
        """With Redis's six decimals, unless that would lose something."""
        return f"{value:f}" if float(f"{value:f}") == value else repr(value)


COMPACTION_POLICY = Setting[tuple[DefaultRule, ...]](
    "ts-compaction-policy",
    _DefaultRules(),
    (),
    "The rules of a series that TS.ADD, TS.INCRBY or TS.DECRBY creates, such as `avg:1h:30d`.",
)
RETENTION = Setting(
    "ts-retention-policy", Integer(), 0, "A new series' retention in milliseconds; 0 for no limit."
)
DUPLICATE_POLICY = Setting(
    "ts-duplicate-policy",
    Choice(*DUPLICATE_POLICIES),
    "block",
    "What a new series does with a second sample at one time.",
    apply=lambda engine, name: native.set_default_policy(engine.databases[0], name),
)
CHUNK_SIZE = Setting(
    "ts-chunk-size-bytes",
    _ChunkSize(SMALLEST_CHUNK, LARGEST_CHUNK),
    4096,
    "The size to which a new series' chunks grow.",
)
ENCODING = Setting(
    "ts-encoding",
    Choice(*ENCODINGS),
    "compressed",
    "The encoding of the series that `ts-compaction-policy` creates.",
)
IGNORED_TIME = Setting(
    "ts-ignore-max-time-diff", Integer(), 0, "A new series' first operand of IGNORE."
)
IGNORED_VALUE = Setting(
    "ts-ignore-max-val-diff", _Difference(), 0.0, "A new series' second operand of IGNORE."
)
THREADS = Setting(
    "ts-num-threads",
    Integer(1, 16),
    3,
    "Redis's threads for queries across a cluster.",
    support=Support.IGNORED,
)
PROTOCOL = Setting(
    "ts-libmr-protocol",
    Choice("internal", "gears"),
    "internal",
    "Redis's protocol for queries across a cluster.",
    support=Support.IGNORED,
)


@built_in_module("timeseries", 80800)
def _library() -> Library:
    return Library(
        files="redistimeseries timeseries",
        groups="timeseries",
        arguments={
            "COMPACTION_POLICY": COMPACTION_POLICY,
            "RETENTION_POLICY": RETENTION,
            "DUPLICATE_POLICY": DUPLICATE_POLICY,
            "CHUNK_SIZE_BYTES": CHUNK_SIZE,
            "ENCODING": ENCODING,
            "CHUNK_TYPE": ENCODING,
            "IGNORE_MAX_TIME_DIFF": IGNORED_TIME,
            "IGNORE_MAX_VAL_DIFF": IGNORED_VALUE,
            "NUM_THREADS": THREADS,
            "LIBMR_PROTOCOL": PROTOCOL,
            "OSS_GLOBAL_PASSWORD": None,
        },
    )
