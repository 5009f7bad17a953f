"""Idempotent and released entries. They are apart from the other streams, as Valkey lacks them."""

from tests.differential.families import streams
from tests.differential.grammar import Shape, shapes

FAR = 4_200_000_000_000
"""After an ID with this time, `*` gives the same on both servers, and no record expires."""
ADD = (
    f"redis.pcall('XADD', KEYS[1], '{FAR}-0', 'f', 'v') "
    "return redis.pcall('XADD', KEYS[1], unpack(ARGV))"
)
ORIGIN = "(IDMP <producer> <request> | IDMPAUTO <producer>)"
SHAPES = shapes(
    Shape(f"EVAL <add> 1 <once> {ORIGIN} * <fields>", weight=12, damage=0),
    Shape(
        f"EVAL <add> 1 <once> [NOMKSTREAM] {ORIGIN} {streams.RULE} [{streams.TRIM}] [{ORIGIN}] "
        "(* | * | * | 1-* | x) [<fields> | <fields> | f] f v",
        weight=4,
        damage=0,
    ),
    Shape("XADD <key> (IDMP p | IDMP p 1 9-9 | IDMPAUTO p 0-0 | IDMPAUTO p *) f", damage=0),
    Shape("XIDMPRECORD <once> <producer> <request> (<far-id> | <far-id> | x)", weight=4, damage=0),
    "XCFGSET <once> [IDMP-DURATION (100 | 86400 | 86401)] [IDMP-MAXSIZE (1 | 2 | 3 | 100 | 0)]",
    "XCFGSET <key> (IDMP-DURATION 100 | IDMP-MAXSIZE 2)+",
    "(XDEL <once> <far-id> | COPY <once> <key> REPLACE | XSETID <once> <far-id>)",
    Shape("XINFO STREAM <once>", streams.timeless, weight=4),
    Shape("XADD <stream> 1-* f <member>", weight=6, damage=0),
    Shape("XGROUP CREATE <stream> <group> 0 MKSTREAM", weight=2, damage=0),
    Shape("XREADGROUP GROUP <group> <consumer> [COUNT 2] STREAMS <stream> (> | > | 0)", weight=4),
    Shape(
        "XNACK <stream> <group> (SILENT | FAIL | FATAL) [FORCE] <ids> [RETRYCOUNT <int>] [FORCE]",
        weight=10,
    ),
    Shape(
        "XREADGROUP GROUP <group> <consumer> [COUNT <count>] [NOACK] "
        "CLAIM (0 | 1000000 | 9000000000000) STREAMS <stream> >",
        streams.timeless,
        weight=4,
        damage=0,
    ),
    Shape("XCLAIM <stream> <group> <consumer> <idle> <id>+ [TIME 0] [FORCE] [JUSTID]", damage=0),
    Shape("XAUTOCLAIM <stream> <group> <consumer> <idle> 0 [COUNT 2] [JUSTID]", damage=0),
    Shape(
        "XPENDING <stream> <group> [[IDLE <idle>] - + 10 [<consumer>]]",
        streams.timeless,
        3,
        damage=0,
    ),
    f"(XACK <stream> <group> <id> | XDELEX <stream> {streams.RULE} <ids>)",
    "(XGROUP DELCONSUMER <stream> <group> <consumer> | XGROUP SETID <stream> <group> 0)",
    Shape("XINFO STREAM <stream> FULL", streams.timeless),
    **streams.VOCABULARY,
    add=[ADD],
    once=["c"] * 8 + ["d"],
    producer=["p"] * 6 + ["q", "q", "w" * 20, ""],
    request=[*range(7), "w" * 20, b"\xff\r\n", ""],
    fields=[["f", 1], ["f", 2], ["f", 1, "g", 2], ["g", 2, "f", 1], ["f1", ""], ["f", "w" * 300]],
    **{"far-id": lambda rng: f"{FAR}-{rng.randint(0, 9)}"},
)
