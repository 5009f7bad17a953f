from tests.differential.comparing import by_form, exactly, rounded, unordered
from tests.differential.grammar import Shape, shapes


def whole_scan(reply, request):
    return [reply[0], unordered(reply[1])] if isinstance(reply, list) else exactly(reply)


CONDITIONS = "[NX | XX | GT | LT] [XX | GT]"
SHAPES = shapes(
    Shape("SET <key> <member>", weight=6),
    "(DEL | UNLINK | EXISTS | TOUCH) <key>+",
    "(TYPE | PERSIST) <key>",
    "(RENAME | RENAMENX) <key> <key>",
    "COPY <key> <key> [DB (0 | 1 | 16)] [REPLACE]",
    "MOVE <key> <db>",
    "SELECT <db>",
    "SWAPDB <db> <db>",
    "DBSIZE",
    "OBJECT ENCODING <key>",
    "(PING | ECHO | NOSUCH | OBJECT) [<member>]",
    Shape("(FLUSHDB | FLUSHALL) [SYNC | ASYNC]"),
    Shape("KEYS <pattern>", unordered),
    Shape("RANDOMKEY", by_form),
    Shape("SCAN 0 COUNT 1000 [MATCH <pattern>] [TYPE (string | list)]", whole_scan, damage=0),
    Shape("SCAN (x | -1 | 1.5 | 18446744073709551616)", damage=0),
    Shape("SCAN 0 (COUNT (0 | x) | MATCH | TYPE | NOVALUES [x] | x)", damage=0),
    Shape("EXPIRE <key> <seconds> [NX | XX | x] [NX]", damage=0),
    Shape("PEXPIRE <key> <milliseconds> [NX | XX]", damage=0),
    f"EXPIREAT <key> <unix-seconds> {CONDITIONS}",
    f"PEXPIREAT <key> <unix-milliseconds> {CONDITIONS}",
    Shape("(TTL | EXPIRETIME) <key>", rounded(60)),
    Shape("(PTTL | PEXPIRETIME) <key>", rounded(60_000)),
)
