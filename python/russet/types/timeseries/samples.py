"""Commands that add and remove samples."""

from russet.declare.declaration import Family
from russet.declare.keys import key, keys
from russet.declare.replies import CommandError, Reply, wrong_arity
from russet.kernel.engine import Connection
from russet.types.timeseries import native
from russet.types.timeseries.definitions import CREATION_SYNTAX, POLICY_SYNTAX, create_for_sample
from russet.types.timeseries.ranges import read_times
from russet.types.timeseries.words import Words

command = Family("timeseries", "module @timeseries")


@command(
    "write denyoom",
    key("RW insert"),
    name="ts.add",
    syntax=f"key timestamp value [ON_DUPLICATE {POLICY_SYNTAX}] {CREATION_SYNTAX}",
)
def add(call: Connection, key: bytes, time: bytes, value: bytes, *options: bytes) -> int | None:
    """Add a sample, at the present time if that is `*`. A missing series is created."""
    if (added := native.add(call.db, key, time, value, options)) is not None:
        return added
    try:
        create_for_sample(call, key, Words("ts.add", options))
    except CommandError:
        call.db.notify(b"d", "ts.add", key)
        raise
    return native.add(call.db, key, time, value, ())


@command(
    "write denyoom",
    keys("RW insert", step=3),
    name="ts.madd",
    arity=-4,
    syntax="key timestamp value [key timestamp value ...]",
)
def add_many(call: Connection, *words: bytes) -> Reply:
    """Add samples to series that exist, with a reply for each."""
    if len(words) % 3:
        raise wrong_arity("ts.madd")
    return native.add_many(call.db, words)


_INCREMENT_SYNTAX = f"key amount [TIMESTAMP timestamp] {CREATION_SYNTAX}"


@command("write denyoom", key("RW update"), name="ts.incrby", syntax=_INCREMENT_SYNTAX)
def increase(call: Connection, key: bytes, amount: bytes, *options: bytes) -> int | None:
    """Add a sample that is the newest one's value plus an amount."""
    return _increment(call, key, amount, Words("ts.incrby", options), subtracts=False)


@command("write denyoom", key("RW update"), name="ts.decrby", syntax=_INCREMENT_SYNTAX)
def decrease(call: Connection, key: bytes, amount: bytes, *options: bytes) -> int | None:
    """Add a sample that is the newest one's value less an amount."""
    return _increment(call, key, amount, Words("ts.decrby", options), subtracts=True)


@command("write", key("RW delete"), name="ts.del")
def delete(call: Connection, key: bytes, from_timestamp: bytes, to_timestamp: bytes) -> int:
    """Remove the samples from one time to another, and count them."""
    return native.delete(call.db, key, *read_times(from_timestamp, to_timestamp))


def _increment(
    call: Connection, key: bytes, amount: bytes, words: Words, *, subtracts: bool
) -> int | None:
    time = b"*"
    if b"timestamp" in words:
        (time,) = words.operands(b"timestamp", 1, "invalid timestamp")
    if (added := native.increment(call.db, key, amount, time, subtracts)) is not None:
        return added
    create_for_sample(call, key, words)
    return native.increment(call.db, key, amount, time, subtracts)
