from tests.differential.comparing import by_form, exactly, rounded, unordered, unordered_pairs
from tests.differential.grammar import Shape, shapes

NAMES = ["m", "n", "o", "", "0", "-7", "007", "w" * 20]


def block(width):
    def draw(rng):
        count = rng.randint(1, 3)
        return ["FIELDS", count, *rng.choices(NAMES[:5] * 3 + NAMES, k=count * width)]

    return draw


def whole_scan(reply, request):
    if not isinstance(reply, list):
        return exactly(reply)
    return [reply[0], (unordered if b"NOVALUES" in request else unordered_pairs)(reply[1])]


CREATE = Shape("HSET <key> (<member> <member>)+", damage=0)
_FIELDS = (["HGETALL", ...], unordered_pairs)
_DEADLINES = ["HPEXPIRETIME", ..., "FIELDS", len(NAMES), *NAMES]
CONTENTS = {"hash": [_FIELDS, (_DEADLINES, rounded(60_000))]}
STORED = {"hash": [_FIELDS, (_DEADLINES, exactly)]}

RELATIVE = "EX <seconds> | PX <milliseconds>"
ABSOLUTE = "EXAT <unix-seconds> | PXAT <unix-milliseconds>"
WORDS = "(FIELDS | 2 | x | NX | GT | FNX | EXAT | PERSIST | KEEPTTL)+"
SHAPES = shapes(
    Shape("(HSET | HMSET) <key> (<name> (<member> | <int> | <float>))+", weight=6),
    "HSETNX <key> <name> <member>",
    "HINCRBY <key> <name> <int>",
    "HINCRBYFLOAT <key> <name> <float>",
    "(HDEL | HMGET) <key> <name>+",
    "(HGET | HEXISTS | HSTRLEN) <key> <name>",
    "(HLEN | OBJECT ENCODING) <key>",
    Shape("HGETALL <key>", unordered_pairs),
    Shape("(HKEYS | HVALS) <key>", unordered),
    Shape("HRANDFIELD <key> [<index> [WITHVALUES]]", by_form),
    Shape("HRANDFIELD <key> (9223372036854775807 | -9223372036854775808) [WITHVALUES]", by_form),
    Shape("HSCAN <key> 0 COUNT 1000 [MATCH <pattern>] [NOVALUES]", whole_scan, damage=0),
    Shape("HSCAN <key> (x | 0 COUNT (0 | x) | 0 MATCH | 0 TYPE hash)", damage=0),
    "(HGETDEL | HPERSIST) <key> <fields>",
    Shape("HEXPIRE <key> <seconds> [NX | XX] <fields>", damage=0),
    Shape("HPEXPIRE <key> <milliseconds> <fields> [NX | XX]", damage=0),
    "HEXPIREAT <key> <unix-seconds> [NX | XX | GT | LT] <fields> [LT]",
    "HPEXPIREAT <key> <unix-milliseconds> [NX | XX | GT | LT] <fields>",
    Shape("(HTTL | HEXPIRETIME) <key> <fields>", rounded(60)),
    Shape("(HPTTL | HPEXPIRETIME) <key> <fields>", rounded(60_000)),
    f"HGETEX <key> [{ABSOLUTE} | PERSIST] <fields> [PERSIST]",
    Shape(f"HGETEX <key> <fields> ({RELATIVE})", damage=0),
    Shape(f"HSETEX <key> [FNX | FXX] [{ABSOLUTE} | KEEPTTL] <pairs>", weight=2),
    Shape(f"HSETEX <key> <pairs> ({RELATIVE}) [FNX | FXX]", damage=0),
    f"(HGETEX <key> | HSETEX <key> | HEXPIREAT <key> 1) {WORDS} {WORDS}",
    name=NAMES,
    fields=block(1),
    pairs=block(2),
)
