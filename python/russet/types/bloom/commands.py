"""Commands on scaling Bloom filters."""

from typing import Annotated, NamedTuple

from russet._core import Converter, parse_float
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, CommandError, Reply, Value, raw, wrong_arity
from russet.declare.settings import Settings
from russet.kernel.engine import Connection
from russet.types.bloom import native
from russet.types.bloom.settings import (
    ERROR_RATE,
    EXPANSION_FACTOR,
    HIGHEST_ERROR_RATE,
    INITIAL_SIZE,
)
from russet.types.sketches import (
    BOOLEANS,
    LARGEST_CAPACITY,
    LARGEST_EXPANSION,
    following,
    has_run_before,
    labelled,
    operand_of,
)

command = Family("bf", "module @bloom")

_FIGURES = {
    b"capacity": "Capacity",
    b"size": "Size",
    b"filters": "Number of filters",
    b"items": "Number of items inserted",
    b"expansion": "Expansion rate",
}
_BAD_CAPACITY = f"ERR capacity must be in the range [1, {LARGEST_CAPACITY}]"


class _Sizing(NamedTuple):
    capacity: int
    error_rate: float
    expansion: int
    scales: bool


def _error_rate(malformed: str, out_of_range: str) -> "Converter[float]":
    def parse(word: bytes) -> float:
        rate = parse_float(word)
        if rate is None or not 0 < rate < 1:
            raise CommandError(malformed if rate is None else out_of_range)
        return min(rate, HIGHEST_ERROR_RATE)

    return Converter.parsed(parse)


_to_rate = _error_rate(
    "ERR bad error rate", "ERR error rate must be in the range (0.000000, 1.000000)"
)
_to_capacity = integer(1, error="ERR bad capacity", out_of_range=_BAD_CAPACITY)
_to_expansion = integer(error="ERR bad expansion")
_to_inserted_rate = _error_rate("Bad error rate", "Bad error rate")
_to_inserted_capacity = integer(1, error="Bad capacity")
_to_inserted_expansion = integer(0, LARGEST_EXPANSION, error="Bad expansion")


def _default_sizing(call: Connection) -> _Sizing:
    # The releases whose logs leave the size unsaid had no settings for it.
    settings = Settings() if native.is_from_own_log(call.db) else call.engine.settings
    rate, expansion = _to_rate(raw(settings[ERROR_RATE])), settings[EXPANSION_FACTOR]
    return _Sizing(settings[INITIAL_SIZE], rate, expansion, expansion > 0)


def _limit_capacity(call: Connection, capacity: int, error: str) -> int:
    if capacity > LARGEST_CAPACITY and not has_run_before(call):
        raise CommandError(error)
    return capacity


def _create_and_add(
    call: Connection, key: bytes, items: tuple[bytes, ...], sizing: _Sizing
) -> Value:
    native.create(call.db, key, sizing, False)
    return native.add_many(call.db, key, items)


@command(
    "write denyoom @fast",
    key("RW insert"),
    name="bf.reserve",
    syntax="key error-rate capacity [EXPANSION factor] [NONSCALING]",
)
def reserve(
    call: Connection, key: bytes, error_rate: bytes, capacity: bytes, *options: bytes
) -> Reply:
    """Create an empty filter, which gains a larger layer whenever it is full."""
    if len(options) > 3:
        raise wrong_arity("bf.reserve")
    rate = _to_rate(error_rate)
    items = _limit_capacity(call, _to_capacity(capacity), _BAD_CAPACITY)
    *_, expansion, scales = _default_sizing(call)
    scales &= b"nonscaling" not in map(bytes.lower, options)
    if (factor := operand_of(b"expansion", options, CommandError("ERR no expansion"))) is not None:
        if (expansion := _to_expansion(factor)) and not scales:
            raise CommandError("Nonscaling filters cannot expand")
        if not 0 <= expansion <= LARGEST_EXPANSION:
            raise CommandError(f"ERR expansion must be in the range [0, {LARGEST_EXPANSION}]")
    native.create(call.db, key, _Sizing(items, rate, expansion, scales and expansion > 0), True)
    return OK


@command("write denyoom", key("RW insert"), name="bf.add")
def add(call: Connection, key: bytes, item: bytes) -> Reply:
    """Add an item to a filter, and say whether it is certainly new."""
    while (is_new := native.add(call.db, key, item)) is None:
        native.create(call.db, key, _default_sizing(call), False)
    return BOOLEANS[is_new]


@command("write denyoom", key("RW insert"), name="bf.madd", arity=-3)
def add_many(call: Connection, key: bytes, *items: bytes) -> Value:
    """Add items to a filter, and say of each whether it is certainly new."""
    reply = native.add_many(call.db, key, items)
    return reply or _create_and_add(call, key, items, _default_sizing(call))


@command(
    "write denyoom",
    key("RW insert"),
    name="bf.insert",
    arity=-4,
    syntax="key [CAPACITY capacity] [ERROR error-rate] [EXPANSION factor] [NOCREATE] [NONSCALING] "
    "ITEMS item [item ...]",
)
def insert(call: Connection, key: bytes, *arguments: bytes) -> Value:
    """Add items to a filter, which is created as the options say if it is missing."""
    (capacity, rate, expansion, scales), creates = _default_sizing(call), True
    words = iter(arguments)
    # As in RedisBloom, an option is known by its first letters.
    while not (option := following(words, "bf.insert").lower()).startswith(b"i"):
        if option.startswith(b"c"):
            capacity = _to_inserted_capacity(following(words, "bf.insert"))
            _limit_capacity(call, capacity, "Bad capacity")
        elif option.startswith(b"er"):
            rate = _to_inserted_rate(following(words, "bf.insert"))
        elif option.startswith(b"e"):
            expansion = _to_inserted_expansion(following(words, "bf.insert"))
        elif not option.startswith(b"n"):
            raise CommandError("Unknown argument received")
        elif option[2:3] == b"c":
            creates = False
        else:
            scales = False
    items = (following(words, "bf.insert"), *words)
    if reply := native.add_many(call.db, key, items):
        return reply
    if not creates:
        raise CommandError("ERR not found")
    sizing = _Sizing(capacity, rate, expansion, scales and expansion > 0)
    return _create_and_add(call, key, items, sizing)


@command("readonly fast", key("RO access"), name="bf.exists")
def exists(call: Connection, key: bytes, item: bytes) -> Reply:
    """Say whether an item may have been added to a filter."""
    return BOOLEANS[native.contains(call.db, key, item)]


@command("readonly fast", key("RO access"), name="bf.mexists", arity=-3)
def exists_many(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Say of each item whether it may have been added to a filter."""
    return native.contains_many(call.db, key, items)


@command("readonly fast @fast", key("RO access"), name="bf.card")
def cardinality(call: Connection, key: bytes) -> int:
    """Count the items that a filter has taken as new."""
    return native.len(call.db, key)


@command(
    "readonly fast @fast",
    key("RO access"),
    name="bf.info",
    syntax="key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]",
    surplus=str(wrong_arity("bf.info")),
)
def info(call: Connection, key: bytes, figure: bytes | None = None) -> Value:
    """Give the figures of a filter, or one of them."""
    size, expansion, layers = native.figures(call.db, key)
    capacity, items = (sum(layer[at] for layer in layers) for at in (3, 4))
    figures = (capacity, size, len(layers), items, expansion)
    if figure is None:
        return labelled(list(_FIGURES.values()), figures)
    if (name := figure.lower()) not in _FIGURES:
        raise CommandError("Invalid information value")
    value = figures[list(_FIGURES).index(name)]
    return labelled([_FIGURES[name]], [value]) if call.protocol == 3 else [value]


@command("readonly fast", key("RO access"), name="bf.debug")
def debug(call: Connection, key: bytes) -> list[str]:
    """Describe each layer of a filter."""
    *_, layers = native.figures(call.db, key)
    lines = [
        f"bytes:{size} bits:{8 * size} hashes:{probes} hashwidth:{width} capacity:{capacity} "
        f"size:{items} ratio:{rate:g}"
        for size, probes, width, capacity, items, rate in layers
    ]
    return [f"size:{sum(layer[4] for layer in layers)}", *lines]


_to_cursor = integer(error="Second argument must be numeric")


@command("readonly fast", key("RO access"), name="bf.scandump")
def scandump(call: Connection, key: bytes, cursor: bytes) -> Value:
    """Give a chunk of a filter for BF.LOADCHUNK, and the cursor from which to go on."""
    try:
        start = _to_cursor(cursor)
    except CommandError:
        native.figures(call.db, key)  # An error about the key comes first.
        raise
    return native.chunk(call.db, key, start) or (0, b"")


@command("write denyoom", key("RW insert update"), name="bf.loadchunk")
def loadchunk(
    call: Connection,
    key: bytes,
    cursor: Annotated[int, integer(error="ERR Second argument must be numeric")],
    chunk: bytes,
) -> Reply:
    """Restore a chunk that BF.SCANDUMP gave."""
    native.load_chunk(call.db, key, cursor, chunk)
    return OK
