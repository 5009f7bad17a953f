"""INFO, and the sections that describe commands and keys."""

import math
from collections.abc import Iterator, Mapping

from russet._core import parse_float
from russet.declare.contributions import ONLY_METRICS, Fields, reports
from russet.declare.declaration import Family
from russet.declare.replies import Reply, raw, text
from russet.declare.setting_types import Boolean, Several
from russet.declare.settings import Setting
from russet.features.monitoring.slowlog import SlowLog
from russet.kernel.engine import Connection, Engine
from russet.kernel.info import section_fields

command = Family("server", "@dangerous")

_ORDER = (
    *("server", "clients", "memory", "persistence", "threads", "stats", "replication", "cpu"),
    *("hotkeys", "modules", "commandstats", "errorstats", "latencystats", "cluster", "keyspace"),
)
_ON_REQUEST = ("commandstats", "latencystats")
_BY_NAME_ONLY = "debug"
_OF_A_SENTINEL = ("server", "clients", "stats", "cpu", "sentinel")
_UNSAFE_IN_NAMES = str.maketrans("#:\r\n", "____")
_UNSAFE_IN_VALUES = str.maketrans("\r\n", "  ")


class _Percentiles(Several):
    def parse(self, text: str) -> tuple[float, ...]:
        return tuple(map(self._parse_one, text.split()))

    def render(self, value: tuple[float, ...]) -> str:
        return " ".join(map(_decimal, value))

    def _parse_one(self, word: str) -> float:
        if (number := parse_float(raw(word))) is None:
            raise ValueError("Invalid latency-tracking-info-percentiles parameters")
        if not 0 <= number <= 100:
            raise ValueError(
                "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
            )
        return number


LATENCY_TRACKING = Setting(
    "latency-tracking", Boolean(), True, "Report how the times of each command are spread."
)
PERCENTILES = Setting(
    "latency-tracking-info-percentiles",
    _Percentiles(),
    (50.0, 99.0, 99.9),
    "The percentiles in INFO latencystats.",
)


@command(
    "loading stale sentinel",
    tips="nondeterministic_output request_policy:all_shards response_policy:special",
)
def info(call: Connection, *sections: bytes) -> Reply:
    """Describe the server, and give its statistics."""
    engine, asked = call.engine, {text(word.lower()) for word in sections} or {"default"}
    names = [
        name
        for name in offered_sections(engine)
        if asked & {name, "all", "everything"} or ("default" in asked and name not in _ON_REQUEST)
    ]
    if _BY_NAME_ONLY in asked and not engine.settings.sentinel:
        names.append(_BY_NAME_ONLY)
    shown = ["".join(_lines(name, section_fields(engine, name))) for name in names]
    return Reply.verbatim("\r\n".join(shown))


def offered_sections(engine: Engine) -> tuple[str, ...]:
    if engine.settings.sentinel:
        return _OF_A_SENTINEL
    others = (
        name
        for name in engine.catalog.points("info")
        if name not in (*_ORDER, "sentinel", _BY_NAME_ONLY, ONLY_METRICS)
    )
    return (*_ORDER, *others)


def _lines(section: str, fields: Fields) -> Iterator[str]:
    yield f"# {'CPU' if section == 'cpu' else section.capitalize()}\r\n"
    for name, value in fields.items():
        for shown in map(_shown, value if isinstance(value, list) else (value,)):
            yield f"{name.translate(_UNSAFE_IN_NAMES)}:{shown.translate(_UNSAFE_IN_VALUES)}\r\n"


def _shown(value: object) -> str:
    match value:
        case bool():
            return str(int(value))
        case float():
            return f"{value:.2f}"
        case bytes():
            return text(value)
        case Mapping():
            return ",".join(f"{name}={_shown(part)}" for name, part in value.items())
    return str(value)


def _decimal(number: float) -> str:
    return f"{number:f}".rstrip("0").removesuffix(".")


@reports("commandstats")
def _command_statistics(engine: Engine) -> Fields:
    slow = engine.part(SlowLog)
    return {
        f"cmdstat_{engine.catalog.by_number[number].name}": {
            "calls": calls,
            "usec": nanoseconds // 1000,
            "usec_per_call": nanoseconds // 1000 / max(calls, 1),
            "rejected_calls": rejected,
            "failed_calls": failed,
            **slow.statistics_of(number),
        }
        for number, (calls, nanoseconds, rejected, failed, _) in engine.command_stats().items()
    }


@reports("errorstats")
def _error_statistics(engine: Engine) -> Fields:
    return {f"errorstat_{text(code)}": {"count": n} for code, n in engine.error_stats().items()}


@reports("latencystats")
def _latency_statistics(engine: Engine) -> Fields:
    percentiles = engine.settings[PERCENTILES] if engine.settings[LATENCY_TRACKING] else ()
    return {
        f"latency_percentiles_usec_{engine.catalog.by_number[number].name}": {
            f"p{_decimal(p)}": f"{_nanoseconds_at(math.ceil(calls * p / 100), histogram) / 1e3:.3f}"
            for p in percentiles
        }
        for number, (calls, _, _, _, histogram) in engine.command_stats().items()
        if calls and percentiles
    }


def _nanoseconds_at(rank: int, histogram: list[tuple[int, int]]) -> int:
    for bound, count in histogram:
        if (rank := rank - count) <= 0:
            return bound
    return histogram[-1][0]


@reports("keyspace")
def _databases(engine: Engine) -> Fields:
    names = ("keys", "expires", "avg_ttl", "subexpiry")
    return {
        f"db{db.index}": dict(zip(names, (len(db), *db.expiry_summary()), strict=True))
        for db in engine.databases
        if len(db)
    }
