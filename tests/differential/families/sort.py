from tests.differential.grammar import Shape, shapes

OPTIONS = "[LIMIT <index> <int>] [GET <get>] [GET <get>] [ASC | DESC] [ALPHA]"
# Redis orders equal weights arbitrarily under ALPHA, and gives a set in no order of its own.
SHAPES = shapes(
    Shape("RPUSH (a | b) (<item> | <item> | <float>)+", weight=3, damage=0),
    Shape("SADD c <item>+", damage=0),
    Shape("ZADD d (<index> <item>)+", damage=0),
    Shape("SET <weight> (<index> | <float> | <member>)", weight=2, damage=0),
    Shape("HSET <record> f <index>", weight=2, damage=0),
    Shape(f"(SORT | SORT_RO) <key> {OPTIONS} [STORE b]", weight=4),
    Shape("SORT <key> BY (w* | h*->f | *) [LIMIT <index> <int>] [DESC] [STORE b]", damage=0),
    Shape(f"SORT <key> BY constant {OPTIONS} STORE b", damage=0),
    Shape("SORT (a | b) BY w* ALPHA GET w* [DESC] STORE b", damage=0),
    item=[1, 2, 3, 10, -4],
    weight=["w1", "w2", "w3", "w10"],
    record=["h1", "h2", "h10"],
    get=["#", "w*", "h*->f", "h*->", "h*", "constant"],
)
