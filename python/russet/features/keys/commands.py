"""Commands on keys of any type."""

from russet._core import Db
from russet.declare.argument_types import Cursor
from russet.declare.arguments import Int32, to_int32
from russet.declare.declaration import Family
from russet.declare.keys import key, keys
from russet.declare.replies import NO_SUCH_KEY, OK, SYNTAX, CommandError, Reply
from russet.declare.setting_types import Boolean
from russet.declare.settings import Setting
from russet.features.keys.members import read_scan_options
from russet.kernel.engine import Connection

command = Family("generic", "@keyspace")

_SUMMED = "request_policy:multi_shard response_policy:agg_sum"
_SAME_OBJECT = "ERR source and destination objects are the same"

NESTED_EXPIRY = Setting(
    "lazyexpire-nested-arbitrary-keys",
    Boolean(),
    True,
    "Whether SCAN and RANDOMKEY remove the expired keys they meet in MULTI or a script.",
    hidden=True,
)


def database(call: Connection, index: int) -> Db:
    if not 0 <= index < len(call.engine.databases):
        raise CommandError("ERR DB index is out of range")
    return call.engine.databases[index]


def refuse_in_cluster(call: Connection, name: str) -> None:
    """For a command that needs more than one database."""
    if call.engine.mode == "cluster":
        raise CommandError(f"ERR {name} is not allowed in cluster mode")


@command("write", keys("RM delete"), arity=-2, tips=_SUMMED)
def del_(call: Connection, *keys: bytes) -> int:
    """Remove keys."""
    return call.db.delete(keys)


@command("write fast", keys("RM delete"), arity=-2, tips=_SUMMED)
def unlink(call: Connection, *keys: bytes) -> int:
    """Remove keys. Like DEL, it frees large values in the background."""
    return call.db.delete(keys)


@command("readonly fast", keys("RO"), arity=-2, tips=_SUMMED)
def exists(call: Connection, *keys: bytes) -> int:
    """Count the keys that exist."""
    return call.db.count_existing(keys, False)


@command("readonly fast", keys("RO"), arity=-2, tips=_SUMMED)
def touch(call: Connection, *keys: bytes) -> int:
    """Mark keys as just used, and count those that exist."""
    return call.db.count_existing(keys, True)


@command("readonly fast", key("RO"))
def type_(call: Connection, key: bytes) -> Reply:
    """Name the type of a key's value."""
    return Reply.status(call.db.type_of(key) or "none")


@command("write", key("RW access delete"), key("OW update", 2))
def rename(call: Connection, key: bytes, newkey: bytes) -> Reply:
    """Rename a key, replacing any key of the new name."""
    if key not in call.db:
        raise CommandError(NO_SUCH_KEY)
    call.db.rename(key, newkey, True)
    return OK


@command("write fast", key("RW access delete"), key("OW insert", 2))
def renamenx(call: Connection, key: bytes, newkey: bytes) -> bool:
    """Rename a key, unless the new name is taken."""
    if key not in call.db:
        raise CommandError(NO_SUCH_KEY)
    return call.db.rename(key, newkey, False)


@command(
    "write denyoom",
    key("RO access"),
    key("OW update", 2),
    syntax="source destination [DB db] [REPLACE]",
)
def copy(call: Connection, source: bytes, destination: bytes, *words: bytes) -> bool:
    """Copy a key's value and deadline to another key."""
    target, replace, rest = call.db, False, iter(words)
    for word in rest:
        if word.upper() == b"REPLACE":
            replace = True
        elif word.upper() == b"DB" and (index := next(rest, None)) is not None:
            target = database(call, to_int32(index))
        else:
            raise CommandError(SYNTAX)
    if target is call.db and source == destination:
        raise CommandError(_SAME_OBJECT)
    return call.db.copy(source, target, destination, replace)


@command("write fast", key("RW access update"))
def move(call: Connection, key: bytes, db: Int32) -> bool:
    """Move a key to another database, unless it exists there."""
    refuse_in_cluster(call, "MOVE")
    target = database(call, db)
    if target is call.db:
        raise CommandError(_SAME_OBJECT)
    return call.db.move_to(key, target)


@command(
    "readonly @dangerous",
    name="keys",
    tips="request_policy:all_shards nondeterministic_output_order",
)
def matching_keys(call: Connection, pattern: bytes) -> Reply:
    """List the keys that match a pattern."""
    return call.db.keys(pattern)


@command(
    "readonly touches_arbitrary_keys",
    tips="nondeterministic_output request_policy:special response_policy:special",
    syntax="cursor [MATCH pattern] [COUNT count] [TYPE type]",
)
def scan(call: Connection, cursor: Cursor, *words: bytes) -> Reply:
    """Give some keys, and the cursor from which to go on."""
    count, given = read_scan_options(words, None)
    return call.db.scan(
        cursor, count, given.get(b"MATCH", b"*"), given.get(b"TYPE"), _spares_expired(call)
    )


@command(
    "readonly touches_arbitrary_keys",
    tips="request_policy:all_shards response_policy:special nondeterministic_output",
)
def randomkey(call: Connection) -> bytes | None:
    """Give a random key."""
    return call.db.random_key(_spares_expired(call))


def _spares_expired(call: Connection) -> bool:
    return call.engine.is_nested and not call.engine.settings[NESTED_EXPIRY]
