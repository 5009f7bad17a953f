"""Commands on cuckoo filters, from which items can be removed."""

from typing import Annotated

from russet._core import parse_int
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.keys import key
from russet.declare.replies import OK, CommandError, Reply, Value, wrong_arity
from russet.declare.settings import Setting
from russet.kernel.engine import Connection
from russet.types.cuckoo import native
from russet.types.cuckoo.settings import (
    BUCKET_SIZE,
    EXPANSION_FACTOR,
    INITIAL_SIZE,
    LARGEST_BUCKET,
    MAX_ITERATIONS,
    MOST_ITERATIONS,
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

command = Family("cf", "module @cuckoo")

_FIGURES = (
    *("Size", "Number of buckets", "Number of filters", "Number of items inserted"),
    *("Number of items deleted", "Bucket size", "Expansion rate", "Max iterations"),
)
_INSERTION = "key [CAPACITY capacity] [NOCREATE] ITEMS item [item ...]"

_to_capacity = integer(error="Bad capacity")


def _create(call: Connection, key: bytes, capacity: int | None = None) -> None:
    settings = call.engine.settings
    shape = (settings[BUCKET_SIZE], settings[MAX_ITERATIONS], settings[EXPANSION_FACTOR])
    native.create(call.db, key, (capacity or settings[INITIAL_SIZE], *shape), False)


@command(
    "write denyoom @fast",
    key("RW insert"),
    name="cf.reserve",
    syntax="key capacity [BUCKETSIZE size] [MAXITERATIONS count] [EXPANSION factor]",
)
def reserve(call: Connection, key: bytes, capacity: bytes, *options: bytes) -> Reply:
    """Create an empty filter, which gains a table whenever an item finds no room."""

    def option(name: str, least: int, most: int, default: Setting[int]) -> int:
        malformed = f"Couldn't parse {name}"
        if (word := operand_of(name.lower().encode(), options, CommandError(malformed))) is None:
            return call.engine.settings[default]
        bounds = f"{name}: value must be in the range [{least}, {most}]"
        return integer(least, most, error=malformed, out_of_range=bounds)(word)

    if len(options) % 2:
        raise wrong_arity("cf.reserve")
    items = _to_capacity(capacity)
    iterations = option("MAXITERATIONS", 1, MOST_ITERATIONS, MAX_ITERATIONS)
    bucket_size = option("BUCKETSIZE", 1, LARGEST_BUCKET, BUCKET_SIZE)
    expansion = option("EXPANSION", 0, LARGEST_EXPANSION, EXPANSION_FACTOR)
    if not 2 * bucket_size <= items <= LARGEST_CAPACITY:
        raise CommandError(f"Capacity must be in the range [2 * BUCKETSIZE, {LARGEST_CAPACITY}]")
    native.create(call.db, key, (items, bucket_size, iterations, expansion), True)
    return OK


@command("write denyoom", key("RW insert"), name="cf.add")
def add(call: Connection, key: bytes, item: bytes) -> Reply:
    """Add an item to a filter, even if it is there already."""
    while (is_added := native.add(call.db, key, item, False)) is None:
        _create(call, key)
    return BOOLEANS[is_added]


@command("write denyoom", key("RW insert"), name="cf.addnx")
def add_if_new(call: Connection, key: bytes, item: bytes) -> Reply:
    """Add an item to a filter, unless it seems to be there."""
    while (is_added := native.add(call.db, key, item, True)) is None:
        _create(call, key)
    return BOOLEANS[is_added]


@command("write denyoom", key("RW insert"), name="cf.insert", arity=-4, syntax=_INSERTION)
def insert(call: Connection, key: bytes, *arguments: bytes) -> Reply:
    """Add items to a filter, which is created with a capacity if it is missing."""
    return _insert(call, key, arguments, must_be_new=False)


@command("write denyoom", key("RW insert"), name="cf.insertnx", arity=-4, syntax=_INSERTION)
def insert_if_new(call: Connection, key: bytes, *arguments: bytes) -> Reply:
    """Add those of some items that do not seem to be in a filter."""
    return _insert(call, key, arguments, must_be_new=True)


def _insert(
    call: Connection, key: bytes, arguments: tuple[bytes, ...], *, must_be_new: bool
) -> Reply:
    name, words = "cf.insertnx" if must_be_new else "cf.insert", iter(arguments)
    capacity, creates = None, True
    # As in RedisBloom, an option is known by its first letter.
    while (option := following(words, name)[:1].lower()) != b"i":
        if option == b"c":
            capacity = _to_capacity(following(words, name))
            least = 2 if has_run_before(call) else 2 * call.engine.settings[BUCKET_SIZE]
            if not least <= capacity <= LARGEST_CAPACITY:
                bounds = f"[cf-bucket-size * 2, {LARGEST_CAPACITY}]"
                raise CommandError(f"Capacity must be in the range {bounds}")
        elif option == b"n":
            creates = False
        else:
            raise CommandError("Unknown argument received")
    items = (following(words, name), *words)
    while (reply := native.add_many(call.db, key, items, must_be_new)) is None:
        if not creates:
            raise CommandError("ERR not found")
        _create(call, key, capacity)
    return reply


@command("readonly fast", key("RO access"), name="cf.exists")
def exists(call: Connection, key: bytes, item: bytes) -> Reply:
    """Say whether an item may be in a filter."""
    return BOOLEANS[native.contains(call.db, key, item)]


@command("readonly fast", key("RO access"), name="cf.mexists", arity=-3)
def exists_many(call: Connection, key: bytes, *items: bytes) -> Reply:
    """Say of each item whether it may be in a filter."""
    return native.contains_many(call.db, key, items)


@command("readonly fast", key("RO access"), name="cf.count")
def count(call: Connection, key: bytes, item: bytes) -> int:
    """Estimate how many times an item is in a filter."""
    return native.count(call.db, key, item)


@command("write fast", key("RW delete"), name="cf.del")
def delete(call: Connection, key: bytes, item: bytes) -> Reply:
    """Take back one addition of an item."""
    return BOOLEANS[native.remove(call.db, key, item)]


@command("write fast", key("RW update"), name="cf.compact")
def compact(call: Connection, key: bytes) -> Reply:
    """Move a filter's items to its earlier tables, and free those that are left empty."""
    native.compact(call.db, key)
    return OK


@command("readonly fast @fast", key("RO access"), name="cf.info")
def info(call: Connection, key: bytes) -> Value:
    """Give the figures of a filter."""
    return labelled(_FIGURES, native.figures(call.db, key))


@command("readonly fast", key("RO access"), name="cf.debug")
def debug(call: Connection, key: bytes) -> str:
    """Give the figures of a filter in one line."""
    _, buckets, tables, items, deletions, size, expansion, iterations = native.figures(call.db, key)
    return (
        f"bktsize:{size} buckets:{buckets} items:{items} deletes:{deletions} filters:{tables} "
        f"max_iterations:{iterations} expansion:{expansion}"
    )


@command("readonly fast", key("RO access"), name="cf.scandump")
def scandump(
    call: Connection, key: bytes, cursor: Annotated[int, integer(0, error="Invalid position")]
) -> Value:
    """Give a chunk of a filter for CF.LOADCHUNK, and the cursor from which to go on."""
    return native.chunk(call.db, key, cursor) or (0, None)


@command("write denyoom", key("RW insert update"), name="cf.loadchunk")
def loadchunk(call: Connection, key: bytes, cursor: bytes, chunk: bytes) -> Reply:
    """Restore a chunk that CF.SCANDUMP gave."""
    native.load_chunk(call.db, key, parse_int(cursor) or 0, chunk)
    return OK
