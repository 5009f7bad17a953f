"""Commands on HyperLogLogs, which estimate how many distinct items they have seen."""

from russet.declare.declaration import Family
from russet.declare.keys import key, keys
from russet.declare.replies import OK, CommandError, Reply, Value, text
from russet.kernel.engine import Connection
from russet.types.hyperloglog import native

command = Family("hyperloglog", "@hyperloglog")


@command("write denyoom fast", key("RW insert"))
def pfadd(call: Connection, key: bytes, *elements: bytes) -> bool:
    """Add items to a HyperLogLog, and say whether its estimate may have changed."""
    return native.add(call.db, key, elements)


@command("readonly may_replicate", keys("RW access"), arity=-2)
def pfcount(call: Connection, *keys: bytes) -> int:
    """Estimate the number of distinct items in one HyperLogLog, or in the union of several."""
    return native.count(call.db, keys[0]) if len(keys) == 1 else native.count_union(call.db, keys)


@command("write denyoom", key("RW access insert"), keys("RO access", 2))
def pfmerge(call: Connection, destkey: bytes, *sourcekeys: bytes) -> Reply:
    """Add the items of some HyperLogLogs to another."""
    native.merge(call.db, destkey, sourcekeys)
    return OK


@command(
    "write denyoom admin", key("RW access", 2), syntax="<GETREG | DECODE | ENCODING | TODENSE> key"
)
def pfdebug(call: Connection, subcommand: bytes, key: bytes) -> Value:
    """Inspect a HyperLogLog, or make it dense."""
    opcodes = native.describe(call.db, key)
    match subcommand.lower():
        case b"getreg":
            native.make_dense(call.db, key)
            return native.registers(call.db, key)
        case b"decode":
            if opcodes is None:
                raise CommandError("ERR HLL encoding is not sparse")
            return opcodes
        case b"encoding":
            return Reply.status("dense" if opcodes is None else "sparse")
        case b"todense":
            return native.make_dense(call.db, key)
    raise CommandError(f"ERR Unknown PFDEBUG subcommand '{text(subcommand)}'")


@command("admin")
def pfselftest(call: Connection) -> Reply:
    """Check that both encodings of a HyperLogLog count alike and accurately."""
    native.self_test(call.db)
    return OK
