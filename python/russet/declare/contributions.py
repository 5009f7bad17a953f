"""Functions that a module adds to INFO, to DEBUG or to an engine's start.

    @reports("stats")
    def _fields(engine: Engine) -> Fields: ...

    @on_start(Phase.SERVE, when="replicaof")
    def _follow_master(engine: Engine) -> None: ...

With `when`, a contribution counts only if one of those settings or lines of redis.conf is given,
and otherwise its module is not even imported.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple, TypeAlias

from russet.declare.replies import Value

Fields: TypeAlias = Mapping[str, object]

ONLY_METRICS = "metrics"
"""A section that INFO does not show."""


class Phase(StrEnum):
    CONFIGURE = auto()
    """Read directives, and files that settings name. No port is open yet."""
    LOAD = auto()
    """Read the data. The ports are bound, but no client is served yet."""
    SERVE = auto()
    """Begin tasks on the running event loop."""


class Contribution(NamedTuple):
    point: str
    """What it adds to, such as `info:stats`."""
    function: Callable[..., Any]
    when: str = ""
    comes_first: bool = False


def reports(
    section: str, *, basic: bool = False, when: str = ""
) -> Callable[[Callable[[Any], Fields]], Contribution]:
    """Declare a function that takes an engine and gives some fields of a section of INFO.

    A later field replaces an earlier, and `basic` fields come before all others. A value that is a
    mapping is shown as `a=1,b=2`, a `bool` as 0 or 1, and a `float` with two decimals. A list
    gives a line for each of its items.
    """
    return lambda reporter: Contribution(f"info:{section}", reporter, when, basic)


def on_start(phase: Phase, *, when: str = "") -> Callable[[Callable[[Any], None]], Contribution]:
    """A step that raises `ConfigError` or `OSError` ends the start with that message.

    To stop with the server, a step makes a `Part`, whose `close` is called on the loop's thread.
    """
    return lambda step: Contribution(f"start:{phase}", step, when)


def debug_subcommand(handler: Callable[..., Value]) -> Contribution:
    """`debug_reload` is DEBUG RELOAD. It takes the connection, and its arguments as `bytes`."""
    name = handler.__name__.removeprefix("debug_").replace("_", "-")
    return Contribution(f"debug:{name}", handler)
