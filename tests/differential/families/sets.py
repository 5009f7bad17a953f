from tests.differential.comparing import by_form, unordered
from tests.differential.families.keys import whole_scan
from tests.differential.grammar import Shape, shapes

CREATE = Shape("SADD <key> <member>+")
CONTENTS = {"set": [(["SMEMBERS", ...], unordered)]}
SHAPES = shapes(
    Shape("SADD <key> <member>+", weight=5),
    Shape("SADD <key> <int>+", weight=3),
    "SREM <key> (<member> | <int>)+",
    "SMOVE <key> <key> (<member> | <int>)",
    "SCARD <key>",
    "SISMEMBER <key> (<member> | <int>)",
    "SMISMEMBER <key> (<member> | <int>)+",
    "OBJECT ENCODING <key>",
    "SINTERCARD (1 <key> | 2 <key> <key> | <count> <key>+) [LIMIT <count>]",
    Shape("(SINTERSTORE | SUNIONSTORE | SDIFFSTORE) <key> <key>+", weight=2),
    Shape("SMEMBERS <key>", unordered),
    Shape("(SINTER | SUNION | SDIFF) <key>+", unordered, weight=2),
    Shape("SRANDMEMBER <key> [<index>]", by_form),
    Shape("SRANDMEMBER <key> (100000 | -9223372036854775808)", unordered, damage=0),
    Shape("SPOP <key> [<count>]", by_form, then=lambda request: [["DEL", *request[1:2]]]),
    Shape("SPOP <key> (0 | 100000)", unordered, damage=0),
    Shape("SSCAN <key> 0 COUNT 1000 [MATCH <pattern>]", whole_scan, damage=0),
    Shape("SSCAN <key> (x | 0 (COUNT (0 | x) | MATCH | NOVALUES | TYPE set))", damage=0),
)
