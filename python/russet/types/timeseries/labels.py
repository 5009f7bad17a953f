"""Commands that select series by their labels."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from russet.declare.arguments import one_of
from russet.declare.declaration import Family
from russet.declare.replies import CommandError, Reply, wrong_arity
from russet.features.acl.permissions import may_read_keys
from russet.kernel.engine import Connection
from russet.types.timeseries import native
from russet.types.timeseries.ranges import RANGE_SYNTAX, read_refinements, read_times
from russet.types.timeseries.words import AGGREGATORS, Words, error, refusal

command = Family("timeseries", "module @timeseries")

_FILTER_SYNTAX = "[WITHLABELS | SELECTED_LABELS label [label ...]] FILTER matcher [matcher ...]"
_RANGES_SYNTAX = f"{RANGE_SYNTAX} {_FILTER_SYNTAX} [GROUPBY label REDUCE reducer]"
_BAD_MATCHER = "failed parsing labels"
_MOST_SELECTED = 50
_END_OF_SELECTED = {
    *(b"withlabels", b"aggregation", b"limit", b"groupby", b"reduce", b"count"),
    *(b"filter", b"filter_by_value", b"filter_by_ts"),
}
_OPERATORS = {each: re.compile(b"[^%s]+" % each) for each in (b"!=(", b"!=", b"=(", b"=")}
"""In the order that they are looked for, each with what finds the words between its characters."""

_to_reducer = one_of(
    *(name for name in AGGREGATORS if name not in ("first", "last", "twa")),
    error=error("Invalid reducer type"),
)


class _Matcher(NamedTuple):
    label: bytes
    values: list[bytes] | None
    """`None` stands for any."""
    is_negated: bool


@command("readonly", name="ts.queryindex", arity=-2)
def query_index(call: Connection, *matchers: bytes) -> Reply:
    """Give the keys of the series that satisfy every matcher, such as `room=hall`."""
    _refuse_in_cluster(call, "TS.QUERYINDEX")
    return Reply.set(native.matching_keys(call.db, _read_filter(matchers)))


@command("readonly", name="ts.mget", arity=-3, syntax=f"[LATEST] {_FILTER_SYNTAX}")
def get_many(call: Connection, *options: bytes) -> Reply:
    """Give the newest sample of each series that a filter selects."""
    _refuse_in_cluster(call, "TS.MGET")
    words = Words("ts.mget", options)
    if b"filter" not in words:
        raise wrong_arity("ts.mget")
    shown, matchers = _read_shown(words), _read_filter(words.following(b"filter"))
    _check_permissions(call, matchers)
    return native.get_many(call.db, matchers, shown, b"latest" in words)


@command("readonly", name="ts.mrange", arity=-4, syntax=_RANGES_SYNTAX)
def forwards(call: Connection, first: bytes, last: bytes, *options: bytes) -> Reply:
    """Give a range of each series that a filter selects, or of each group of them."""
    return _read_many(call, first, last, Words("ts.mrange", options), is_reversed=False)


@command("readonly", name="ts.mrevrange", arity=-4, syntax=_RANGES_SYNTAX)
def backwards(call: Connection, first: bytes, last: bytes, *options: bytes) -> Reply:
    """As TS.MRANGE, with the newest first."""
    return _read_many(call, first, last, Words("ts.mrevrange", options), is_reversed=True)


def _read_many(
    call: Connection, first: bytes, last: bytes, words: Words, *, is_reversed: bool
) -> Reply:
    _refuse_in_cluster(call, words.command.upper())
    start, end = read_times(first, last)
    *_, buckets = refinements = read_refinements(first, last, words)
    filter_at, group_at = words.place(b"filter"), words.place(b"groupby")
    if filter_at is None:
        raise refusal("missing FILTER argument")
    shown = _read_shown(words)
    if group_at is not None and group_at < filter_at:
        raise refusal("GROUPBY should always come after filter")
    if not (written := words.all[filter_at + 1 : group_at]):
        raise refusal("missing labels for filter argument")
    matchers = _read_filter(written)
    grouping = None if group_at is None else _read_grouping(words)
    if grouping and buckets and len(buckets[0]) > 1:
        raise refusal("GROUPBY is not allowed when multiple aggregators are specified")
    _check_permissions(call, matchers)
    range_ = (start, end, refinements)
    return native.read_many(call.db, matchers, shown, range_, is_reversed, grouping)


def _refuse_in_cluster(call: Connection, name: str) -> None:
    if call.engine.mode == "cluster":
        raise CommandError(
            f"ERR {name} is not allowed in cluster mode, since a node knows only the labels of "
            "its own series. Read each series by its key"
        )


def _check_permissions(call: Connection, matchers: list[_Matcher]) -> None:
    if not may_read_keys(call, lambda: native.matching_keys(call.db, matchers)):
        raise CommandError(
            "NOPERM TSDB: current user doesn't have read permission to one or more keys that "
            "match the specified filter"
        )


def _read_shown(words: Words) -> Sequence[bytes] | None:
    """The labels to give with each series, or `None` for all that it has."""
    if b"selected_labels" not in words:
        return None if b"withlabels" in words else ()
    if b"withlabels" in words:
        raise refusal("cannot accept WITHLABELS and SELECT_LABELS together")
    rest = words.following(b"selected_labels")
    names = list(itertools.takewhile(lambda word: word.lower() not in _END_OF_SELECTED, rest))
    if len(names) > _MOST_SELECTED:
        raise refusal("reached max size for SELECT_LABELS")
    if not names:
        raise refusal("SELECT_LABELS should have at least 1 parameter")
    return names


def _read_grouping(words: Words) -> tuple[bytes, str]:
    rest = words.following(b"groupby")
    if len(rest) != 3 or b"reduce" not in words:
        raise wrong_arity(words.command)
    return rest[0], _to_reducer(*words.operands(b"reduce"))


def _read_filter(words: Sequence[bytes]) -> list[_Matcher]:
    matchers = list(map(_read_matcher, words))
    if all(each.values is None or each.is_negated for each in matchers):
        raise refusal("please provide at least one matcher")
    return matchers


def _read_matcher(word: bytes) -> _Matcher:
    """`a=b`, `a!=b`, `a=(b,c)` or `a!=(b,c)`; `a=` for no such label, and `a!=` for any value."""
    operator = next((each for each in _OPERATORS if each in word), None)
    if operator is None or not (parts := _OPERATORS[operator].findall(word)):
        raise refusal(_BAD_MATCHER)
    label, value, is_negated = parts[0], b"".join(parts[1:2]), operator.startswith(b"!")
    if not operator.endswith(b"("):
        return (
            _Matcher(label, [value], is_negated) if value else _Matcher(label, None, not is_negated)
        )
    values = [] if value == b")" else value[:-1].split(b",")
    if not value.endswith(b")") or not all(values):
        raise refusal(_BAD_MATCHER)
    return _Matcher(label, values, is_negated)
