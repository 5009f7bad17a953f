"""The size of a Bloom filter that is created without one."""

from russet._core import parse_float
from russet.declare.replies import raw
from russet.declare.settings import Setting
from russet.types.sketches import LARGEST_CAPACITY, LARGEST_EXPANSION, ModuleInteger

HIGHEST_ERROR_RATE = 0.25
"""A higher one is taken as this."""


class _Rate:
    """It is kept as it was written."""

    def parse(self, text: str) -> str:
        if (rate := parse_float(raw(text))) is None:
            raise ValueError("Invalid value for `bf-error-rate`")
        if not 0 < rate < 1:
            raise ValueError("Value for `bf-error-rate` must be in the range (0.000000, 1.000000)")
        return text if rate <= HIGHEST_ERROR_RATE else str(HIGHEST_ERROR_RATE)

    def render(self, value: str) -> str:
        return value


ERROR_RATE = Setting(
    "bf-error-rate", _Rate(), "0.01", "The error rate of a new Bloom filter, up to 0.25."
)
INITIAL_SIZE = Setting(
    "bf-initial-size",
    ModuleInteger(1, LARGEST_CAPACITY, "bf-initial-size"),
    100,
    "The capacity of a new Bloom filter.",
)
EXPANSION_FACTOR = Setting(
    "bf-expansion-factor",
    ModuleInteger(0, LARGEST_EXPANSION, "bf-expansion-factor"),
    2,
    "How many times larger each layer of a new Bloom filter is; with 0 it does not grow.",
)
