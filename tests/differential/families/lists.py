from tests.differential.comparing import exactly
from tests.differential.grammar import Shape, shapes

CREATE = Shape("RPUSH <key> <member>+", damage=0)
CONTENTS = {"list": [(["LRANGE", ..., 0, -1], exactly)]}

SIDE = "(LEFT | right)"
MULTI_POP = f"(1 <key> | 2 <key> <key> | <count> <key>) {SIDE} [COUNT <count>]"
SHAPES = shapes(
    Shape("(LPUSH | RPUSH) <key> <member>+", weight=6),
    "(LPUSHX | RPUSHX) <key> <member>+",
    "(LPOP | RPOP) <key> [<count>]",
    f"LMPOP {MULTI_POP}",
    f"LMOVE <key> <key> {SIDE} {SIDE}",
    "RPOPLPUSH <key> <key>",
    "(LLEN | OBJECT ENCODING) <key>",
    "(LRANGE | LTRIM) <key> (<index> | <int>) (<index> | <int>)",
    "LINDEX <key> (<index> | <int>)",
    "LSET <key> <index> <member>",
    Shape("LINSERT <key> (BEFORE | after) <member> <member>", weight=2),
    "LREM <key> <int> <member>",
    "LPOS <key> <member> [RANK <int>] [COUNT <count>] [MAXLEN <count>]",
    Shape("(BLPOP | BRPOP) <key>+ (-1 | x | 1e30 | nan)", damage=0),
    Shape(f"BLMPOP (-1 | x) {MULTI_POP}", damage=0),
    Shape(f"(BLMOVE <key> <key> {SIDE} (LEFT | up) | BRPOPLPUSH <key> <key>) (-1 | x)", damage=0),
    Shape("PING", then=lambda _: [["MULTI"], ["BLPOP", "a", "b", 0], ["BRPOP", "c", 0], ["EXEC"]]),
    Shape(
        "PING",
        then=lambda _: [
            ["MULTI"],
            ["BLMOVE", "a", "b", "LEFT", "RIGHT", 0],
            ["BRPOPLPUSH", "c", "c", 0.5],
            ["BLMPOP", 0, 2, "d", "b", "RIGHT", "COUNT", 2],
            ["EXEC"],
        ],
    ),
)
