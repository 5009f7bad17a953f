from tests.differential.grammar import Shape, shapes


def items(rng):
    return [rng.randbytes(rng.randint(0, 20)) for _ in range(rng.choice([1, 3, 10, 400]))]


SHAPES = shapes(
    Shape("PFADD <key> (<member> | <items>)", weight=4),
    "(PFADD | PFCOUNT | GET | DEL) <key>",
    "(PFCOUNT | PFMERGE) <key>+",
    "PFDEBUG (DECODE | ENCODING | TODENSE | OTHER) <key>",
    Shape(
        "SETRANGE <key> (0 | 4 | 15 | 17) (x | A)",
        damage=0,
        then=lambda request: damaged(request[1]),
    ),
    items=items,
)


def damaged(key):
    return [["PFCOUNT", key], ["PFCOUNT", key, key], ["PFMERGE", key], ["DEL", key]]
