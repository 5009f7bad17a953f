from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.differential.sketching import CHUNKS, figures, sketch_shapes

MODULE = "redisbloom"
SHAPES = sketch_shapes(
    "cf",
    Shape(
        "CF.RESERVE <name> <capacity> [BUCKETSIZE <size>] [MAXITERATIONS <moves>] "
        "[EXPANSION <factor>]",
        weight=4,
    ),
    Shape("(CF.ADD | CF.ADDNX) <name> <item>", weight=2),
    Shape(
        "(CF.INSERT | CF.INSERTNX) <name> CAPACITY <capacity> [NOCREATE] ITEMS <items>",
        weight=7,
    ),
    "(CF.INSERT | CF.INSERTNX) <name> [x | CAPACITY | NOCREATE] [ITEMS] [item]",
    Shape("CF.DEL <name> <item>", weight=8),
    Shape("((CF.EXISTS | CF.COUNT) <name> <item> | CF.MEXISTS <name> <items>)", weight=3),
    Shape("(CF.DEBUG | CF.COMPACT) <name>", damage=0),
    Shape("CF.INFO <name>", figures),
    Shape("CF.SCANDUMP <name> (0 | 1 | -1 | x | 1099511627776)", damage=0),
    Shape("CF.LOADCHUNK <name> (0 | 1 | 2 | 3 | -1 | x) <member>", damage=0),
    Shape("EVAL <chunks> 2 <name> <name> CF", damage=0),
    capacity=[4, 4, 8, 9, 16, 30, 64, 2, 2**30 + 1],
    size=[1, 2, 3, 4, 0, 256],
    moves=[1, 2, 5, 100, 0, 65536],
    factor=[0, 0, 1, 1, 2, -1, 32769],
    chunks=[CHUNKS],
)
CONTENTS = {"MBbloomCF": [(["EVAL", CHUNKS, 1, ..., "CF"], exactly), (["CF.DEBUG", ...], exactly)]}
