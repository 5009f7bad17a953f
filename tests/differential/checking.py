"""Checking a round, and cutting one that shows a difference down to its cause."""

import contextlib
from dataclasses import replace


class DifferenceError(AssertionError):
    def __init__(self, subject, **sides):
        super().__init__("\n".join([subject, *(f"{n}: {v!r:.3000}" for n, v in sides.items())]))


class Check(contextlib.ExitStack):
    """Owns the servers that it needs."""

    def compare(self, round_):
        """Play a round, and raise `DifferenceError` on a difference."""
        raise NotImplementedError

    def check(self, round_):
        """Raise on a difference, with as few of the round's requests as still show one."""
        if (difference := self._difference(round_)) is None:
            return
        shortest, difference = self._shrink(round_, difference)
        lines = (f"  {exchange.request!r:.600}" for exchange in shortest.exchanges)
        heading = f"In RESP{round_.protocol}, with {round_.limits} limits, after"
        difference.add_note("\n".join([heading, *lines]))
        raise difference

    def _difference(self, round_):
        try:
            self.compare(round_)
        except DifferenceError as difference:
            return difference
        return None

    def _shrink(self, round_, difference):
        width = len(round_.steps)
        while width := width // 2:
            for start in reversed(range(0, len(round_.steps), width)):
                steps = round_.steps[:start] + round_.steps[start + width :]
                if found := self._difference(shorter := replace(round_, steps=steps)):
                    round_, difference = shorter, found
        return round_, difference


def compare_contents(**sides):
    first, second = sides.values()
    for read in first | second:
        if first.get(read) != second.get(read):
            raise DifferenceError(f"contents: {read}", **{n: s.get(read) for n, s in sides.items()})
