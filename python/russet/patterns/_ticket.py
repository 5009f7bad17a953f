"""What lets a script know that it has run before.

redis-py sends a command again when its reply is lost. A script that must not act twice is given a
ticket, as its last key and its last argument. It leaves a note under that key when it acts, and
looks for the note before it does.

The key is named after a lane, which carries one call at a time, so each note replaces the one
before. The server thus holds a note for each concurrent caller, however many calls they make.
"""

import contextlib
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

# With redis-py's defaults, the last of ten retries is sent within two minutes.
TICKET_LUA = """\
local ticket_key, ticket = KEYS[#KEYS], ARGV[#ARGV]
local function recall()
    local note = redis.call('GET', ticket_key)
    if note and string.sub(note, 1, #ticket) == ticket then return string.sub(note, #ticket + 1) end
end
local function remember(note, at_most_ms)
    redis.call('SET', ticket_key, ticket .. note, 'PX', math.min(at_most_ms or 300000, 300000))
end
"""

_idle_lanes: list[str] = []
os.register_at_fork(after_in_child=_idle_lanes.clear)


@dataclass(frozen=True, slots=True)
class Ticket:
    key: str
    id: str


@contextlib.contextmanager
def new_ticket(beside: str) -> Iterator[Ticket]:
    """A ticket whose key is in the slot of `beside`."""
    try:
        lane = _idle_lanes.pop()
    except IndexError:
        lane = secrets.token_hex(8)
    yield Ticket(f"{beside}:sent:{lane}", secrets.token_hex(8))
    _idle_lanes.append(lane)  # Not after an exception: that call may still be on its way.
