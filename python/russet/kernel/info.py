"""The fields of INFO. Each feature reports its own."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from russet.kernel.engine import Engine

REDIS_VERSION = "8.0.0"
"""Clients choose the features that they use by it."""

Fields: TypeAlias = Mapping[str, object]
Reporter: TypeAlias = Callable[["Engine"], Fields]

ONLY_METRICS = "metrics"
"""A section that INFO does not show."""

REPORTERS: defaultdict[str, list[Reporter]] = defaultdict(list)


def reports(section: str, *, basic: bool = False) -> Callable[[Reporter], Reporter]:
    """Declare a function that gives some fields of a section.

    A later field replaces an earlier, and `basic` fields come before all others. A value that is a
    mapping is shown as `a=1,b=2`, a `bool` as 0 or 1, and a `float` with two decimals.
    """

    def declare(reporter: Reporter) -> Reporter:
        REPORTERS[section].insert(0 if basic else len(REPORTERS[section]), reporter)
        return reporter

    return declare


def section_fields(engine: "Engine", section: str) -> dict[str, object]:
    reporters = REPORTERS.get(section, ())
    return {name: value for report in reporters for name, value in report(engine).items()}


def human_size(size: float) -> str:
    """Bytes, as the `_human` fields show them."""
    if size < 1024:
        return f"{size:.0f}B"
    power = min((int(size).bit_length() - 1) // 10, 5)
    return f"{size / 1024**power:.2f}{'BKMGTP'[power]}"
