from tests.differential.comparing import exactly
from tests.differential.grammar import Shape, shapes


def decimal(rng):
    digits = "".join(rng.choices("0123456789", k=rng.choice([1, 3, 8, 19, 30])))
    point = rng.randint(0, len(digits))
    exponent = rng.choice(["", "", "", f"e{rng.randint(-25, 25)}", f"E+{rng.randint(0, 400)}"])
    return f"{rng.choice(['', '', '-', '+'])}{digits[:point]}.{digits[point:]}{exponent}"


def prose(rng):
    return "".join(rng.choices("abc", k=rng.choice([3, 10, 30, 36, 40, 44, 45, 150])))


LIFETIME = "EX <seconds> | PX <milliseconds> | EXAT <unix-seconds> | PXAT <unix-milliseconds>"
COMPARISON = "IFEQ <member> | IFNE <member> | IFDEQ <digest> | IFDNE <digest>"
BOUNDED = f"[SATURATE] [{LIFETIME} | PERSIST] [ENX]"
CREATE = Shape("SET <key> <member>")
CONTENTS = {"string": [(["GET", ...], exactly)]}
SHAPES = shapes(
    Shape("SET <key> (<member> | <prose> | <int>)", weight=3),
    "(GET | STRLEN | GETDEL | DIGEST | INCR | DECR | DEL) <key>",
    Shape(f"SET <key> <member> [NX | XX | {COMPARISON}] [GET] [KEEPTTL | {LIFETIME}]", damage=0),
    "SET <key> <member> (NX | XX | IFEQ <member> | IFNE 1 | IFDEQ x | KEEPTTL | EXAT 1 | PERSIST)+",
    "(SETNX | GETSET | APPEND) <key> <member>",
    Shape("(SETEX <key> <seconds> | PSETEX <key> <milliseconds>) <member>", damage=0),
    Shape(f"GETEX <key> [{LIFETIME} | PERSIST] [PERSIST | NX | EX x]", damage=0),
    "MGET <key>+",
    "(MSET | MSETNX) (<key> <member>)+",
    "MSETEX <count> (<key> <member>)+ [NX | XX] [KEEPTTL | EXAT 4000000000 | PX 0 | GET]",
    f"DELEX <key> [{COMPARISON}]",
    "(GETRANGE | SUBSTR) <key> (<index> <index> | <int> <int>)",
    "SETRANGE <key> (<index> | 536870912 | 9223372036854775807) <member>",
    "(INCRBY | DECRBY) <key> <int>",
    Shape("INCRBYFLOAT <key> (<float> | <decimal> | <decimal> | <strange>)", weight=3),
    "LCS <key> <key> [LEN] [IDX] [MINMATCHLEN <index>] [WITHMATCHLEN]",
    "LCS <key> <key> IDX",
    Shape(
        f"INCREX <key> [BYINT <int>] [LBOUND <int>] [UBOUND <int>] {BOUNDED}", weight=4, damage=0
    ),
    Shape(
        f"INCREX <key> [UBOUND <real>] BYFLOAT <real> [LBOUND <real>] {BOUNDED}", weight=3, damage=0
    ),
    "INCREX <key> (BYINT 1 | BYFLOAT 1 | LBOUND 1.5 | UBOUND 7 | SATURATE | ENX | PERSIST | "
    "EXAT 1)+",
    decimal=decimal,
    real=[0, 1, -1, "0.1", "-2.25", 100, "1e30", "1.1e4932", "-1.1e4932", "inf", "-inf", "nan"],
    prose=prose,
    digest=["65cd25028f98f158", "65CD25028F98F158", "0" * 16],
    strange=["0x1p3", "-0X.8", "0x", "1e4932", "1e4933", "1e-4950", "1e-4960", "+Infinity", "1e"],
)
