from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.differential.sketching import CHUNKS, figures, sketch_shapes

MODULE = "redisbloom"
SHAPES = sketch_shapes(
    "bf",
    Shape("BF.RESERVE <name> <rate> <capacity> [EXPANSION <factor>] [NONSCALING]", weight=3),
    Shape("(BF.ADD <name> <item> | BF.MADD <name> <items> [<member>])", weight=6),
    Shape(
        "BF.INSERT <name> [CAPACITY <capacity>] [ERROR <rate>] [EXPANSION <factor>] "
        "[NOCREATE | NONSCALING] ITEMS <items>",
        weight=3,
        damage=0,
    ),
    Shape("BF.INSERT <name> [x | CAPACITY | ERROR x | EXP 1 | NOCREATE] [ITEMS] [item]", damage=0),
    Shape("(BF.EXISTS <name> <item> | BF.MEXISTS <name> <items>)", weight=3),
    "BF.CARD <name>",
    Shape("BF.DEBUG <name>", damage=0),
    Shape("BF.INFO <name>", figures, damage=0),
    Shape("BF.INFO <name> (CAPACITY | filters | ITEMS | EXPANSION | x)", damage=0),
    "BF.SCANDUMP <name> <cursor>",
    "BF.LOADCHUNK <name> <cursor> <member>",
    Shape("EVAL <chunks> 2 <name> <name> BF", damage=0),
    rate=[0.5, 0.25, 0.1, 0.1, 0.01, 0.0001, "1e-12", 0, 1],
    capacity=[1, 2, 3, 5, 10, 40, 0, 2**30 + 1],
    factor=[0, 1, 1, 2, 3, -1, 32769],
    cursor=[0, 1, 1, 2, 5, 9, 17, 21, 1000, -1],
    chunks=[CHUNKS],
)
CONTENTS = {"MBbloom--": [(["EVAL", CHUNKS, 1, ..., "BF"], exactly)]}
