from tests.differential.grammar import Shape, shapes

QUEUED = "(SET <key> <member> | GET <key> | DEL <key>+ | RENAME <key> <key> | SELECT <db>)"
SHAPES = shapes(
    Shape(QUEUED, weight=4),
    "WATCH <key>+",
    "(UNWATCH | EXEC | DISCARD)",
    Shape("MULTI", then=lambda request: [["MULTI"], ["WATCH", "a"], ["GET", "a"], ["EXEC"]]),
    Shape("MULTI", then=lambda request: [["SET", "a", 1], ["GET"], ["NOSUCH"], ["EXEC"]]),
    Shape("MULTI", then=lambda request: [["RENAME", "z", "a"], ["SET", "b", 2], ["EXEC"]]),
    Shape("MULTI", then=lambda request: [["SET", "c", 3], ["EXEC", "x"], ["EXEC"]]),
    Shape("MULTI", then=lambda request: [["SET", "d", 4], ["DISCARD"]]),
)
