"""Commands on top-k lists, which keep track of the most frequent items."""

from russet._core import parse_float
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, CommandError, Reply, Value, wrong_arity
from russet.kernel.engine import Connection
from russet.types.sketches import labelled
from russet.types.topk import native

command = Family("topk", "module @topk")

_DEFAULT_SHAPE = (b"8", b"7", b"0.9")

_to_k, _to_width, _to_depth = (
    integer(1, 2**32 - 1, error=f"TopK: invalid {name}") for name in ("k", "width", "depth")
)


@command(
    "write denyoom @fast", key("RW insert"), name="topk.reserve", syntax="key k [width depth decay]"
)
def reserve(call: Connection, key: bytes, k: bytes, *shape: bytes) -> Reply:
    """Create a list of the k most frequent items."""
    if len(shape) not in (0, 3):
        raise wrong_arity("topk.reserve")
    native.require_vacant(call.db, key)
    width, depth, decay = shape or _DEFAULT_SHAPE
    sizes = _to_k(k), _to_width(width), _to_depth(depth)
    if (chance := parse_float(decay)) is None or not 0 < chance <= 1:
        raise CommandError("TopK: invalid decay value. must be '<= 1' & '> 0'")
    native.create(call.db, key, *sizes, chance)
    return OK


@command("write denyoom", key("RW update"), name="topk.add", arity=-3)
def add(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Count some items, and give for each the one that it pushed off the list."""
    return native.add(call.db, key, items)


@command(
    "write denyoom",
    key("RW update"),
    name="topk.incrby",
    arity=-4,
    syntax="key item increment [item increment ...]",
)
def increase(call: Connection, key: bytes, *pairs: bytes) -> Reply:
    """Add to the counts of some items, and give for each the one that it pushed off the list."""
    if len(pairs) % 2:
        raise wrong_arity("topk.incrby")
    return native.increase(call.db, key, pairs)


@command("readonly", key("RO access"), name="topk.query", arity=-3)
def query(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Say of each item whether it is on a list."""
    return native.are_leaders(call.db, key, items)


@command("readonly", key("RO access"), name="topk.count", arity=-3)
def count(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Estimate the counts of some items. An estimate can be far too low."""
    return native.estimates(call.db, key, items)


@command(
    "readonly",
    key("RO access"),
    name="topk.list",
    syntax="key [WITHCOUNT]",
    surplus=str(wrong_arity("topk.list")),
)
def ranking(call: Connection, key: bytes, option: bytes | None = None) -> Reply:
    """Give the items on a list, the most frequent first."""
    if option and not b"withcount".startswith(option.lower()):
        raise CommandError("WITHCOUNT keyword expected")
    return native.ranking(call.db, key, option is not None)


@command("readonly @fast", key("RO access"), name="topk.info")
def info(call: Connection, key: bytes) -> Value:
    """Give the figures that a list was created with."""
    return labelled(("k", "width", "depth", "decay"), native.figures(call.db, key))
