"""How often each actor's units have been applied, at least and at most.

The bounds part only when a call ends with no reply. They live in a mapped file, which outlasts
`kill -9`, and each change is one store that leaves them true.
"""

import mmap

from tests.store.hostile.units import UNITS, read_count

INTRUDERS = ("finalizer", "weakref", "signal", "tracer", "logger", "clock", "argument")
WORKERS = ("main", "limited", "traced")
CHILDREN = ("child 1", "child 2", "child 3")
ACTORS = (*WORKERS, *INTRUDERS, *CHILDREN)
_PLACES = {(actor, unit): 0 for actor in ACTORS for unit in UNITS}
_PLACES = {pair: 2 * number for number, pair in enumerate(_PLACES)}


class Model:
    def __init__(self, path):
        with path.open("a+b") as file:
            file.truncate(16 * len(_PLACES))
            self._numbers = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def bounds(self, actor, unit):
        place = _PLACES[actor, unit]
        return self._numbers[place], self._numbers[place + 1]

    def acknowledged(self, actor):
        return sum(self.bounds(actor, unit)[0] for unit in UNITS)

    def allow(self, actor, unit, more):
        """Before units are sent, and with a negative number once they have been refused."""
        self._numbers[_PLACES[actor, unit] + 1] += more

    def confirm(self, actor, unit, count, *, unanswered=0):
        """Take in the reply to a unit, of which some more have been sent."""
        least, most = self.bounds(actor, unit)
        assert least < count <= most - unanswered, f"{actor}, {unit}: {least} < {count} <= {most}"
        self._numbers[_PLACES[actor, unit]] = count

    def settle(self, actor, unit):
        """Once the last that was sent has been confirmed, no earlier one can still be applied."""
        place = _PLACES[actor, unit]
        self._numbers[place + 1] = self._numbers[place]

    def check(self, client, place, *, may_lag=False):
        for actor, unit in _PLACES:
            least, most = self.bounds(actor, unit)
            count = read_count(client, unit, f"{actor}:{unit}")
            is_right = count <= most and (may_lag or least <= count)
            assert is_right, f"{place} has {count} of {actor}'s {unit}, not {least} to {most}"
