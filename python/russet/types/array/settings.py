"""The settings that decide how arrays are laid out."""

from russet.declare.setting_types import Integer
from russet.declare.settings import Setting
from russet.kernel.engine import Engine


class _SliceSize(Integer):
    def parse(self, text: str) -> int:
        if (size := super().parse(text)).bit_count() != 1:
            raise ValueError("array-slice-size must be a power of two")
        return size


def _apply_kmax(engine: Engine, kmax: int) -> None:
    if 0 < kmax <= engine.settings[SPARSE_KMIN]:
        raise ValueError("array-sparse-kmax must be greater than array-sparse-kmin when non-zero")
    engine.keyspace.set_limit(SPARSE_KMAX.name, kmax)


def _apply_kmin(engine: Engine, kmin: int) -> None:
    if 0 < engine.settings[SPARSE_KMAX] <= kmin:
        raise ValueError("array-sparse-kmin must be less than array-sparse-kmax")
    engine.keyspace.set_limit(SPARSE_KMIN.name, kmin)


SLICE_SIZE = Setting(
    "array-slice-size",
    _SliceSize(256, 65536),
    4096,
    "How many indexes make a slice of a new array; a power of two.",
    apply=lambda engine, size: engine.keyspace.set_limit("array-slice-size", size),
)
SPARSE_KMAX: Setting[int] = Setting(
    "array-sparse-kmax",
    Integer(0, 256),
    10,
    "The most elements in a sparse slice of an array; with 0, every slice is dense.",
    apply=_apply_kmax,
)
SPARSE_KMIN: Setting[int] = Setting(
    "array-sparse-kmin",
    Integer(0, 256),
    5,
    "A dense slice of an array turns sparse when it is left with so few elements.",
    apply=_apply_kmin,
)
