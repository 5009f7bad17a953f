"""How thorough one run is, and the order in which contenders take their turns."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    quick: bool = False
    rounds: int = 5
    only: str = ""

    def size(self, full, quick):
        return quick if self.quick else full

    def wants(self, row_name):
        """Whether `--only` lets a row through."""
        return re.search(self.only, row_name, re.IGNORECASE) is not None

    def alternate(self, contenders, measure, rounds=None):
        """Give each contender's figures, one a round, as `Row` takes them.

        `contenders` is names, or a dict from a name to what `measure` is given. Every round starts
        with another of them, so that drift in the machine's speed falls on all alike.
        """
        if not isinstance(contenders, dict):
            contenders = {name: name for name in contenders}
        names = list(contenders)
        samples = {name: [] for name in names}
        for number in range(min(rounds or self.rounds, self.rounds)):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(measure(contenders[name]))
        return samples

    def alternate_many(self, contenders, measure, rounds=None):
        """As `alternate`, for a `measure` that gives a dict of figures: samples for each key."""
        results = self.alternate(contenders, measure, rounds)
        keys = next(iter(results.values()))[0]
        return {
            key: {name: [figures[key] for figures in taken] for name, taken in results.items()}
            for key in keys
        }
