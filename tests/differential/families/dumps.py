"""The servers write different versions of the format, so each restores its own payloads."""

from tests.differential.families import hashes, lists, sets, sorted_sets, streams, strings
from tests.differential.grammar import Shape, shapes

# russet dumps a listpackex that has no deadline as a listpack. HPEXPIRE makes both a listpackex.
ROUND_TRIP = """local payload = redis.call('DUMP', KEYS[1]) or ''
local reply = redis.pcall('RESTORE', KEYS[2], ARGV[1], payload, unpack(ARGV, 2))
redis.pcall('HPEXPIRE', KEYS[2], 1, 'FIELDS', 1, 'absent')
return reply"""
SHAPES = shapes(
    *(family.CREATE for family in (hashes, lists, sets, sorted_sets, streams, strings)),
    Shape(
        "EVAL <round-trip> 2 <key> <key> (0 | -1 | 2000000000 | <unix-milliseconds> ABSTTL)"
        " [REPLACE] [REPLACE | IDLETIME <count> | FREQ <int> | x]",
        weight=6,
        damage=0,
    ),
    "RESTORE <key> <int> <member> [REPLACE]",
    Shape("DUMP missing", damage=0),
    **{"round-trip": [ROUND_TRIP]},
)
