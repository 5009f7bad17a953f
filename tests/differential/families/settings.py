"""Changing a limit leaves existing values as they are, until a write meets it."""

from tests.differential.comparing import by_form, unordered_pairs
from tests.differential.grammar import Shape, shapes

SHAPES = shapes(
    Shape("CONFIG SET <limit> (1 | 2 | 8 | 200 | -1 | x | 1kb)", weight=3, damage=0),
    Shape("CONFIG SET <tuning> <value> [<tuning> <value>]", weight=3),
    Shape(
        "CONFIG GET (<limit> | <tuning> | *-max-listpack-* | nothing)+", unordered_pairs, damage=0
    ),
    Shape(
        "HOTKEYS START METRICS (1 | 2) (CPU | NET | GPU)+ [COUNT <int>] [DURATION <seconds>] "
        "[SAMPLE <int>] [SLOTS 1 0]",
        then=lambda request: [[b"HOTKEYS", b"STOP"], [b"HOTKEYS", b"RESET"]],
        damage=0,
    ),
    Shape("HOTKEYS (STOP | GET | RESET)"),
    Shape("TIME", by_form),
    limit=[
        *("hash-max-listpack-entries", "hash-max-ziplist-value", "set-max-listpack-value"),
        *("zset-max-listpack-entries", "ZSET-MAX-ZIPLIST-VALUE"),
    ],
    tuning=["maxmemory-samples", "lfu-log-factor", "acllog-max-len", "latency-tracking", "nothing"],
    value=[0, 1, 64, 65, -1, "yes", "NO", "", "1k", "1.5"],
)
