from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.differential.sketching import ITEMS, figures, sketch_shapes

MODULE = "redisbloom"
SHAPES = sketch_shapes(
    "cms",
    Shape("CMS.INITBYDIM <name> (10 3 | 10 3 | 10 3 | 1 1 | 5000 2 | 0 1 | 1 0)", weight=3),
    "CMS.INITBYPROB <name> (0.2 | 0.2 | 0.03 | 0.999 | 1e-30 | 0) <probability>",
    Shape("CMS.INCRBY <name> (<item> <increment>)+", weight=8),
    Shape("CMS.QUERY <name> <items>", weight=3),
    Shape(
        "CMS.MERGE <name> (1 <name> [WEIGHTS <weight>] | "
        "2 <name> <name> [WEIGHTS <weight> <weight>] | 0 <name>)",
        weight=4,
    ),
    Shape("CMS.INFO <name>", figures),
    probability=[0.125, 0.125, 0.5, 0.25, 0.1, 0.001, 0.2499999999, 0.999999999, "1e-60", 1],
    increment=[*range(10), *range(10), 1000, 2**31, 2**32 - 1, 2**32, 2**63 - 1, -1],
    weight=[0, 1, 1, 2, 3, -1, 2**31, 2**63 - 1],
)
CONTENTS = {"CMSk-TYPE": [(["CMS.INFO", ...], exactly), (["CMS.QUERY", ..., *ITEMS], exactly)]}
