"""Commands that store, read and remove the values of JSON documents.

As in RedisJSON, most of those with an optional path ignore any words after it.
"""

from collections.abc import Iterator, Sequence

from russet.declare.declaration import FoundKeys
from russet.declare.keys import key, keys
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, text, wrong_arity
from russet.kernel.engine import Connection
from russet.types.json import native
from russet.types.json.grammar import (
    CHANGES,
    FORMAT_NEEDS_RESP3,
    READS,
    REMOVES,
    ROOT,
    family,
    operand,
    reply_format,
)

command = family()

_WHITE_SPACE = (b"indent", b"newline", b"space")
_GET_OPTIONS = {*_WHITE_SPACE, b"format", b"noescape"}
_PRECISIONS = (b"BF16", b"FP16", b"FP32", b"FP64")
_DEBUG_HELP = ["MEMORY <key> [path] - reports memory usage", "HELP                - this message"]


@command(
    "write denyoom",
    CHANGES,
    name="json.set",
    syntax="key path value [NX | XX] [FPHA <BF16 | FP16 | FP32 | FP64>]",
)
def set_(call: Connection, key: bytes, path: bytes, value: bytes, *options: bytes) -> Reply | None:
    """Replace the values at a path, or add a member. FPHA rounds arrays of numbers to a type."""
    must_exist, precision = _read_set_options(iter(options)) if options else (None, None)
    return OK if native.set(call.db, key, path, value, must_exist, precision) else None


def _read_set_options(words: Iterator[bytes]) -> tuple[bool | None, str | None]:
    must_exist = precision = None
    for word in words:
        match word.lower():
            case b"nx" | b"xx" as condition if must_exist is None:
                must_exist = condition == b"xx"
            case b"format":
                _check_input_format(operand(words, "json.set"))
            case b"fpha":
                if (name := operand(words, "json.set").upper()) not in _PRECISIONS:
                    raise CommandError("ERR invalid FPHA type")
                precision = text(name)
            case _:
                raise CommandError(SYNTAX)
    return must_exist, precision


def _check_input_format(word: bytes) -> None:
    if word == b"BSON":
        raise CommandError("ERR FORMAT BSON is not supported; send the value as JSON")
    if word not in (b"JSON", b"STRING"):
        raise CommandError("ERR wrong format")


@command(
    "write denyoom",
    keys("RW update", step=3),
    name="json.mset",
    arity=-4,
    syntax="key path value [key path value ...]",
)
def mset(call: Connection, *words: bytes) -> Reply:
    """Set values in several documents. After an error, none is set."""
    native.set_many(call.db, words)
    return OK


@command("write denyoom", CHANGES, name="json.merge", syntax="key path patch")
def merge(call: Connection, key: bytes, path: bytes, patch: bytes, *options: bytes) -> Reply | None:
    """Apply a merge patch (RFC 7396) at a path. A member that is `null` in it is removed."""
    words = iter(options)
    for word in words:
        if word.lower() != b"format":
            raise CommandError(SYNTAX)
        _check_input_format(operand(words, "json.merge"))
    return OK if native.merge(call.db, key, path, patch) else None


@command(
    "readonly",
    READS,
    name="json.get",
    syntax="key [INDENT indent] [NEWLINE newline] [SPACE space] "
    "[FORMAT <STRING | EXPAND1 | EXPAND>] [path [path ...]]",
)
def get(call: Connection, key: bytes, *words: bytes) -> Reply:
    """Give the values at a path as JSON, or for several paths an object with those of each."""
    for word in words:
        if word.lower() in _GET_OPTIONS:
            return _get_with_options(call, key, iter(words))
    return native.get(call.db, key, words or (ROOT,), None, None)


def _get_with_options(call: Connection, key: bytes, words: Iterator[bytes]) -> Reply:
    paths: list[bytes] = []
    white_space, form = dict.fromkeys(_WHITE_SPACE, b""), None
    for word in words:
        option = word.lower()
        if option in white_space:
            white_space[option] = operand(words, "json.get")
        elif option == b"format":
            if call.protocol == 2 and not paths:
                raise CommandError(FORMAT_NEEDS_RESP3)
            form = reply_format(operand(words, "json.get"), as_text=b"STRING")
        elif option != b"noescape":
            paths.append(word)
    indent, newline, space = white_space.values()
    style = (indent, newline, space) if indent or newline or space else None
    return native.get(call.db, key, paths or (ROOT,), style, form)


@command(
    "readonly", keys("RO access", last=-2), name="json.mget", arity=-3, syntax="key [key ...] path"
)
def mget(call: Connection, *words: bytes) -> Reply:
    """Give the values at one path in each of several documents."""
    return native.get_many(call.db, words[:-1], words[-1])


@command("write", REMOVES, name="json.del", syntax="key [path]")
def delete(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> int:
    """Remove the values at a path, and the key if that leaves the document empty."""
    return native.remove(call.db, key, path)


@command("write", REMOVES, name="json.forget", syntax="key [path]")
def forget(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> int:
    """Do as JSON.DEL does."""
    return native.remove(call.db, key, path)


@command("write", REMOVES, name="json.clear", syntax="key [path]")
def clear(call: Connection, key: bytes, path: bytes = ROOT, *surplus: bytes) -> int:
    """Empty the arrays and objects at a path, and make the numbers 0."""
    if surplus:
        raise wrong_arity("json.clear")
    return native.clear(call.db, key, path)


@command("readonly", READS, name="json.type", syntax="key [path]")
def type_(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> Reply:
    """Name the type of each value at a path."""
    return native.type_names(call.db, key, path)


@command("readonly", READS, name="json.resp", syntax="key [path]")
def resp(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> Reply:
    """Give the values at a path as nested replies, in place of JSON."""
    return native.as_resp(call.db, key, path)


@command("readonly", READS, name="json.objkeys", syntax="key [path]")
def objkeys(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> Reply:
    """List the names of the members of each object at a path."""
    return native.member_names(call.db, key, path)


@command("readonly", READS, name="json.objlen", syntax="key [path]")
def objlen(call: Connection, key: bytes, path: bytes = ROOT, *_: bytes) -> Reply:
    """Count the members of each object at a path."""
    return native.object_lengths(call.db, key, path)


def _debugged_key(argv: Sequence[bytes]) -> FoundKeys:
    return [(2, ("RO",))] if len(argv) > 2 and argv[1].lower() == b"memory" else []


@command(
    "readonly no_mandatory_keys",
    key("RO", after=b"MEMORY"),
    name="json.debug",
    syntax="<MEMORY key [path] | HELP>",
    find_keys=_debugged_key,
)
def debug(call: Connection, subcommand: bytes, *words: bytes) -> Value:
    """Give the bytes that each value at a path takes."""
    match subcommand.lower(), words:
        case b"memory", ():
            raise wrong_arity("json.debug")
        case b"memory", _:
            return native.sizes(call.db, words[0], words[1] if words[1:] else ROOT)
        case b"help", _:
            return _DEBUG_HELP
    raise CommandError("ERR unknown subcommand - try `JSON.DEBUG HELP`")
