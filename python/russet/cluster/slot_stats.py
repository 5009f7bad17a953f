"""CLUSTER SLOT-STATS: how much of a node's data and work belongs to each slot."""

from collections.abc import Sequence

from russet.cluster.family import LOOKS, VARIES, to_slot
from russet.cluster.member import member_of
from russet.cluster.protocol.slots import COUNT, each, span
from russet.declare.arguments import integer
from russet.declare.declaration import Family
from russet.declare.replies import SYNTAX, CommandError, Value, unknown_subcommand
from russet.kernel.engine import Connection

subcommand = Family("cluster").within("cluster")

_to_limit = integer(
    1, COUNT, error=f"ERR Limit has to lie in between 1 and {COUNT} (maximum number of slots)."
)


@subcommand(
    LOOKS,
    arity=-4,
    tips=f"{VARIES} request_policy:all_shards",
    syntax="<SLOTSRANGE start-slot end-slot | ORDERBY key-count [LIMIT limit] [ASC | DESC]>",
)
def cluster_slot_stats(call: Connection, *words: bytes) -> Value:
    """Count the keys of each slot that this node's shard serves."""
    served, count = member_of(call).topology.myself.head.slots, call.db.count_in_slot
    match [word.lower() for word in words]:
        case [b"slotsrange", start, end]:
            if (first := to_slot(start)) > (last := to_slot(end)):
                raise CommandError(
                    f"ERR Start slot number {first} is greater than end slot number {last}"
                )
            slots = list(each(served & span(first, last)))
        case [b"orderby", b"key-count", *options]:
            limit, descends = _parse_order(options)
            slots = sorted(each(served), key=count, reverse=descends)[:limit]
        case [b"orderby", *_]:
            raise CommandError("ERR Unrecognized sort metric for ORDERBY.")
        case _:
            raise unknown_subcommand("cluster", b"SLOT-STATS")
    return [[slot, {"key-count": count(slot)}] for slot in slots]


def _parse_order(options: Sequence[bytes]) -> tuple[int, bool]:
    limits, directions, words = [], [], iter(options)
    for word in words:
        if word == b"limit" and (operand := next(words, None)) is not None:
            limits.append(_to_limit(operand))
        elif word in (b"asc", b"desc"):
            directions.append(word)
        else:
            raise CommandError(SYNTAX)
        if len(limits) > 1 or len(directions) > 1:
            raise CommandError("ERR Multiple filters of the same type are disallowed.")
    return (limits[0] if limits else COUNT), directions != [b"asc"]
