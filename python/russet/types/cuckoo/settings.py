"""The shape of a cuckoo filter that is created without one, and how far any may grow."""

from russet.declare.settings import Setting
from russet.kernel.engine import Engine
from russet.types.sketches import LARGEST_CAPACITY, LARGEST_EXPANSION, ModuleInteger

LARGEST_BUCKET = 255
MOST_ITERATIONS = 65535


def _check_bucket_size(engine: Engine, size: int) -> None:
    if size > (most := engine.settings[INITIAL_SIZE] // 2):
        raise ValueError(f"Value for `cf-bucket-size` must be in the range [1, {most}]")


def _check_initial_size(engine: Engine, size: int) -> None:
    if size < (least := 2 * engine.settings[BUCKET_SIZE]):
        bounds = f"[{least}, {LARGEST_CAPACITY}]"
        raise ValueError(f"Value for `cf-initial-size` must be in the range {bounds}")


BUCKET_SIZE: Setting[int] = Setting(
    "cf-bucket-size",
    ModuleInteger(1, LARGEST_BUCKET, "cf-bucket-size"),
    2,
    "How many items a bucket of a new cuckoo filter holds.",
    apply=_check_bucket_size,
)
INITIAL_SIZE: Setting[int] = Setting(
    "cf-initial-size",
    ModuleInteger(2, LARGEST_CAPACITY, "cf-initial-size"),
    1024,
    "The capacity of a new cuckoo filter, which is at least two buckets.",
    apply=_check_initial_size,
)
MAX_ITERATIONS = Setting(
    "cf-max-iterations",
    ModuleInteger(1, MOST_ITERATIONS, "cf-max-iterations"),
    20,
    "How many items a new cuckoo filter moves to make room for one.",
)
EXPANSION_FACTOR = Setting(
    "cf-expansion-factor",
    ModuleInteger(0, LARGEST_EXPANSION, "cf-expansion-factor"),
    1,
    "How many times larger each table of a new cuckoo filter is; with 0 it does not grow.",
)
MAX_EXPANSIONS = Setting(
    "cf-max-expansions",
    ModuleInteger(1, 65536, "cf-max-expansions"),
    32,
    "A cuckoo filter with this many tables takes no more items.",
    apply=lambda engine, value: engine.keyspace.set_limit("cf-max-expansions", value),
)
