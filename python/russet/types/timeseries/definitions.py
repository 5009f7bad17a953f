"""Commands that create, change and describe a series and its rules."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from russet._core import Converter, key_slot
from russet.declare.arguments import integer, one_of
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, Reply, wrong_arity
from russet.declare.settings import Setting
from russet.kernel.engine import Connection
from russet.types.timeseries import module, native
from russet.types.timeseries.words import (
    DUPLICATE_POLICIES,
    ENCODINGS,
    Words,
    error,
    natural,
    refusal,
)

command = Family("timeseries", "module @timeseries")

T = TypeVar("T")
_Definition: TypeAlias = tuple[
    tuple[int, int, str | None, tuple[int, float]], bool, Sequence[bytes]
]

POLICY_SYNTAX = "<BLOCK | FIRST | LAST | MIN | MAX | SUM>"
_ALTERABLE_SYNTAX = (
    f"[RETENTION milliseconds] [CHUNK_SIZE bytes] [DUPLICATE_POLICY {POLICY_SYNTAX}] "
    "[IGNORE max-time-diff max-value-diff] [LABELS label value [label value ...]]"
)
CREATION_SYNTAX = f"[ENCODING <COMPRESSED | UNCOMPRESSED>] {_ALTERABLE_SYNTAX}"

_BAD_RETENTION = "Couldn't parse RETENTION"
_BAD_CHUNK_SIZE = "Couldn't parse CHUNK_SIZE"
_BAD_IGNORE = "Couldn't parse IGNORE"
_FILTER_PUNCTUATION = re.compile(rb"[(),]")

_to_retention = integer(0, error=error(_BAD_RETENTION), out_of_range=f"TSDB: {_BAD_RETENTION}")
_to_chunk_size = integer(error=error(_BAD_CHUNK_SIZE))
_to_encoding = one_of(*ENCODINGS, error=error("unknown ENCODING parameter"))
_to_policy = one_of(*DUPLICATE_POLICIES, error=error("Unknown DUPLICATE_POLICY"))
_to_ignored_time = integer(error=error(_BAD_IGNORE))
_to_ignored_value = Converter.double(error(_BAD_IGNORE))
_to_alignment = natural("Couldn't parse alignTimestamp")


class _Options(NamedTuple):
    """`None` for each that was not given."""

    labels: Sequence[bytes] | None
    retention: int | None
    chunk_size: int | None
    is_compressed: bool
    policy: str | None
    ignored: tuple[int, float] | None


@command("write denyoom @fast", key("RW insert"), name="ts.create", syntax=f"key {CREATION_SYNTAX}")
def create(call: Connection, key: bytes, *options: bytes) -> Reply:
    """Create an empty series."""
    native.create(call.db, key, _define(call, Words("ts.create", options)), ())
    call.db.notify(b"d", "ts.create", key)
    return OK


@command("write denyoom", key("RW update"), name="ts.alter", syntax=f"key {_ALTERABLE_SYNTAX}")
def alter(call: Connection, key: bytes, *options: bytes) -> Reply:
    """Change the options of a series, or replace its labels."""
    given = _read_options(Words("ts.alter", options))
    settings = (given.retention, given.chunk_size, given.policy, given.ignored)
    native.alter(call.db, key, settings, given.labels)
    return OK


@command(
    "write fast",
    key("RW access update"),
    key("RW access update", 2),
    name="ts.createrule",
    arity=-5,
    syntax="source-key destination-key AGGREGATION aggregator bucket-duration [align-timestamp]",
)
def create_rule(call: Connection, source: bytes, destination: bytes, *options: bytes) -> Reply:
    """Have each bucket of one series summed up as a sample of another."""
    words = Words("ts.createrule", options)
    if len(options) > 4 or len(options) < 3 or b"aggregation" not in words:
        raise wrong_arity("ts.createrule")
    (aggregator, *others), duration = words.aggregation()
    alignment = _to_alignment(options[3]) if len(options) == 4 else 0
    if others:
        raise refusal("CREATERULE requires exactly one aggregation type")
    native.create_rule(call.db, source, destination, (aggregator, duration, alignment))
    return OK


@command("write @fast", key("RW update"), key("RW update", 2), name="ts.deleterule")
def delete_rule(call: Connection, source_key: bytes, destination_key: bytes) -> Reply:
    """Remove a rule. Both series keep their samples."""
    native.delete_rule(call.db, source_key, destination_key)
    return OK


@command(
    "readonly @fast",
    key("RO access"),
    name="ts.info",
    syntax="key [DEBUG]",
    surplus=str(wrong_arity("ts.info")),
)
def info(call: Connection, key: bytes, option: bytes = b"") -> Reply:
    """Give the figures, options, labels and rules of a series."""
    return native.describe(call.db, key, option.lower() == b"debug")


def create_for_sample(call: Connection, key: bytes, words: Words) -> None:
    """Create the series that a sample is for, with the rules of `ts-compaction-policy`."""
    definition = _define(call, words)
    native.create(call.db, key, definition, list(_default_compactions(call, key, definition[2])))


def _default_compactions(
    call: Connection, key: bytes, labels: Sequence[bytes]
) -> Iterator[tuple[bytes, _Definition, tuple[str, int, int]]]:
    settings = call.engine.settings
    for aggregator, duration, retention, alignment in settings[module.COMPACTION_POLICY]:
        name, bucket = aggregator.upper().encode(), b"%d" % duration
        compaction = b"_".join([key, name, bucket, *[b"%d" % alignment] * (alignment > 0)])
        if call.engine.mode != "cluster" or key_slot(compaction) == key_slot(key):
            definition = (
                (retention, settings[module.CHUNK_SIZE], None, (0, 0.0)),
                settings[module.ENCODING] == "compressed",
                (*labels, b"aggregation", name, b"time_bucket", bucket),
            )
            yield compaction, definition, (aggregator, duration, alignment)


def _define(call: Connection, words: Words) -> _Definition:
    given, settings = _read_options(words), call.engine.settings

    def chosen(value: T | None, default: Setting[T]) -> T:
        return settings[default] if value is None else value

    options = (
        chosen(given.retention, module.RETENTION),
        chosen(given.chunk_size, module.CHUNK_SIZE),
        chosen(given.policy, module.DUPLICATE_POLICY),
        given.ignored or (settings[module.IGNORED_TIME], settings[module.IGNORED_VALUE]),
    )
    return options, given.is_compressed, given.labels or ()


def _read_options(words: Words) -> _Options:
    return _Options(
        _read_labels(words) if b"labels" in words else None,
        _read_retention(words) if b"retention" in words else None,
        _read_chunk_size(words) if b"chunk_size" in words else None,
        _asks_for_compression(words),
        _read_policy(words) if b"duplicate_policy" in words else None,
        _read_ignored(words) if b"ignore" in words else None,
    )


def _read_labels(words: Words) -> Sequence[bytes]:
    rest = words.following(b"labels")
    labels = rest[: len(rest) // 2 * 2]
    if not all(labels) or any(map(_FILTER_PUNCTUATION.search, labels[1::2])):
        raise refusal("Couldn't parse LABELS")
    return labels


def _read_retention(words: Words) -> int:
    return _to_retention(*words.operands(b"retention", 1, _BAD_RETENTION))


def _read_chunk_size(words: Words) -> int:
    size = _to_chunk_size(*words.operands(b"chunk_size", 1, _BAD_CHUNK_SIZE))
    if size % 8 or not module.SMALLEST_CHUNK <= size <= module.LARGEST_CHUNK:
        raise refusal(module.BAD_CHUNK_SIZE)
    return size


def _asks_for_compression(words: Words) -> bool:
    if b"encoding" in words:
        return _to_encoding(*words.operands(b"encoding")) == "compressed"
    return b"uncompressed" not in words


def _read_policy(words: Words) -> str:
    return _to_policy(*words.operands(b"duplicate_policy", 1, "Couldn't parse DUPLICATE_POLICY"))


def _read_ignored(words: Words) -> tuple[int, float]:
    time, value = words.operands(b"ignore", 2, _BAD_IGNORE)
    ignored = _to_ignored_time(time), _to_ignored_value(value)
    if min(ignored) < 0:
        raise refusal("IGNORE arguments cannot be negative")
    return ignored
