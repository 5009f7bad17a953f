"""Commands on t-digests, which estimate the quantiles of a stream of numbers."""

from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import counted_keys, key
from russet.declare.replies import OK, CommandError, Reply, Value, wrong_arity
from russet.kernel.engine import Connection
from russet.types.sketches import labelled, operand_of
from russet.types.tdigest import native

command = Family("tdigest", "module @tdigest")

_DEFAULT_COMPRESSION = 100
_WRONG_KEYWORD = "ERR T-Digest: wrong keyword"
_FIGURES = (
    *("Compression", "Capacity", "Merged nodes", "Unmerged nodes", "Merged weight"),
    *("Unmerged weight", "Observations", "Total compressions", "Memory usage"),
)

_to_compression, _to_key_count = (
    integer(
        1,
        error=f"ERR T-Digest: error parsing {name}",
        out_of_range=f"ERR T-Digest: {name} needs to be a positive integer",
    )
    for name in ("compression parameter", "numkeys")
)


@command(
    "write denyoom @fast",
    key("RW insert"),
    name="tdigest.create",
    syntax="key [COMPRESSION compression]",
)
def create(call: Connection, key: bytes, *option: bytes) -> Reply:
    """Create an empty digest. A higher compression keeps more nodes, and is more accurate."""
    if len(option) not in (0, 2):
        raise wrong_arity("tdigest.create")
    native.require_vacant(call.db, key)
    if option and b"compression" not in map(bytes.lower, option):
        raise CommandError(_WRONG_KEYWORD)
    native.create(call.db, key, _to_compression(option[1]) if option else _DEFAULT_COMPRESSION)
    return OK


@command("write denyoom @fast", key("RW delete"), name="tdigest.reset")
def reset(call: Connection, key: bytes) -> Reply:
    """Empty a digest."""
    native.reset(call.db, key)
    return OK


@command("write denyoom", key("RW insert"), name="tdigest.add", arity=-3)
def add(call: Connection, key: bytes, *values: bytes) -> Reply:
    """Add some numbers to a digest."""
    native.add(call.db, key, values)
    return OK


@command(
    "write denyoom",
    key("RW update"),
    counted_keys("RO access", 2),
    name="tdigest.merge",
    arity=-4,
    syntax="destination numkeys source [source ...] [COMPRESSION compression] [OVERRIDE]",
)
def merge(call: Connection, destination: bytes, numkeys: bytes, *words: bytes) -> Reply:
    """Add the values of some digests to another, or with OVERRIDE, put them in place of its own."""
    own_compression = native.compression(call.db, destination)
    if (count := _to_key_count(numkeys)) > len(words):
        raise wrong_arity("tdigest.merge")
    sources, options = words[:count], words[count:]
    given = operand_of(b"compression", options, wrong_arity("tdigest.merge"))
    if b"override" in map(bytes.lower, options):
        own_compression = None
    elif options and given is None:
        raise CommandError(_WRONG_KEYWORD)
    compression = own_compression if given is None else _to_compression(given)
    native.merge(call.db, destination, sources, compression, own_compression is not None)
    return OK


@command("readonly @fast", key("RO access"), name="tdigest.min")
def minimum(call: Connection, key: bytes) -> float:
    """Give the least value of a digest."""
    return native.extremes(call.db, key)[0]


@command("readonly @fast", key("RO access"), name="tdigest.max")
def maximum(call: Connection, key: bytes) -> float:
    """Give the greatest value of a digest."""
    return native.extremes(call.db, key)[1]


@command("readonly @fast", key("RO access"), name="tdigest.quantile", arity=-3)
def quantile(call: Connection, key: bytes, *quantiles: bytes) -> Reply:
    """Estimate the values below which some shares of all the values lie."""
    return native.quantiles(call.db, key, quantiles)


@command("readonly @fast", key("RO access"), name="tdigest.cdf", arity=-3)
def cdf(call: Connection, key: bytes, *values: bytes) -> Reply:
    """Estimate the share of all the values that lies below each of some."""
    return native.cdfs(call.db, key, values)


@command("readonly @fast", key("RO access"), name="tdigest.rank", arity=-3)
def rank(call: Connection, key: bytes, *values: bytes) -> Reply:
    """Estimate how many values lie below each of some."""
    return native.ranks(call.db, key, values, False)


@command("readonly @fast", key("RO access"), name="tdigest.revrank", arity=-3)
def reverse_rank(call: Connection, key: bytes, *values: bytes) -> Reply:
    """Estimate how many values lie above each of some."""
    return native.ranks(call.db, key, values, True)


@command("readonly @fast", key("RO access"), name="tdigest.byrank", arity=-3)
def by_rank(call: Connection, key: bytes, *ranks: bytes) -> Reply:
    """Estimate the values that have some ranks, from the lowest."""
    return native.values_at(call.db, key, ranks, False)


@command("readonly @fast", key("RO access"), name="tdigest.byrevrank", arity=-3)
def by_reverse_rank(call: Connection, key: bytes, *ranks: bytes) -> Reply:
    """Estimate the values that have some ranks, from the highest."""
    return native.values_at(call.db, key, ranks, True)


@command("readonly", key("RO access"), name="tdigest.trimmed_mean")
def trimmed_mean(call: Connection, key: bytes, low_quantile: bytes, high_quantile: bytes) -> float:
    """Estimate the mean of the values between two quantiles."""
    return native.trimmed_mean(call.db, key, low_quantile, high_quantile)


@command("readonly @fast", key("RO access"), name="tdigest.info")
def info(call: Connection, key: bytes) -> Value:
    """Give the figures of a digest."""
    return labelled(_FIGURES, native.figures(call.db, key))
