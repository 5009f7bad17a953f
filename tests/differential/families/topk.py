"""A decay is certain or impossible, since each server draws its own numbers.

A bad increment comes last, since Redis leaves out the replies after one. No item is empty, since
Redis cannot list that once it has restored it.
"""

from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.differential.sketching import ITEMS, figures, sketch_shapes

MODULE = "redisbloom"
SHAPES = sketch_shapes(
    "topk",
    Shape("TOPK.RESERVE <name> <k> (1 | 4 | 8 | 50 | 0) (1 | 2 | 5) <decay>", weight=3),
    Shape(
        "TOPK.RESERVE default <k>",
        damage=0,
        then=lambda request: [["TOPK.INFO", "default"], ["DEL", "default"]],
    ),
    Shape("TOPK.ADD <name> <items>", weight=6, damage=0),
    Shape(
        "TOPK.INCRBY <name> (<item> <increment>)+ [<item> (x | -1 | 100001)]", weight=4, damage=0
    ),
    Shape("(TOPK.QUERY | TOPK.COUNT) <name> <items>", weight=3),
    Shape("TOPK.LIST <name> [WITHCOUNT | with]", weight=2),
    Shape("TOPK.INFO <name>", figures),
    k=[1, 2, 3, 4, 7, 20, 0, 2**32],
    decay=[1, 1, 1, "1e-300", "1e-300", 0, 1.5],
    increment=[0, 1, 1, 2, 3, 10, 300],
)
CONTENTS = {
    "TopK-TYPE": [
        (["TOPK.LIST", ..., "WITHCOUNT"], exactly),
        (["TOPK.COUNT", ..., *ITEMS], exactly),
    ]
}
