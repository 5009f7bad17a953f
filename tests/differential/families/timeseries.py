"""Keys have roles, which keep the requests clear of what RedisTimeSeries gets wrong.

It keeps one index and follows rules in one database only, so the family runs alone. It also:

- splits a chunk before it refuses a duplicate, and splits a chunk that has one sample
- sends a second reply if a compaction drops a bucket as a repeat
- gives a time-weighted average that is nonsense after a filter by value, or a removal that reaches
  into the open bucket, and misplaces its empty buckets under BUCKETTIMESTAMP END
- gives no rows for a reversed aggregation with LATEST if the open bucket is out of range
- keeps the labels of a series that RENAME overwrites, and loses those that COPY overwrites with
- gives whatever is in memory as the LATEST average of a bucket that has only NaN
- takes a key with an option's name for the option
- crashes on a misplaced AGGREGATION
- leaves a rule to a removed key in place, until something looks at it, and lets a key that is
  renamed to that name inherit it
"""

from weakref import WeakKeyDictionary

from tests.differential.comparing import exactly, on_items
from tests.differential.grammar import Shape, shapes

MODULE = "redistimeseries"
RUNS_ALONE = True

PLAIN = ["min", "max", "sum", "avg", "count", "first", "last", "range", "countnan", "countall"]
SPREADS = ["std.p", "std.s", "var.p", "var.s"]
SOURCES = ["a", "b", "s"]
ODD_VALUES = ["nan", "-NaN", "-0", "1e308", "-1.7e308", "5e-324", "1e21", "4503599627370500"]
BAD_VALUES = ["inf", "1e999", ".5", "5.", "+5", "05", "0x10", "1e", "-", ""]
_CLOCKS = WeakKeyDictionary()


def now(rng):
    """A time that moves on through a round, at uneven steps."""
    _CLOCKS[rng] = _CLOCKS.get(rng, 0) + rng.choice([1, 1, 1, 2, 3, 7, 20])
    return _CLOCKS[rng]


def past(rng):
    latest = _CLOCKS.get(rng, 0)
    return rng.choice([rng.randint(0, latest + 5), max(0, latest - rng.randint(0, 30))])


def time(rng):
    return now(rng) if rng.random() < 0.7 else past(rng)


def exact_value(rng):
    """Sums of these do not depend on their order."""
    return "nan" if rng.random() < 0.05 else rng.randint(-40, 40) / 4


def value(rng):
    if rng.random() < 0.04:
        return rng.choice(ODD_VALUES + BAD_VALUES)
    scaled = rng.uniform(-1, 1) * 10 ** rng.randint(-6, 19)
    return rng.choice([exact_value(rng), rng.randint(0, 3), round(rng.uniform(0, 99), 2), scaled])


def run_of(keys, time_of, value_of):
    def draw(rng):
        key = rng.choice(keys)
        return [w for _ in range(rng.randint(2, 25)) for w in (key, time_of(rng), value_of(rng))]

    return draw


def window(rng):
    times = sorted([past(rng), past(rng)])
    return ["-" if rng.random() < 0.4 else times[0], "+" if rng.random() < 0.4 else times[1]]


def several(rng):
    return ",".join(rng.choices(PLAIN + SPREADS, k=rng.choice([1, 1, 1, 2, 3])))


def without(*names):
    """For TS.INFO, whose fields come in any order from a script."""

    def change(items):
        pairs = zip(items[::2], items[1::2], strict=True)
        return {name.value: value for name, value in pairs if name.value not in names}

    return on_items(change)


def look_at_rules(request):
    return [["EVAL", "redis.pcall('TS.INFO', KEYS[1])", 1, key] for key in [*SOURCES, "t", "v"]]


def move_back(request):
    return [["TS.GET", "moved", "LATEST"], ["RENAMENX", "moved", request[1]]]


def start_afresh(request):
    return [["DEL", request[2]], ["TS.CREATE", request[2]], *look_at_rules(request)]


ANY_CHUNKS = without("memoryUsage", "chunkCount")
OPTIONS = "[RETENTION <retention>] [DUPLICATE_POLICY <policy>] [IGNORE <near> <near>] [<labels>]"
ENCODING = "[ENCODING (COMPRESSED | UNCOMPRESSED) | UNCOMPRESSED]"
SMALL = f"CHUNK_SIZE (48 | 64 | 128) DUPLICATE_POLICY (LAST | FIRST) {ENCODING}"
FILTERS = "[FILTER_BY_TS <past>+] [FILTER_BY_VALUE <bound> <bound>] [COUNT <count>]"
PLACE = "BUCKETTIMESTAMP <place>"
BUCKETS = f"[ALIGN (<edge> | <past>)] AGGREGATION <several> <duration> [{PLACE}] [EMPTY]"
SHOWN = "[WITHLABELS | SELECTED_LABELS <label>+]"
SELECTED = f"{SHOWN} FILTER <wanted> [<matcher>+]"
RANGE, MRANGE = "(TS.RANGE | TS.REVRANGE)", "(TS.MRANGE | TS.MREVRANGE)"

_DRAFTS = shapes(
    f"TS.CREATE <source> {ENCODING} {OPTIONS}",
    Shape(f"TS.CREATE <source> {ENCODING} {OPTIONS}", weight=2),
    f"TS.ALTER <source> [CHUNK_SIZE (4096 | 8192 | 50 | 8)] {OPTIONS}",
    Shape(f"TS.ADD <source> <time> <value> [ON_DUPLICATE <policy>] [{OPTIONS}]", weight=6),
    Shape("TS.MADD (<source> <time> <value> | <run>)+", weight=4),
    Shape(f"(TS.INCRBY | TS.DECRBY) <source> <float> TIMESTAMP <time> [{OPTIONS}]", damage=0),
    Shape("EVAL <looking> 0 TS.DEL <source> (<past> <past> | <window>)", weight=3, damage=0),
    "TS.DEL (g1 | x) <window>",
    # Rules.
    Shape(f"TS.CREATE <compaction> {ENCODING} [LABELS room <room>]", weight=3, damage=0),
    Shape(
        "TS.CREATERULE <source> <compaction> AGGREGATION <one> <duration> [<past>]",
        weight=5,
        damage=0,
    ),
    Shape(
        "TS.CREATERULE <any> <any> AGGREGATION (sum,min | none | ,) [0 | 5 | x | 5 -1 | 5 1 1]",
        damage=0,
    ),
    Shape("TS.DELETERULE <source> <compaction>", damage=0, then=start_afresh),
    Shape("TS.CREATERULE t u AGGREGATION twa <duration> [<past>]", damage=0),
    Shape("TS.CREATE (t DUPLICATE_POLICY LAST | u)", weight=2, damage=0),
    Shape("TS.CREATERULE v w AGGREGATION avg <duration> [<past>]", damage=0),
    Shape("TS.CREATE (v DUPLICATE_POLICY LAST | w)", weight=2, damage=0),
    Shape("(TS.MADD <weighted-run> <mean-run> | TS.DEL v <past> <past>)", weight=2, damage=0),
    Shape(
        "(DEL <any> | (RENAMENX | COPY) <source> <source>)",
        damage=0,
        then=look_at_rules,
    ),
    Shape("RENAMENX <compaction> moved", damage=0, then=move_back),
    # Small chunks: one series has late writes, and the other removals.
    Shape(f"TS.CREATE (late | cut) {SMALL} [RETENTION <retention>]", weight=2, damage=0),
    Shape("TS.MADD (<late-run> | <cut-run>)+", weight=2, damage=0),
    Shape("(TS.DEL cut <past> <past> | TS.ALTER (late | cut) RETENTION <retention>)", damage=0),
    Shape("TS.INFO (late | cut) DEBUG", without("memoryUsage"), damage=0, then=lambda _: []),
    # Groups.
    Shape("TS.CREATE <grouped> DUPLICATE_POLICY LAST LABELS set g [room <room>]", damage=0),
    Shape("TS.MADD <grouped-run>+", damage=0),
    Shape(
        f"{MRANGE} <window> {FILTERS} [AGGREGATION <exact> <duration> [EMPTY]] {SHOWN}"
        " FILTER set=g [<matcher>] GROUPBY (room | set | x) REDUCE <reducer>",
        weight=2,
    ),
    # Reads.
    Shape("TS.INFO <any>", ANY_CHUNKS, weight=2),
    Shape("TS.GET <any> [LATEST]", weight=2),
    Shape(f"{RANGE} <any> (<window> | <past> <past>) [LATEST]", weight=2),
    Shape(f"{RANGE} <any> <window> {FILTERS} [{BUCKETS} | {BUCKETS} | ALIGN 1]", weight=3),
    Shape(f"{RANGE} <any> <window> [COUNT <count>] {BUCKETS}", weight=3),
    Shape(f"TS.RANGE <compaction> <window> LATEST [{FILTERS}] [{BUCKETS}]"),
    Shape(f"{RANGE} <any> <window> [ALIGN <past>] AGGREGATION <twa> <duration> [{PLACE}]"),
    Shape(
        f"{RANGE} <any> <window> AGGREGATION <twa> <duration> [BUCKETTIMESTAMP ~] EMPTY",
        weight=2,
        damage=0,
    ),
    "TS.QUERYINDEX [<wanted>] <matcher>+",
    f"TS.MGET [LATEST] {SELECTED}",
    f"{MRANGE} <window> ([LATEST] | [{FILTERS}] {BUCKETS}) {SELECTED}",
    source=SOURCES,
    compaction=["c", "d", "e", "f"],
    grouped=["g1", "g2", "g3", "g4"],
    any=[*SOURCES, *SOURCES, "c", "d", "e", "f", "t", "u", "w", "late", "late", "cut"],
    time=time,
    past=past,
    value=value,
    window=window,
    several=several,
    run=run_of(SOURCES, time, value),
    duration=[1, 2, 5, 10, 10, 17, 50, 1000],
    retention=[0, 0, 30, 200, 1000],
    policy=["BLOCK", "first", "LAST", "last", "MIN", "MAX", "SUM"],
    place=["-", "~", "+", "start", "MID", "end"],
    edge=["start", "-", "END", "+"],
    looking=["redis.pcall('TS.INFO', ARGV[2]) return redis.pcall(unpack(ARGV))"],
    near=[0, 1, 3, 50],
    bound=[0, 1, -3, "2.5", 50, "-inf", "inf", "inf"],
    one=[name for name in PLAIN + SPREADS if name != "avg"],
    twa=["twa", "twa", "twa,countall", "last,twa"],
    exact=["min", "max", "sum", "count", "first", "last", "range"],
    reducer=PLAIN + SPREADS,
    room=["hall", "shed", "7"],
    label=["room", "ROOM", "kind", "set", "x", "__reducer__"],
    labels=lambda rng: [
        "LABELS",
        *(
            w
            for name in rng.choices(["room", "kind"], k=rng.randint(0, 3))
            for w in label(rng, name)
        ),
    ],
    wanted=["room=hall", "room=(hall,shed,7)", "room=(hall,shed,7)", "kind=7", "set=g"],
    matcher=[
        *("room=", "room!=", "room!=hall", "kind=shed", "kind!=(hall,7)", "kind=()", "x=", "x!=()"),
        *("room=(a,,b)", "room=(hall", "=hall", "room==hall", "room", "room=hall=x", "="),
    ],
    **{
        "weighted-run": run_of(["t"], time, exact_value),
        "mean-run": run_of(["v"], time, lambda rng: rng.choice([rng.random(), 1e308, 1])),
        "late-run": run_of(["late"], time, value),
        "cut-run": run_of(["cut"], now, value),
        "grouped-run": run_of(["g1", "g2", "g3", "g4"], past, exact_value),
    },
)


class KeyedShape(Shape):
    """Damage never leaves the name of an option in the key's place."""

    def draw(self, rng):
        words = super().draw(rng)
        is_misplaced = words[0] != b"TS.MGET" and b"".join(words[1:2]).isupper()
        return self.draw(rng) if is_misplaced else words


CREATE, *SHAPES = (KeyedShape(**vars(draft)) for draft in _DRAFTS)


def label(rng, name):
    return [name, rng.choice(["hall", "hall", "shed", "7"] * 8 + ["", "a,b"])]


CONTENTS = {
    "TSDB-TYPE": [
        (["TS.INFO", ...], ANY_CHUNKS),
        (["TS.RANGE", ..., "-", "+"], exactly),
        (["TS.GET", ..., "LATEST"], exactly),
    ]
}
