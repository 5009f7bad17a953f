from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.differential.sketching import RESTORE, figures, sketch_shapes

MODULE = "redisbloom"
# Redis's DUMP merges the pending nodes of its source, and drops a lone value.
SETTLED_RESTORE = f"""redis.pcall('TDIGEST.CDF', KEYS[1], 0)
if redis.pcall('TDIGEST.INFO', KEYS[1])[14] == 1 then return end
{RESTORE}"""
INFO = "local info = redis.pcall('TDIGEST.INFO', KEYS[1]) info[18] = nil return info"
WEIGHT = "return redis.call('TDIGEST.INFO', KEYS[1])[14]"
SHARES = [0, 0.001, 0.01, 0.1, 0.25, 0.333, 0.5, 0.75, 0.9, 0.99, 0.999, 1]


def values(rng):
    draw = rng.choice(
        [
            lambda: rng.randint(0, 3),
            lambda: rng.randint(-20, 100),
            lambda: round(rng.gauss(10, 30), 2) or 0,
            lambda: round(rng.expovariate(0.01), 3),
        ]
    )
    return [draw() for _ in range(rng.choice([1, 1, 2, 3, 5, 20, 80]))]


SHAPES = sketch_shapes(
    "td",
    Shape("TDIGEST.CREATE <name> [COMPRESSION <compression>]", weight=3),
    Shape("TDIGEST.ADD <name> <values>", weight=8),
    "TDIGEST.ADD <name> (1e300 | -1e-300 | 5 | 5 | inf)",
    "(TDIGEST.MIN | TDIGEST.MAX | TDIGEST.RESET) <name>",
    Shape("TDIGEST.QUANTILE <name> <share>+", weight=2),
    Shape("(TDIGEST.CDF | TDIGEST.RANK | TDIGEST.REVRANK) <name> (<float> | <values>)", weight=3),
    Shape("(TDIGEST.BYRANK | TDIGEST.BYREVRANK) <name> <rank>+", weight=2),
    "TDIGEST.TRIMMED_MEAN <name> <share> <share>",
    Shape(
        "TDIGEST.MERGE <name> (1 <name> | 2 <name> <name>) [COMPRESSION <compression>] [OVERRIDE]",
        weight=2,
    ),
    Shape("TDIGEST.INFO <name>", figures),
    Shape("EVAL <info> 1 <name>", damage=0),
    restore=SETTLED_RESTORE,
    compression=[1, 2, 5, 10, 20, 50, 200, 0],
    values=values,
    share=[*SHARES, 1.5],
    rank=[0, 1, 2, 3, 4, 7, 19, 50, 300, -1],
    info=[INFO],
)
# As in Redis, a query merges pending nodes and is not logged, so only exact figures outlast a load.
STORED = {
    "TDIS-TYPE": [
        (request, exactly)
        for request in (["TDIGEST.MIN", ...], ["TDIGEST.MAX", ...], ["EVAL", WEIGHT, 1, ...])
    ]
}
CONTENTS = {
    "TDIS-TYPE": [(["EVAL", INFO, 1, ...], exactly), (["TDIGEST.QUANTILE", ..., *SHARES], exactly)]
}
