import io

from tests.differential.comparing import exactly
from tests.differential.grammar import Shape, shapes
from tests.support.wire import Tagged

UNCOMPARED = {b"idle", b"seen-time", b"radix-tree-nodes"}
SIGNED = {b"inactive", b"active-time"}


def timeless(reply, request=None):
    """Sets aside clock readings, and the shape of an index that russet does not have."""
    match reply:
        case Tagged(marker, list() as items):
            return Tagged(marker, timeless(items))
        case [bytes() as entry_id, *owner, int() as time, int() as count] if entry_id[:1].isdigit():
            return [entry_id, *owner, time < 0, count]
        case list():
            names = [None, *(item if isinstance(item, bytes) else None for item in reply)]
            return [
                None if name in UNCOMPARED else item < 0 if name in SIGNED else timeless(item)
                for name, item in zip(names, reply, strict=False)
            ]
    return exactly(reply)


def as_stored(reply, request):
    """All of it, but for the two times of a consumer, which no command can set.

    The nodes are for `nodes` to compare.
    """
    stream = _by_name(reply)
    del stream[b"radix-tree-nodes"], stream[b"radix-tree-keys"]
    stream[b"groups"] = [_by_name(group) for group in stream[b"groups"]]
    for group in stream[b"groups"]:
        group[b"consumers"] = [_by_name(consumer) for consumer in group[b"consumers"]]
        for consumer in group[b"consumers"]:
            del consumer[b"seen-time"]
            consumer[b"active-time"] = consumer[b"active-time"] >= 0
    return stream


def nodes(payload, request):
    """The first ID and the bytes of each node in a DUMP. They decide what a `~` trim removes."""
    rest = io.BytesIO(payload[1:])

    def length():
        kind, low = divmod(rest.read(1)[0], 64)
        if kind == 3:  # Compressed: its size here, and then its size once expanded.
            return (length(), length())[0]
        more = rest.read(4 if kind == 2 else kind)
        return int.from_bytes(bytes([low]) + more, "big")

    found = [(rest.read(length()), rest.read(length())) for _ in range(length())]
    # Redis dumps a node whose count of entries, after the listpack's header, is 0. It loads none.
    return [(first_id, listpack) for first_id, listpack in found if listpack[6] != 0]


def _by_name(reply):
    return dict(zip(reply[::2], reply[1::2], strict=True))


def some_id(rng):
    return rng.choice([f"1-{rng.randint(0, 9)}"] * 6 + [f"2-{rng.randint(0, 3)}", "0", "1", "2"])


def counted_ids(rng):
    count = rng.randint(1, 3)
    return ["IDS", count, *(some_id(rng) for _ in range(count))]


RULE = "[KEEPREF | DELREF | ACKED]"
TRIM = "(MAXLEN [= | ~] <length> | MINID [= | ~] <id> | MAXLEN ~ <length> LIMIT <count>)"
FIELDS = "(f <member> | f <member> | (<member> <member>)+)"
CREATE = Shape("XADD <key> 1-* f <member>", damage=0)
CONTENTS = {"stream": [(["XINFO", "STREAM", ..., "FULL", "COUNT", 0], timeless)]}
STORED = {
    "stream": [(["XINFO", "STREAM", ..., "FULL", "COUNT", 0], as_stored), (["DUMP", ...], nodes)]
}
VOCABULARY = {
    "stream": ["a"] * 8 + ["b"],
    "group": ["g", "g", "g", "h"],
    "consumer": ["c", "d", ""],
    "id": some_id,
    "ids": counted_ids,
    "length": [0, 1, 2, 4, 5, 7, 100, -1],
    "idle": [0, 0, 0, -1, 1_000_000],
    "after": ["0", "1-2", "1-5", "$", "+", ">", "-"],
    "bound": ["-", "-", "+", "+", "1", "1-3", "(1-1", "(1", "(0-0", "2", "(-", "("],
    "odd-id": ["0-0", "+1", "01-02", "1-", "-1", "1-2-3", f"{2**64 - 1}-{2**64 - 1}", 2**64],
}
SHAPES = shapes(
    Shape(f"XADD <stream> 1-* {FIELDS}", weight=16, damage=0),
    Shape(f"XADD <stream> [NOMKSTREAM] {RULE} [{TRIM}] (1-* | 1-* | <id>) {FIELDS}", weight=2),
    "XADD <key> (<odd-id> | 0-* | 18446744073709551615-*) f v",
    f"XTRIM <stream> {TRIM} {RULE}",
    Shape(f"XTRIM <stream> {TRIM} ACKED", damage=0),
    "XDEL <stream> <id>+",
    f"XDELEX <stream> {RULE} <ids> [ACKED]",
    f"XACKDEL <stream> <group> {RULE} <ids>",
    "XLEN <key>",
    "(XRANGE | XREVRANGE) <stream> <bound> <bound> [COUNT <count>]",
    "XSETID <stream> <id> [ENTRIESADDED <length>] [MAXDELETEDID <id>]",
    "XREAD [COUNT <count>] STREAMS (<key> <after> | <stream> <key> <after> <after>)",
    "XREAD (NOACK | GROUP g c | CLAIM 1 | BLOCK (x | -1)) STREAMS a $",
    Shape("XGROUP CREATE <stream> <group> (0 | 0 | $ | <id>) [MKSTREAM]", weight=5, damage=0.02),
    "XGROUP (CREATE | SETID) <stream> <group> (<id> | $ | -) [ENTRIESREAD <count>]",
    "XGROUP (DESTROY <key> <group> | (CREATECONSUMER | DELCONSUMER) <stream> <group> <consumer>)",
    Shape(
        "XREADGROUP GROUP <group> <consumer> [COUNT <count>] [NOACK] STREAMS <stream> >", weight=5
    ),
    "XREADGROUP GROUP <group> <consumer> [COUNT <count>] STREAMS <stream> (<after> | a 0 >)",
    Shape(
        "XREADGROUP GROUP <group> <consumer> [COUNT 2] CLAIM (0 | 9000000000000) "
        "STREAMS <stream> >",
        timeless,
        damage=0,
    ),
    Shape("XACK <stream> <group> <id>+", weight=3),
    Shape("XPENDING <stream> <group> [<bound> <bound> <count> [<consumer>]]", timeless),
    Shape("XPENDING <stream> <group> IDLE <idle> - + 10", timeless, damage=0),
    Shape(
        "XCLAIM <stream> <group> <consumer> <idle> <id>+ [IDLE 9000000 | TIME 7] "
        "[RETRYCOUNT <count>] [FORCE] [JUSTID] [LASTID <id>]",
        weight=2,
        damage=0,
    ),
    "XCLAIM <stream> <group> c (x | 0 1-1 (x | IDLE x | TIME x | RETRYCOUNT | LASTID x))",
    Shape(
        "XAUTOCLAIM <stream> <group> <consumer> <idle> <bound> [COUNT <count>] [JUSTID]", damage=0
    ),
    Shape("XINFO STREAM <key> [FULL [COUNT <count>]]", timeless),
    Shape("XINFO (GROUPS <stream> | CONSUMERS <stream> <group>)", timeless, weight=3),
    **VOCABULARY,
)
