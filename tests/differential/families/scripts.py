import hashlib
import json

from tests.differential.grammar import Shape, shapes

VALUES = [
    *("nil", "true", "false", "0", "-0.0", "3.99", "-7.5", "1e15", "2^53", "1e300", "1/0", "0.1"),
    *("''", "'a\\0b'", "'x y\\r\\n'", "'12'", "KEYS", "ARGV", "{}", "{1, {2, 'c'}, nil, 4}"),
    *("{ok = 'fine\\n'}", "{err = 'CODE words'}", "{err = 'alone'}", "{ok = 1}", "{double = 2.5}"),
    *(
        "{map = {a = 1}}",
        "{set = {a = true}}",
        "{big_number = '12\\n3'}",
        "{[3] = 1}",
        "{[40] = 1}",
    ),
    *("{verbatim_string = {format = 'txt', string = 'v'}}", "cjson.null", "{a = {b = 300}}"),
]
CALLS = [
    *("'get', 'a'", "'set', 'a', %s", "'incr', 'a'", "'del', 'a', 'b'", "'rpush', 'b', %s"),
    *("'lrange', 'b', 0, -1", "'type', 'b'", "'blpop', 'b', 0", "'select', 1", "'get'", "%s"),
    *("'multi'", "'nosuch'", "'object', 'nosuch'", "'publish', 'c', %s", "'echo', %s", ""),
]
FUNCTIONS = [
    *("cjson.encode(%s)", "cmsgpack.pack(%s, %s)", "cmsgpack.unpack(cmsgpack.pack(%s))"),
    *("cjson.decode(cjson.encode(%s))", "redis.sha1hex(%s)", "redis.error_reply(%s)"),
    *("redis.status_reply(%s)", "redis.setresp(%s)", "error(%s)", "pcall(error, %s)", "%s"),
    *("bit.tohex(%s, %s)", "bit.bxor(%s, %s)", "bit.arshift(%s, 3)", "bit.rol(%s, 33)"),
    *("unpack(%s)", "string.rep(%s, 2)", "rawget(%s, 1)", "struct.size(%s)", "loadstring(%s)"),
]
RECORDS = ["'>bHi3'", "'<!4bI8'", "'Bc0'", "'sc2'", "'>fd'", "'!xhl'", "'i33'", "'!3'", "'?'"]
JSON_PIECES = [
    *'{}[],:"\\ ',
    *("true", "null", "nul", "-", "1.5e", "1e2", "01", "0x1F", "-inf", "NaN", '"k"', '"\\ud83d"'),
    json.dumps({"a": ["é/😀\n", None]}),
]
SHEBANGS = ["", "", "", "#!lua\n", "#!lua flags=no-writes\n", "#!lua flags=x\n", "#!no\n", "#!lua"]
CACHED = ["return {KEYS, ARGV}", "return redis.call('incr', 'n')", "return +"]


def filled(rng, template):
    # Redis lets a line break in a raised error into the protocol, where it starts a false frame.
    is_quoted = template.startswith(("error", "struct"))
    values = [value for value in VALUES if not (is_quoted and "\\n" in value)]
    return template % tuple(rng.choice(values) for _ in range(template.count("%s")))


def body(rng):
    call = f"redis.{rng.choice(['call', 'pcall'])}({filled(rng, rng.choice(CALLS))})"
    text = "".join(rng.choices(JSON_PIECES, k=rng.randint(1, 5))).encode()
    record, numbers = rng.choice(RECORDS), rng.choices([2, -3, 70000, "'345'"], k=3)
    packed = f"struct.pack({record}, {', '.join(map(str, numbers))})"
    returned = rng.choice(
        [
            call,
            call,
            rng.choice(VALUES),
            f"{{{filled(rng, rng.choice(FUNCTIONS))}}}",
            f"{{{filled(rng, rng.choice(FUNCTIONS))}}}",
            f"cjson.encode(cjson.decode(string.char({', '.join(map(str, text))})))",
            f"{{{packed}, struct.unpack({record}, {packed})}}",
        ]
    )
    return f"{rng.choice(['', '', 'redis.setresp(3) '])}return {returned}"


def library(rng):
    flags = rng.choice(["", "", "'no-writes'", "'allow-oom', 'no-writes'", "'x'"])
    return (
        f"#!{rng.choice(['lua'] * 9 + ['x'])} name={rng.choice(['one', 'two'] * 4 + ['a-b'])}\n"
        f"redis.register_function{{function_name = '{rng.choice('fg')}', flags = {{{flags}}},\n"
        f"callback = function(KEYS, ARGV) {body(rng)} end}}"
    )


SHAPES = shapes(
    Shape("(EVAL | EVAL | EVAL_RO) <script> <numkeys> [<key> <member>]", weight=10),
    "SCRIPT LOAD <cached>",
    "SCRIPT EXISTS <sha>+",
    "(EVALSHA | EVALSHA_RO) <sha> <numkeys> [<key> <member>]",
    "SCRIPT (FLUSH [SYNC | ASYNC] | KILL)",
    Shape("FUNCTION LOAD [REPLACE | REPLACE] <library>", weight=3),
    Shape("(FCALL | FCALL_RO) (f | G) <numkeys> [<key> <member>]", weight=3),
    Shape("FUNCTION LIST LIBRARYNAME (ONE | t*) [WITHCODE]", damage=0),
    Shape("FUNCTION (DELETE (one | two) | FLUSH [ASYNC | x] | STATS | KILL | RESTORE x)", damage=0),
    script=lambda rng: rng.choice(SHEBANGS[:3] * 3 + SHEBANGS) + body(rng),
    library=library,
    cached=CACHED,
    sha=[hashlib.sha1(source.encode()).hexdigest() for source in CACHED],
    numkeys=[0] * 8 + [1, -1],
)
