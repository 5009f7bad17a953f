"""Commands on whole databases."""

from typing import Annotated, Literal

from russet.declare.arguments import Int32, integer
from russet.declare.declaration import Family
from russet.declare.replies import OK, Reply
from russet.features.keys.commands import database, refuse_in_cluster
from russet.kernel.engine import Connection

command = Family("server", "@keyspace")

_EVERYWHERE = "request_policy:all_shards response_policy:all_succeeded"
_RECORDED_MODE = {"sync": (), "async": (b"ASYNC",)}
"""A flush is recorded even if it found nothing, since a writable replica may hold keys."""
FirstIndex = Annotated[int, integer(-(2**31), 2**31 - 1, error="ERR invalid first DB index")]
SecondIndex = Annotated[int, integer(-(2**31), 2**31 - 1, error="ERR invalid second DB index")]


connection_command = Family("connection", "@connection")


@connection_command("loading stale fast")
def select(call: Connection, index: Int32) -> Reply:
    """Change the connection's database."""
    if index:
        refuse_in_cluster(call, "SELECT")
    call.select(database(call, index).index)
    return OK


@command("readonly fast", tips="request_policy:all_shards response_policy:agg_sum")
def dbsize(call: Connection) -> int:
    """Count the keys of the database."""
    return call.db.count_visible()


@command("write @dangerous", tips=_EVERYWHERE)
def flushdb(call: Connection, mode: Literal["async", "sync"] = "sync") -> Reply:
    """Remove every key of the database."""
    _flush(call, "flushdb", call.db.index, mode)
    return OK


@command("write @dangerous", tips=_EVERYWHERE)
def flushall(call: Connection, mode: Literal["async", "sync"] = "sync") -> Reply:
    """Remove every key of every database."""
    _flush(call, "flushall", None, mode)
    for notice in call.engine.on_flush_all:
        notice()
    return OK


def _flush(call: Connection, name: str, only: int | None, mode: str) -> None:
    call.engine.keyspace.flush(only, mode == "async")
    call.record_as(name.upper().encode(), *_RECORDED_MODE[mode])
    for notice in call.engine.on_flush:
        notice(name)


@command("write fast @dangerous")
def swapdb(call: Connection, first: FirstIndex, second: SecondIndex) -> Reply:
    """Exchange the contents of two databases."""
    refuse_in_cluster(call, "SWAPDB")
    call.engine.keyspace.swap(database(call, first).index, database(call, second).index)
    return OK
