"""What features do when a server starts.

    @on_start(Phase.SERVE)
    def follow_master(engine: Engine) -> None: ...

A step that raises `ConfigError` or `OSError` ends the start with that message. To stop with the
server, a step makes a `Part`, whose `close` is called on the loop's thread.
"""

from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from russet.kernel.engine import Engine

Step: TypeAlias = Callable[["Engine"], None]


class Phase(Enum):
    CONFIGURE = auto()
    """Read directives, and files that settings name. No port is open yet."""
    LOAD = auto()
    """Read the data. The ports are bound, but no client is served yet."""
    SERVE = auto()
    """Begin tasks on the running asyncio loop."""


_STEPS: defaultdict[Phase, list[Step]] = defaultdict(list)


def on_start(phase: Phase) -> Callable[[Step], Step]:
    def declare(step: Step) -> Step:
        _STEPS[phase].append(step)
        return step

    return declare


def run_phase(engine: "Engine", phase: Phase) -> None:
    for step in _STEPS[phase]:
        step(engine)
