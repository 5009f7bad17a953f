"""A migration of slots as operators and replicas see it, and the connections that carry it."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Literal, Self

from russet.cluster.protocol.slots import COUNT, Slots, ranges, span

_SUMMARY = re.compile(r"([^:]+):(\w{40}):(\w{40}):(import|migrate):([\w-]*):([\d -]+)(?::.*)?")


@dataclass(eq=False, slots=True)
class Task:
    """Both nodes have one with the same ID. Times are Unix milliseconds, and -1 is not yet."""

    id: str
    operation: Literal["import", "migrate"]
    slots: Slots
    source: str
    destination: str
    state: str = "none"
    snapshot_state: str = "none"
    error: str = ""
    retries: int = 0
    created: int = -1
    started: int = -1
    ended: int = -1
    pause: int = 0
    """The milliseconds for which the source took no writes."""

    def __str__(self) -> str:
        return f"{self.id} ({self.operation} {self.slot_ranges})"

    @property
    def slot_ranges(self) -> str:
        return " ".join(f"{first}-{last}" for first, last in ranges(self.slots))

    @property
    def is_running(self) -> bool:
        return self.state not in ("none", "failed", "canceled", "completed")

    def summary(self) -> str:
        """What a master tells its replicas."""
        parties = f"{self.source}:{self.destination}"
        return f"{self.id}:{parties}:{self.operation}:{self.state}:{self.slot_ranges}"

    @classmethod
    def from_summary(cls, summary: str) -> Self | None:
        if not (found := _SUMMARY.fullmatch(summary)):
            return None
        slots = 0
        for word in found[6].split():
            run = re.fullmatch(r"(\d{1,5})-(\d{1,5})", word)
            if not run or not int(run[1]) <= int(run[2]) < COUNT:
                return None
            slots |= span(int(run[1]), int(run[2]))
        operation: Literal["import", "migrate"] = "import" if found[4] == "import" else "migrate"
        return cls(found[1], operation, slots, found[2], found[3], state=found[5])


@dataclass(eq=False, slots=True)
class Channel:
    """A connection from the destination to the source's port for clients.

    The `RDB` channel carries the snapshot, and the `Main` one the writes that follow it.
    """

    name: Literal["Main", "RDB"]
    heard_at: int
    is_open: bool = True
    is_throttled: bool = False
    unread: deque[bytes] = field(default_factory=deque)
    unread_size: int = 0
