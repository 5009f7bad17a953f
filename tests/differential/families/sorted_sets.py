from tests.differential.comparing import by_form, exactly, unordered_pairs
from tests.differential.grammar import VOCABULARY, Shape, shapes


def whole_scan(reply, request):
    return [reply[0], unordered_pairs(reply[1])] if isinstance(reply, list) else exactly(reply)


def unsigned_zeros(reply, request):
    """A listpack keeps no sign on a zero, and a set that is loaded may become one."""
    return reply[::2], [float(score) for score in reply[1::2]]


SCORES = [*VOCABULARY["float"], "0.00001", "1e16", "1e17", "123456789.125"]
LIMIT = "[LIMIT <count> <count>]"
KEYS = "(1 <key> | 2 <key> <key> | 2 <key> <key> | 3 <key> <key> <key> | <count> <key>+)"
WEIGHTED = (
    f"({KEYS} | 2 <key> <key> WEIGHTS <score> <score>) [AGGREGATE (SUM | MIN | MAX | COUNT | x)]"
)

CREATE = Shape("ZADD <key> (<float> <member>)+")
CONTENTS = {"zset": [(["ZRANGE", ..., 0, -1, "WITHSCORES"], exactly)]}
STORED = {"zset": [(["ZRANGE", ..., 0, -1, "WITHSCORES"], unsigned_zeros)]}
SHAPES = shapes(
    Shape("ZADD <key> (<score> <member>)+", weight=10),
    Shape("ZADD <key> [NX | XX] [GT | LT] [CH | XX | LT] (<score> <member>)+", weight=2),
    "ZADD <key> [NX | XX] [GT | LT] INCR <score> <member> [1 m]",
    "ZINCRBY <key> <score> <member>",
    "(ZREM | ZMSCORE) <key> <member>+",
    "(ZCARD | OBJECT ENCODING) <key>",
    "ZSCORE <key> <member>",
    "(ZRANK | ZREVRANK) <key> <member> [WITHSCORE]",
    "(ZRANGE | ZREVRANGE) <key> <index> (<index> | <int>) [REV] [WITHSCORES] [LIMIT 1 <count>]",
    f"ZRANGE <key> <bound> <bound> BYSCORE [REV] {LIMIT} [WITHSCORES | REV | BYLEX]",
    f"(ZRANGEBYSCORE | ZREVRANGEBYSCORE) <key> <bound> <bound> [WITHSCORES] {LIMIT}",
    f"ZRANGESTORE <key> <key> (<index> <index> | <bound> <bound> BYSCORE {LIMIT}) [REV]",
    "(ZCOUNT | ZREMRANGEBYSCORE) <key> <bound> <bound>",
    "ZREMRANGEBYRANK <key> <index> <index>",
    # Redis's ZRANGESTORE drops the sign of a zero or not, by when the result outgrows a listpack.
    Shape("(ZADD zeros [CH] | ZINCRBY zeros) (0 | -0) <member>", damage=0),
    # Ranges of members are defined only where all scores are equal, so they have their own key.
    Shape("ZADD words (0 <member>)+", weight=3, damage=0),
    f"(ZRANGEBYLEX | ZREVRANGEBYLEX) words <lex> <lex> {LIMIT}",
    f"(ZRANGE | ZRANGESTORE <key>) words <lex> <lex> BYLEX [REV] {LIMIT}",
    "(ZLEXCOUNT | ZREMRANGEBYLEX) words <lex> <lex>",
    Shape("(ZLEXCOUNT | ZRANGEBYLEX | ZREVRANGEBYLEX) <key> - + [WITHSCORES]", damage=0),
    "(ZPOPMIN | ZPOPMAX) <key> [<count>]",
    f"ZMPOP {KEYS} (MIN | MAX) [COUNT <count>]",
    Shape(f"BZMPOP (0.001 | x | -1) {KEYS} x", damage=0),
    Shape("(BZPOPMIN | BZPOPMAX) <key>+ (-1 | x)", damage=0),
    Shape(
        "PING",
        then=lambda _: [
            ["MULTI"],
            ["BZPOPMIN", "a", "b", 0],
            ["BZPOPMAX", "c", 0.5],
            ["BZMPOP", 0, 2, "d", "b", "MAX", "COUNT", 2],
            ["EXEC"],
        ],
    ),
    Shape(f"(ZUNION | ZINTER) {WEIGHTED} [WITHSCORES | WITHSCORES]", weight=3),
    Shape(f"(ZUNIONSTORE | ZINTERSTORE) <key> {WEIGHTED}", weight=2),
    f"(ZDIFF | ZDIFFSTORE <key>) {KEYS} [WITHSCORES]",
    f"ZINTERCARD {KEYS} [LIMIT <count>]",
    "SADD <key> <member>+",
    Shape("ZRANDMEMBER <key> [<index> [WITHSCORES]]", by_form),
    Shape("ZRANDMEMBER <key> (9223372036854775807 | -9223372036854775807) WITHSCORES", damage=0),
    Shape("ZSCAN <key> 0 COUNT 1000 [MATCH <pattern>]", whole_scan, damage=0),
    Shape("ZSCAN <key> (x | 0 (COUNT (0 | x) | MATCH | NOVALUES))", damage=0),
    score=SCORES,
    bound=[
        *SCORES,
        "-0",
        "-inf",
        "+inf",
        "-inf",
        "+inf",
        "(0",
        "(1",
        "(-inf",
        "(inf",
        "(",
        "1e400",
    ],
    lex=["-", "+", "-", "+", "[m", "(m", "[p", "(p", "[", "(", "[1", "(70000", "m"],
)
