"""Commands on scaling Bloom filters, which answer as those of the RedisBloom module do."""

from typing import Annotated

from russet._core import Converter, parse_float
from russet.declare.arguments import INT_MAX, integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, wrong_arity
from russet.kernel.engine import Connection
from russet.types.bloom import native

command = Family("bf", "@bloom")

_DEFAULT_EXPANSION = 2
_DEFAULT_SIZING = (100, 0.01, _DEFAULT_EXPANSION)
_HIGHEST_ERROR_RATE = 0.25
_LARGEST_EXPANSION = 32768
_FIGURES = {
    b"capacity": Reply.status("Capacity"),
    b"size": Reply.status("Size"),
    b"filters": Reply.status("Number of filters"),
    b"items": Reply.status("Number of items inserted"),
    b"expansion": Reply.status("Expansion rate"),
}


def _error_rate(malformed: str, out_of_range: str) -> "Converter[float]":
    def parse(word: bytes) -> float:
        rate = parse_float(word)
        if rate is None or not 0 < rate < 1:
            raise CommandError(malformed if rate is None else out_of_range)
        return min(rate, _HIGHEST_ERROR_RATE)

    return Converter.parsed(parse)


ErrorRate = Annotated[
    float,
    _error_rate("ERR bad error rate", "ERR error rate must be in the range (0.000000, 1.000000)"),
]
Capacity = Annotated[
    int,
    integer(
        1,
        error="ERR bad capacity",
        out_of_range=f"ERR capacity must be in the range [1, {INT_MAX}]",
    ),
]
_to_expansion = integer(
    0,
    _LARGEST_EXPANSION,
    error="ERR bad expansion",
    out_of_range=f"ERR expansion must be in the range [0, {_LARGEST_EXPANSION}]",
)
_to_inserted_rate = _error_rate("Bad error rate", "Bad error rate")
_to_inserted_capacity = integer(1, error="Bad capacity")
_to_inserted_expansion = integer(0, _LARGEST_EXPANSION, error="Bad expansion")


@command(
    "write denyoom fast",
    key("RW insert"),
    name="bf.reserve",
    syntax="key error-rate capacity [EXPANSION factor] [NONSCALING]",
)
def reserve(
    call: Connection, key: bytes, error_rate: ErrorRate, capacity: Capacity, *options: bytes
) -> Reply:
    """Create an empty filter, which gains a larger layer whenever it is full."""
    if len(options) > 3:
        raise wrong_arity("bf.reserve")
    words = [word.lower() for word in options]
    scales = b"nonscaling" not in words
    match [word for word in words if word != b"nonscaling"]:
        case []:
            expansion = _DEFAULT_EXPANSION if scales else 0
        case [b"expansion"]:
            raise CommandError("ERR no expansion")
        case [b"expansion", factor]:
            expansion = _to_expansion(factor)
        case _:
            raise CommandError(SYNTAX)
    if expansion and not scales:
        raise CommandError("Nonscaling filters cannot expand")
    native.reserve(call.db, key, (capacity, error_rate, expansion))
    return OK


@command("write denyoom", key("RW access insert"), name="bf.add")
def add(call: Connection, key: bytes, item: bytes) -> Reply:
    """Add an item to a filter, and say whether it is certainly new."""
    return native.add(call.db, key, (item,), _DEFAULT_SIZING, False)


@command("write denyoom", key("RW access insert"), name="bf.madd", arity=-3)
def add_many(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Add items to a filter, and say of each whether it is certainly new."""
    return native.add(call.db, key, items, _DEFAULT_SIZING, True)


@command(
    "write denyoom",
    key("RW access insert"),
    name="bf.insert",
    arity=-4,
    syntax="key [CAPACITY capacity] [ERROR error-rate] [EXPANSION factor] [NOCREATE] [NONSCALING] "
    "ITEMS item [item ...]",
)
def insert(call: Connection, key: bytes, *arguments: bytes) -> Reply:
    """Add items to a filter, which is created as the options say if it is missing."""
    capacity, error_rate, expansion = _DEFAULT_SIZING
    creates = scales = True
    words = iter(arguments)

    def following() -> bytes:
        if (word := next(words, None)) is None:
            raise wrong_arity("bf.insert")
        return word

    while (option := following().lower()) != b"items":
        match option:
            case b"capacity":
                capacity = _to_inserted_capacity(following())
            case b"error":
                error_rate = _to_inserted_rate(following())
            case b"expansion":
                expansion = _to_inserted_expansion(following())
            case b"nocreate":
                creates = False
            case b"nonscaling":
                scales = False
            case _:
                raise CommandError("Unknown argument received")
    sizing = (capacity, error_rate, expansion if scales else 0)
    return native.add(call.db, key, (following(), *words), sizing if creates else None, True)


@command("readonly fast", key("RO access"), name="bf.exists")
def exists(call: Connection, key: bytes, item: bytes) -> Reply:
    """Say whether an item may have been added to a filter."""
    return native.contains(call.db, key, (item,), False)


@command("readonly fast", key("RO access"), name="bf.mexists", arity=-3)
def exists_many(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Say of each item whether it may have been added to a filter."""
    return native.contains(call.db, key, items, True)


@command("readonly fast", key("RO access"), name="bf.card")
def cardinality(call: Connection, key: bytes) -> int:
    """Count the items that a filter has taken as new."""
    return native.len(call.db, key)


@command(
    "readonly fast",
    key("RO access"),
    name="bf.info",
    syntax="key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]",
    surplus=str(wrong_arity("bf.info")),
)
def info(call: Connection, key: bytes, figure: bytes | None = None) -> Value:
    """Give the figures of a filter, or one of them."""
    figures = dict(zip(_FIGURES.values(), native.figures(call.db, key), strict=True))
    if figure is None:
        return figures
    if (label := _FIGURES.get(figure.lower())) is None:
        raise CommandError("Invalid information value")
    return {label: figures[label]} if call.protocol == 3 else [figures[label]]


@command("readonly fast", key("RO access"), name="bf.scandump")
def scandump(
    call: Connection,
    key: bytes,
    cursor: Annotated[int, integer(0, error="Second argument must be numeric")],
) -> Value:
    """Give a chunk of a filter for BF.LOADCHUNK, and the cursor from which to go on."""
    return native.chunk(call.db, key, cursor)


@command("write denyoom", key("RW insert update"), name="bf.loadchunk")
def loadchunk(
    call: Connection,
    key: bytes,
    cursor: Annotated[int, integer(0, error="ERR Second argument must be numeric")],
    chunk: bytes,
) -> Reply:
    """Restore a chunk that BF.SCANDUMP gave."""
    native.load_chunk(call.db, key, cursor, chunk)
    return OK
