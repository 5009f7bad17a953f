from tests.differential.comparing import exactly, on_items
from tests.differential.families.dumps import ROUND_TRIP
from tests.differential.grammar import Shape, shapes

LAST = 2**64 - 2
NUMBERS = ["-0.0", "1.0", "2.50", "1e3", "0x10", "inf", "-inf", "nan", "1e400", ".5", "5.", "+3"]
NUMBERS += [2**61, -(2**61), 2**63 - 1, -(2**63), 2**63, "123456789012345680.0", "0.000001234"]
WORDS = ["", "a", "Ab", "ab ab", "abc_1", "a\nb", "seven77", "eight888", "{a}", "b" * 1100]
PIECES = [
    *(["a", "b", "A", "1", " ", ".", "\\.", "\\d", "\\w", "\\W", "\\s", "\\x31", "\\n"] * 3),
    *("[ab]", "[^a]", "[a-c1]", "[]a]", "[[:upper:]]", "[^[:alpha:]_]", "(a|b)", "(?:ab)", "(|1)"),
    *("(?i:a)", "\\b", "\\<", "\\>", "^", "$"),
    "|b.",  # Of two branches that can be empty, Redis tries only the first.
]
MALFORMED = ["(", "[a", "[b-a]", "a**", "a{2,1}", "a{256}", "a{", "\\", "(?=a)", "\\x{1", "(a)\\1"]
SHARED_FIGURES = (b"count", b"len", b"next-insert-index", b"slices", b"slice-size")


def index(rng):
    """Mostly small, and otherwise near where a block, a slice, a list or all indexes end."""
    if rng.random() < 0.7:
        return rng.randrange(rng.choice([8, 40]))
    edge = rng.choice([128, 4096, 8192, 2**23, 2**32, 2**63, LAST])
    return min(edge + rng.randint(-12, 12), LAST + 1)


def near_range(rng):
    start = index(rng)
    return [start, max(start + rng.choice([*range(-30, 30), 300, 1_000_000]), 0)]


def value(rng):
    return rng.choice(
        [
            rng.randint(-9, 99),
            f"{rng.uniform(-100, 100):.{rng.randint(1, 4)}f}",
            repr(rng.random() * 10 ** rng.randint(-6, 18)),
            rng.choice(NUMBERS),
            rng.choice(WORDS),
            rng.choice(WORDS),
        ]
    )


def expression(rng):
    if rng.random() < 0.05:
        return rng.choice([*MALFORMED, "\\2", "[[:word:]]", "", "a" * 2049])
    repeats = [*[""] * 8, "*", "+", "?", "{2}", "{0,2}", "{1,}", "+?"]
    pieces = rng.choices(PIECES, k=rng.randint(1, 4))
    return "".join(it + rng.choice(repeats) * (it[-1] not in "b<>^$|") for it in pieces)


def unsigned_nan(reply, request=None):
    """The sign of infinity minus infinity depends on the processor."""
    return b"nan" if reply == b"-nan" else exactly(reply)


@on_items
def without_layout(items):
    """ARINFO's names, and the figures that do not describe a server's own structures."""
    pairs = zip(items[::2], items[1::2], strict=True)
    return {name: figure if name in SHARED_FIGURES else None for name, figure in pairs}


REDIS_ONLY = True
CREATE = Shape("ARSET <key> <index> <member>+", vocabulary={"index": [0, 1, 5, 5000]})
CONTENTS = {"array": [(["ARSCAN", ..., 0, LAST], exactly), (["ARNEXT", ...], exactly)]}
SHAPES = shapes(
    Shape("ARSET <key> <at> (<value>+ | <values>)", weight=4),
    Shape("ARMSET <key> (<at> <value>)+", weight=2),
    Shape("ARINSERT <key> (<value>+ | <values>)", weight=2),
    Shape("ARRING <key> (5 | 5 | 8 | 20 | 200 | <int>) (<value>+ | <values>)", weight=3),
    "ARSEEK <key> (0 | <at>)",
    Shape("ARDEL <key> <at>+", weight=2),
    "ARDELRANGE <key> (<near> | <at> <at>)+",
    "ARGET <key> <at>",
    "ARMGET <key> <at>+",
    Shape("ARGETRANGE <key> <near>", damage=0),
    "ARLASTITEMS <key> (<count> | <int>) [REV]",
    "ARSCAN <key> <range> [LIMIT <count>]",
    "(ARLEN | ARCOUNT | ARNEXT | TYPE | OBJECT ENCODING) <key>",
    Shape("ARINFO <key> [FULL]", without_layout),
    Shape("AROP <key> <range> (SUM | sum | MIN | MAX)", unsigned_nan, weight=3),
    Shape("AROP <key> <range> (AND | OR | XOR | USED | MATCH <value>)", weight=2),
    Shape(
        "ARGREP <key> (<whole> | <range>) [NOCASE] "
        "(EXACT <value> | MATCH <part> | GLOB <glob> | RE <expression>)+ "
        "[AND | OR] [LIMIT <count>] [WITHVALUES]",
        weight=2,
    ),
    Shape("ARGREP <key> <whole> RE <expression> [NOCASE]", weight=2),
    Shape("EVAL <round-trip> 2 <key> <key> 0 [REPLACE]", damage=0),
    "COPY <key> <key> [REPLACE]",
    at=index,
    whole=[["-", "+"], ["-", "+"], ["+", "-"]],
    near=near_range,
    range=lambda rng: rng.choice([[0, LAST], [LAST, 0], near_range(rng), [index(rng), index(rng)]]),
    value=value,
    values=lambda rng: [value(rng) for _ in range(rng.choice([9, 14, 40]))],
    part=["", "a", "AB", "1", ".", "88"],
    glob=["*", "", "a*", "[A-B]*", "?", "*.?", "*[^0-9]", "\\{*"],
    expression=expression,
    **{"round-trip": [ROUND_TRIP]},
)
