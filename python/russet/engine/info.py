"""The fields of INFO. Each feature reports its own."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from russet.engine.engine import Engine

Fields: TypeAlias = Mapping[str, object]
Reporter: TypeAlias = Callable[["Engine"], Fields]

REPORTERS: defaultdict[str, list[Reporter]] = defaultdict(list)


def reports(section: str) -> Callable[[Reporter], Reporter]:
    """Declare a function that gives some fields of a section. A later field replaces an earlier."""

    def declare(reporter: Reporter) -> Reporter:
        REPORTERS[section].append(reporter)
        return reporter

    return declare


def section_fields(engine: "Engine", section: str) -> dict[str, object]:
    reporters = REPORTERS.get(section, ())
    return {name: value for report in reporters for name, value in report(engine).items()}
