"""A row of a table: each contender's figure in each round, and russet's ratio to the best peer."""

from dataclasses import dataclass
from statistics import geometric_mean, median


@dataclass(frozen=True)
class Target:
    ratio: float
    is_ceiling: bool

    def is_met_by(self, ratio):
        return ratio <= self.ratio if self.is_ceiling else ratio >= self.ratio

    def __str__(self):
        return f"{'≤' if self.is_ceiling else '≥'} {self.ratio:g}"


def at_least(ratio):
    return Target(ratio, is_ceiling=False)


def at_most(ratio):
    return Target(ratio, is_ceiling=True)


@dataclass
class Row:
    """`samples` holds a figure a round for "russet" and for each peer.

    With no peer among them, a target bounds russet's figure itself.
    """

    name: str
    unit: str
    samples: dict[str, list[float]]
    target: Target | None = None
    lower_is_better: bool = False

    @classmethod
    def mean_of(cls, rows, target=None):
        """The geometric mean of some rows' ratios, round by round."""
        rounds = zip(*(row.ratios for row in rows), strict=True)
        return cls("Geometric mean", "ratio", {"russet": list(map(geometric_mean, rounds))}, target)

    @property
    def medians(self):
        return {contender: median(figures) for contender, figures in self.samples.items()}

    @property
    def best_peer(self):
        peers = {name: figure for name, figure in self.medians.items() if name != "russet"}
        return (min if self.lower_is_better else max)(peers, key=peers.get, default=None)

    @property
    def ratios(self):
        """Russet's figure over the best peer's, in each round."""
        if self.best_peer is None:
            return self.samples["russet"]
        pairs = zip(self.samples["russet"], self.samples[self.best_peer], strict=True)
        return [ours / theirs if theirs else float("inf") for ours, theirs in pairs]

    @property
    def ratio(self):
        return median(self.ratios)

    @property
    def has_ratio(self):
        return self.best_peer is not None or self.unit == "ratio"

    @property
    def is_missed(self):
        return self.target is not None and not self.target.is_met_by(self.ratio)
