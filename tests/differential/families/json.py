"""JSON, with generated documents and paths.

RedisJSON 8.8 crashes if a value other than a number is the first to enter an emptied array of
numbers. It also stores `null` where arithmetic on an array's integer gives no finite result. And it
raises no event for JSON.MSET's change if an earlier part of the request removed the path's last
match. These shapes keep clear of all three.
"""

import json
import re
import struct

from tests.differential.comparing import exactly, recorded_as
from tests.differential.grammar import Shape, shapes
from tests.support.wire import Error, Tagged

MODULE = "rejson"

_NAMES = ["a", "a", "b", "b", "c", "d", "a-b", "700", "81", "$", "é", "it's", 'q"\\', "x y", ""]
_BARE = ["a", "a", "a", "b", "b", "c", "d", "a-b", "700", "$"]
_STRINGS = [
    "",
    "a",
    "ab",
    "abc",
    "b",
    "A",
    "é😀",
    'q"\\',
    "\n\t\x01\x7f/",
    "^a",
    "x" * 130,
    "y" * 2100,
]
_INTEGERS = [
    0,
    1,
    1,
    2,
    3,
    -1,
    95,
    96,
    127,
    128,
    255,
    256,
    -129,
    40_000,
    70_000,
    2**31,
    -(2**31) - 1,
]
_LARGE_INTEGERS = [2**32, 2**53 + 1, 2**63 - 1, -(2**63), 2**63, 2**64 - 1]
_FLOATS = [
    "0.5",
    "1.5",
    "-2.25",
    "1.0",
    "2.0",
    "0.1",
    "-0.0",
    "-0",
    "19.99",
    "65504.0",
    "1e5",
    "1E-7",
]
_ODD_FLOATS = [
    "1e16",
    "1.5e300",
    "3.4028234663852886e38",
    "5e-324",
    "0.00001",
    "18446744073709551616",
]
_MALFORMED = [
    "",
    "{",
    "[1,]",
    '{"a"}',
    "tru",
    "01",
    "1e999",
    '"\\x"',
    '"\\ud800"',
    "1 2",
    "[" * 128,
]
_PATTERNS = ["a", "^a", "b$", "(?i)A", "^.$", "[ab]+c", "(", "\\\\w", "é|y{3}"]
_PRECISIONS = "(BF16 | FP16 | FP32 | FP64 | fp16 | FP8)"
_UNLESS_AN_ARRAY_IS_SHORT = """
for _, path in ipairs {'$', '$..*'} do
    for _, length in ipairs(redis.pcall('JSON.ARRLEN', ARGV[2], path)) do
        if length and length < 2 then return 'skipped' end
    end
end
return redis.pcall(unpack(ARGV))"""


def _integer(rng):
    return str(rng.choice(_INTEGERS if rng.random() < 0.9 else _LARGE_INTEGERS))


def _number(rng):
    return rng.choice([_integer(rng), _integer(rng), rng.choice(_FLOATS), _any_float(rng)])


def _any_float(rng):
    return rng.choice([*_FLOATS, *_ODD_FLOATS, repr(rng.uniform(-9, 9))])


def _numbers(rng):
    """An array that is uniform, or nearly."""
    places = rng.randint(1, 10)
    draw = rng.choice(
        [
            _integer,
            _any_float,
            lambda rng: str(rng.randint(0, 5)),
            lambda rng: str(rng.randint(128, 255)),
            lambda rng: str(rng.randint(-40, 40) / 4),
            lambda rng: repr(round(rng.gauss(0, 0.1), places)),
            lambda rng: repr(*struct.unpack("f", struct.pack("f", rng.gauss(0, 1)))),
        ]
    )
    length = rng.choice([1, 2, 3, 5] if rng.random() < 0.99 else [254, 256, 1023, 1100])
    return [(draw if rng.random() < 0.999 else _number)(rng) for _ in range(length)]


def _value(rng, depth=2):
    kinds = ["number", "number", "string", "constant", "numbers"] + ["array", "object"] * 2 * depth
    count = rng.randint(0, 4) if depth > 1 or rng.random() < 0.98 else rng.choice([70, 300])
    match rng.choice(kinds):
        case "number":
            return _number(rng)
        case "string":
            strings = _STRINGS if rng.random() < 0.1 else _STRINGS[:-2]
            return json.dumps(rng.choice(strings), ensure_ascii=rng.random() < 0.5)
        case "constant":
            return rng.choice(["true", "false", "null"])
        case "numbers":
            return f"[{','.join(_numbers(rng))}]"
        case "array":
            return f"[{', '.join(_value(rng, depth - 1) for _ in range(count))}]"
    names = [rng.choice(_NAMES) if at < 5 else f"n{at}" for at in range(count)]
    return "{" + ",".join(f"{json.dumps(name)}:{_value(rng, depth - 1)}" for name in names) + "}"


def _document(rng):
    if rng.random() < 0.25:
        return _value(rng, 3)
    names = rng.sample(["a", "b", "c", "d"], rng.randint(2, 4))
    return "{" + ",".join(f'"{name}":{_value(rng)}' for name in names) + "}"


def _argument(rng):
    roll = rng.random()
    if roll < 0.04:
        levels = rng.randint(124, 127)
        return rng.choice([*_MALFORMED, *["[" * levels + "]" * levels] * 4])
    return _value(rng, rng.choice([0, 0, 1, 2]))


def _quoted(rng, text):
    quote = rng.choice("'\"")
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def _index(rng):
    return str(rng.choice([0, 0, 0, 1, 1, 2, 3, -1, -1, -2, -9, 64, 255, 1024, 10**20]))


def _named_step(rng):
    name = rng.choice(_BARE)
    return rng.choice(
        [f".{name}"] * 5 + [f"..{name}"] * 2 + [f"[{_quoted(rng, rng.choice(_NAMES))}]"]
    )


def _step(rng, depth):
    def bound():
        return rng.choice(["", _index(rng)])

    match rng.choice(["name"] * 6 + ["all", "all", "index", "index", "other"] + ["filter"] * depth):
        case "name":
            return _named_step(rng)
        case "all":
            return rng.choice([".*", "[*]", "..*"])
        case "index":
            inner = _index(rng)
        case "filter":
            inner = f"?({_filter(rng, depth - 1)})"
        case _:
            indexes = ",".join(_index(rng) for _ in range(rng.randint(2, 3)))
            names = ", ".join(_quoted(rng, rng.choice(_NAMES)) for _ in range(2))
            stride = rng.choice(["", ":", ":1", ":2", ":3"])
            inner = rng.choice([indexes, names, *[f"{bound()}:{bound()}{stride}"] * 2])
    return rng.choice(["", "", "", ".", ".."]) + f"[{inner}]"


def _steps(rng, depth, counts=(1, 1, 1, 2, 2, 3)):
    return "".join(_step(rng, depth) for _ in range(rng.choice(counts)))


def _filter(rng, depth):
    def query():
        return rng.choice("@@@$") + _steps(rng, depth, (0, 0, 1, 1, 2))

    def term():
        number = rng.choice([_integer(rng), "1", "0.5", "2.0", "-0.0"])
        string = _quoted(rng, rng.choice(_STRINGS[:-3]))
        return rng.choice([query(), query(), number, number, string, "true", "false", "null"])

    def test():
        left, sign = (
            rng.choice([query(), query(), term()]),
            rng.choice(["<", "<=", ">", ">=", "==", "!="]),
        )
        if depth and rng.random() < 0.15:
            return f"({_filter(rng, depth - 1)})"
        pattern = rng.choice([query(), *[f'"{rng.choice(_PATTERNS)}"'] * 3])
        return rng.choice(
            [left, f"{left}=~{pattern}", f"{left}{sign}{term()}", f"{left} {sign} {term()}"]
        )

    rest = (rng.choice(["&&", " || "]) + test() for _ in range(rng.choice([0, 0, 1, 2])))
    return test() + "".join(rest)


def _spelled(rng, steps):
    """As a JSONPath or as a legacy path."""
    return rng.choice(
        [f"${steps}", f"${steps}", steps or ".", re.sub(r"^\.(?=\w)", "", steps) or "."]
    )


def _path(rng):
    """Random steps seldom match, so some paths are a filter on any value, or select broadly."""
    broad = rng.choice(["", "..*", ".*", "..[0]", "..[-1]", ".*[1]", f"..[?({_filter(rng, 1)})]"])
    return _spelled(rng, broad if rng.random() < 0.35 else _steps(rng, 2))


def _path_to_a_member(rng):
    return _spelled(rng, _steps(rng, 2, (0, 0, 1, 1, 2)) + _named_step(rng))


def _damaged_path(rng):
    path, at = _path(rng), rng.randint(0, 12)
    return (
        path[:at]
        + rng.choice([*" " * 8, *".[]*?@$'\",:-0(é\\", ""])
        + path[at + rng.randint(0, 1) :]
    )


def _without_wording(reply):
    """A malformed path's error names what each server's own parser expected."""
    if isinstance(reply, Error) and (found := re.match(r".*occurred at position", reply.text)):
        return found[0]
    return exactly(reply)


@recorded_as("outcome")
def _if_well_formed(reply, request=None):
    return _without_wording(reply)


@recorded_as("outcome")
def _in_any_order(reply, request=None):
    """Redis keeps the members of these replies in a hash table."""
    match reply:
        case bytes() if reply.startswith(b"{"):
            return sorted(json.loads(reply, object_pairs_hook=list, parse_float=str), key=repr)
        case list():
            return list(map(_in_any_order, reply))
        case Tagged("%", items):
            return sorted(zip(items[::2], map(_in_any_order, items[1::2]), strict=True), key=repr)
    return _without_wording(reply)


@recorded_as("outcome")
def _positive(reply, request=None):
    """Sizes differ."""
    if isinstance(reply, list):
        return list(map(_positive, reply))
    return reply > 0 if isinstance(reply, int) else _without_wording(reply)


def _sound(template, view=exactly, weight=1):
    return Shape(template, view, weight, damage=0)


CREATE = _sound("JSON.SET <key> $ <document>", weight=14)
CONTENTS = {"ReJSON-RL": [(["JSON.GET", ...], exactly)]}
STORED = {"ReJSON-RL": [(["JSON.GET", ...], exactly), (["JSON.RESP", ...], exactly)]}
SHAPES = shapes(
    CREATE,
    _sound(
        f"JSON.SET <key> (. | $) (<document> | <argument>) [NX | XX] [FPHA {_PRECISIONS}]", weight=3
    ),
    _sound(f"JSON.SET <key> <member-path> <argument> [NX | XX] [FPHA {_PRECISIONS}]", weight=5),
    _sound("JSON.SET <key> <path> <number> [NX | XX]", weight=4),
    _sound("EVAL <guard> 0 JSON.SET <key> <path> <argument>", weight=3),
    _sound(
        "EVAL <guard> 0 (JSON.ARRAPPEND <key> <path> | JSON.ARRINSERT <key> <path> <index>)"
        " <argument>+"
    ),
    _sound("JSON.MSET (<key> ($ <document> | (a | $.b | $.c.a | .d.new | $.a.b.c) <argument>))+"),
    _sound("JSON.MSET <key> <member-path> <argument> [<key> $ <document>]"),
    _sound("JSON.MERGE <key> ($ | <path>) (<document> | <argument>)", weight=4),
    _sound("JSON.GET <key> [<path>]", weight=12),
    _sound("JSON.GET <key> (INDENT <space> | NEWLINE <space> | space <space> | NOESCAPE)+ <path>"),
    _sound("JSON.GET <key> [INDENT <space>] <path> <path>+", _in_any_order, 2),
    _sound("JSON.GET <key> FORMAT (STRING | STRINGS | EXPAND1) [SPACE <space>] <path>"),
    # `then` keeps it out of scripts, which would flatten its maps.
    Shape(
        "JSON.GET <key> [<path>] FORMAT EXPAND <path>", _in_any_order, damage=0, then=lambda _: []
    ),
    _sound("JSON.MGET <key>+ <path>"),
    _sound("(JSON.DEL | JSON.FORGET | JSON.CLEAR) <key> <path>", weight=5),
    _sound("(JSON.TYPE | JSON.RESP | JSON.OBJKEYS | JSON.OBJLEN) <key> [<path>]", weight=4),
    _sound("(JSON.STRLEN | JSON.ARRLEN) <key> [<path>]", weight=2),
    _sound("(JSON.NUMINCRBY | JSON.NUMMULTBY) <key> <path> (<integer> | <float>)", weight=6),
    _sound("JSON.NUMPOWBY <key> <path> (0 | 2 | 3 | -1 | 70)"),
    _sound(
        "(JSON.NUMINCRBY | JSON.NUMMULTBY | JSON.NUMPOWBY) <key> <member-path>"
        " (<number> | <argument>)",
        weight=2,
    ),
    _sound("JSON.TOGGLE <key> <path>", weight=2),
    _sound("JSON.STRAPPEND <key> [<path>] (<string> | <string> | <argument>)", weight=3),
    _sound("JSON.ARRAPPEND <key> <path> <number>+ [<argument>]", weight=4),
    _sound("JSON.ARRINSERT <key> <path> <index> <number> [<argument>+]", weight=3),
    _sound("JSON.ARRINDEX <key> <path> (<number> | <argument>) [<index> [<index>]]", weight=3),
    _sound("JSON.ARRPOP <key> [FORMAT (STRING | STRINGS | EXPAND1)] [<path> [<index>]]", weight=4),
    _sound("JSON.ARRTRIM <key> <path> <index> <index>", weight=2),
    _sound("JSON.DEBUG MEMORY <key> [<path>]", _positive),
    _sound(
        "(JSON.GET | JSON.TYPE | JSON.OBJLEN | JSON.ARRLEN | JSON.MGET) <key> <damaged-path>",
        _if_well_formed,
        4,
    ),
    Shape(
        "(JSON.GET <key> $ FORMAT STRING | JSON.DEBUG HELP | JSON.TYPE <key> | JSON.MGET <key> $)",
        _in_any_order,
        damage=0.7,
    ),
    Shape(
        "(JSON.SET <key> $ 1 FORMAT JSON NX | JSON.MERGE <key> $ 1 | JSON.MSET <key> $ 1)",
        _if_well_formed,
        damage=0.7,
    ),
    Shape(
        "(JSON.DEL <key> | JSON.CLEAR <key> $ | JSON.TOGGLE <key> $ | JSON.ARRPOP <key> $ 0)",
        _if_well_formed,
        damage=0.7,
    ),
    Shape(
        "(JSON.ARRINDEX <key> $ 1 0 0 | JSON.ARRTRIM <key> $ 0 1 | JSON.ARRAPPEND <key> x 1)",
        _if_well_formed,
        damage=0.7,
    ),
    _sound("(TYPE <key> | OBJECT ENCODING <key> | PERSIST <key> | EXPIRE <key> 1000000)"),
    key=[*"jjjjjjjjkkkab"],
    document=_document,
    argument=_argument,
    number=_number,
    integer=_integer,
    float=_FLOATS,
    string=[json.dumps(string) for string in _STRINGS],
    space=["", " ", "\n", "\t\t"],
    path=_path,
    guard=[_UNLESS_AN_ARRAY_IS_SHORT],
    **{"member-path": _path_to_a_member, "damaged-path": _damaged_path},
)
