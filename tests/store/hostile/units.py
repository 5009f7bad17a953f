"""The units of the workload. Each counts: it answers how often its actor has had it applied.

A unit with several writes counts in each of them, so a part of one shows as a disagreement.
"""

from collections.abc import Callable
from dataclasses import dataclass

SCRIPT = """
    redis.call('incr', KEYS[1])
    redis.call('zincrby', KEYS[2], 1, 'n')
    redis.call('set', KEYS[3], string.rep('x', ARGV[1]))
    return redis.call('hincrby', 'scripts', KEYS[1], 1)
"""


@dataclass(frozen=True)
class Unit:
    commands: Callable[[str], list[tuple]]
    """For a key prefix. More than one make a transaction."""
    readers: Callable[[str], list[tuple]]
    """Each gives the count, and changes nothing."""


def _script(size):
    return Unit(
        lambda key: [("EVAL", SCRIPT, 3, key, f"{key}:z", f"{key}:filler", size)],
        lambda key: [("GET", key), ("ZSCORE", f"{key}:z", "n"), ("HGET", "scripts", key)],
    )


UNITS = {
    "incr": Unit(lambda key: [("INCR", key)], lambda key: [("GET", key)]),
    "append": Unit(lambda key: [("APPEND", key, "x")], lambda key: [("STRLEN", key)]),
    "push": Unit(lambda key: [("RPUSH", key, "item")], lambda key: [("LLEN", key)]),
    "float": Unit(lambda key: [("HINCRBYFLOAT", key, "n", 1)], lambda key: [("HGET", key, "n")]),
    "bits": Unit(
        lambda key: [("BITFIELD", key, "INCRBY", "u32", 0, 1)],
        lambda key: [("BITFIELD_RO", key, "GET", "u32", 0)],
    ),
    "multi": Unit(
        lambda key: [
            ("INCR", key),
            ("BITFIELD", f"{key}:bits", "INCRBY", "u32", 0, 1),
            ("LPUSH", f"{key}:list", "item"),
            ("HINCRBY", "transactions", key, 1),
        ],
        lambda key: [
            ("GET", key),
            ("BITFIELD_RO", f"{key}:bits", "GET", "u32", 0),
            ("LLEN", f"{key}:list"),
            ("HGET", "transactions", key),
        ],
    ),
    "script": _script(10),
    # Its effects outgrow the room that is reserved for its request.
    "long script": _script(100_000),
}


def count_in(replies):
    """What the replies to one unit, or to its readers, all say."""
    counts = {float((reply[0] if isinstance(reply, list) else reply) or 0) for reply in replies}
    assert len(counts) == 1, f"a unit was applied in part: {replies}"
    return int(counts.pop())


def read_count(client, unit, key):
    pipe = client.pipeline()
    for reader in UNITS[unit].readers(key):
        pipe.execute_command(*reader)
    return count_in(pipe.execute())
