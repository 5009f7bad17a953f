"""Gates, which see a request before it runs, and observers, which see it afterwards.

Each names the flags of the commands that it cares about, and is attached to one connection or to
the whole engine only while it applies. The Rust loop calls into Python for no other request.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum, auto
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.declare.replies import Value


class Stage(IntEnum):
    """The order of the gates, which decides the error when several would refuse."""

    PROTECTED = auto()
    AUTHENTICATION = auto()
    NO_MULTI = auto()
    PERMISSION = auto()
    ROUTING = auto()
    MEMORY = auto()
    DISK = auto()
    MIN_REPLICAS = auto()
    READ_ONLY = auto()
    SUBSCRIBER = auto()
    STALE = auto()
    LOADING = auto()
    BUSY = auto()
    REPLICA_LINK = auto()
    PAUSE = auto()
    STAND_IN = auto()


class Gate(NamedTuple):
    """`check` takes a `Request`. It raises to refuse it, gives a reply in its place, or `None`."""

    stage: Stage
    flags: int
    check: Callable[[Any], Value]

    def __post_init__(self) -> None:
        object.__setattr__(self, "flags", int(self.flags))


class Observer(NamedTuple):
    """`notice` takes the connection, the command and the request's words."""

    flags: int
    notice: Callable[[Any, Command, list[bytes]], None]

    def __post_init__(self) -> None:
        object.__setattr__(self, "flags", int(self.flags))


Hook = TypeVar("Hook", Gate, Observer)
_COMPOUND = int(Flag.COMPOUND)
_PROTECTED = int(Flag.PROTECTED)
"""No compound command takes this flag on, so the gate that every engine has need not see them."""
by_stage = attrgetter("stage")


class Hooks(Generic[Hook]):
    """The gates or observers of one owner, which keep a mask of that owner's up to date."""

    __slots__ = ("_mask", "_owner", "attached")

    def __init__(self, owner: object, mask: str) -> None:
        self._owner = owner
        self._mask = mask
        self.attached: tuple[Hook, ...] = ()

    def __iter__(self) -> Iterator[Hook]:
        return iter(self.attached)

    def set(self, hook: Hook, attached: bool) -> None:
        """Attach or detach a hook. Doing either twice does no harm."""
        hooks, mask = list(self.attached), 0
        for at, other in enumerate(hooks):
            if other is hook:
                del hooks[at]
                break
        if attached:
            hooks.append(hook)
            if isinstance(hook, Gate):
                hooks.sort(key=by_stage)
        self.attached = tuple(hooks)
        for each in hooks:
            sees_compound = isinstance(each, Gate) and each.flags != _PROTECTED
            mask |= each.flags | _COMPOUND if sees_compound else each.flags
        setattr(self._owner, self._mask, mask)
