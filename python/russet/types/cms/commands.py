"""Commands on count-min sketches, which estimate how often each item has been counted."""

from russet._core import parse_float
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import counted_keys, key
from russet.declare.replies import OK, CommandError, Reply, Value, wrong_arity
from russet.kernel.engine import Connection
from russet.types.cms import native
from russet.types.sketches import labelled

command = Family("cms", "module @cms")

_to_width = integer(1, error="CMS: invalid width")
_to_depth = integer(1, error="CMS: invalid depth")
_to_key_count = integer(
    1, error="CMS: invalid numkeys", out_of_range="CMS: Number of keys must be positive"
)


def _to_share(word: bytes, name: str) -> float:
    if (share := parse_float(word)) is None or not 0 < share < 1:
        raise CommandError(f"CMS: invalid {name} value")
    return share


@command("write denyoom @fast", key("RW insert"), name="cms.initbydim")
def create_by_dimensions(call: Connection, key: bytes, width: bytes, depth: bytes) -> Reply:
    """Create a sketch of so many counters in each of so many rows."""
    native.require_vacant(call.db, key)
    native.create(call.db, key, _to_width(width), _to_depth(depth))
    return OK


@command("write denyoom @fast", key("RW insert"), name="cms.initbyprob")
def create_by_probability(call: Connection, key: bytes, error: bytes, probability: bytes) -> Reply:
    """Create a sketch that is seldom too high by more than a share of its total."""
    native.require_vacant(call.db, key)
    shares = _to_share(error, "overestimation"), _to_share(probability, "prob")
    width, depth = native.dimensions_for(*shares)
    native.create(call.db, key, width, depth)
    # Another machine's logarithm could round the other way.
    call.record_as(b"CMS.INITBYDIM", key, b"%d" % width, b"%d" % depth)
    return OK


@command(
    "write denyoom",
    key("RW update"),
    name="cms.incrby",
    arity=-4,
    syntax="key item increment [item increment ...]",
)
def increase(call: Connection, key: bytes, *pairs: bytes) -> Reply:
    """Add to the counts of some items, and give their estimates."""
    if len(pairs) % 2:
        raise wrong_arity("cms.incrby")
    return native.increase(call.db, key, pairs)


@command("readonly", key("RO access"), name="cms.query", arity=-3)
def query(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Estimate the counts of some items. An estimate is never too low."""
    return native.estimates(call.db, key, items)


@command(
    "write denyoom",
    key("RW update"),
    counted_keys("RO access", 2),
    name="cms.merge",
    arity=-4,
    syntax="destination numkeys source [source ...] [WEIGHTS weight [weight ...]]",
)
def merge(call: Connection, destination: bytes, numkeys: bytes, *words: bytes) -> Reply:
    """Replace the counts of a sketch with the weighted sum of some of the same dimensions."""
    native.require_sketch(call.db, destination)
    count, lowered = _to_key_count(numkeys), [word.lower() for word in words]
    if b"weights" not in lowered:
        if len(words) != count:
            raise CommandError("CMS: wrong number of keys")
    elif lowered.index(b"weights") != count or len(words) != 2 * count + 1:
        raise CommandError("CMS: wrong number of keys/weights")
    native.merge(call.db, destination, words[:count], words[count + 1 :])
    return OK


@command("readonly @fast", key("RO access"), name="cms.info")
def info(call: Connection, key: bytes) -> Value:
    """Give the dimensions of a sketch, and the sum of its increments."""
    return labelled(("width", "depth", "count"), native.figures(call.db, key))
