"""COMMAND: the declarations, as clients read them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

from russet._core import glob_matches
from russet.declare.command import Command
from russet.declare.declaration import Family, FoundKeys
from russet.declare.flags import Flag
from russet.declare.keys import Counted, KeySpec, Range
from russet.declare.redis_modules import libraries
from russet.declare.replies import SYNTAX, CommandError, Reply, Value, text
from russet.declare.syntax import Argument, parse_syntax
from russet.features.admin.history import DEPRECATED, NOT_FOR_APPLICATIONS, arrivals
from russet.kernel.command_set import CommandSet
from russet.kernel.engine import Connection

command = Family("server", "@connection")

_ANY_TIME = "loading stale sentinel"
_UNORDERED = "nondeterministic_output_order"
_UNLISTED = (
    Flag.ANY
    | Flag.COMPOUND
    | Flag.KEYED
    | Flag.MAY_REPLICATE
    | Flag.SENTINEL
    | Flag.ONLY_SENTINEL
    | Flag.PROTECTED
    | Flag.TOUCHES_ARBITRARY_KEYS
    | Flag.NEVER_QUEUED
)
_LISTED_FIRST = (
    *(Flag.WRITE, Flag.READONLY, Flag.DENYOOM, Flag.MODULE),
    *(Flag.ADMIN, Flag.PUBSUB, Flag.NOSCRIPT),
)
_LISTED = [*_LISTED_FIRST, *(f for f in Flag if f not in _UNLISTED and f not in _LISTED_FIRST)]


@command(_ANY_TIME, arity=-1, tips=_UNORDERED)
def command_(call: Connection) -> list[Value]:
    """Describe every command."""
    return command_info(call)


subcommand = command.subcommands_of("command")


@subcommand(_ANY_TIME)
def command_count(call: Connection) -> int:
    """Count the commands."""
    return len(call.engine.commands.commands)


@subcommand(_ANY_TIME, tips=_UNORDERED)
def command_info(call: Connection, *command_names: bytes) -> list[Value]:
    """Give the arity, flags and keys of some commands, or of all."""
    offered = call.engine.commands
    return [_info(offered, found) if found else None for found in _named(offered, command_names)]


@subcommand(_ANY_TIME, tips=_UNORDERED)
def command_docs(call: Connection, *command_names: bytes) -> Reply:
    """Give the summary and the arguments of some commands, or of all."""
    offered = call.engine.commands
    return _docs_by_name(offered, filter(None, _named(offered, command_names)))


@subcommand(
    _ANY_TIME,
    tips=_UNORDERED,
    syntax="[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
)
def command_list(call: Connection, *words: bytes) -> list[str]:
    """Name the commands and subcommands."""
    commands = call.engine.commands.everything()
    match [word.lower() for word in words]:
        case []:
            return [each.name for each in commands]
        case [b"filterby", b"module", _]:
            library = libraries(call.engine.catalog).get(text(words[2]))
            groups = library.groups.split() if library else []
            return [each.name for each in commands if each.group in groups]
        case [b"filterby", b"aclcat", category]:
            return [each.name for each in commands if text(category) in each.categories]
        case [b"filterby", b"pattern", pattern]:
            return [each.name for each in commands if glob_matches(pattern, each.name.encode())]
    raise CommandError(SYNTAX)


@subcommand(_ANY_TIME, arity=-3, syntax="command [arg ...]")
def command_getkeys(call: Connection, *argv: bytes) -> list[bytes]:
    """Pick out the keys of a request."""
    return [argv[at] for at, _ in _keys_of(call, argv)]


@subcommand(_ANY_TIME, arity=-3, syntax="command [arg ...]")
def command_getkeysandflags(call: Connection, *argv: bytes) -> list[Value]:
    """Pick out the keys of a request, each with what the command does to it."""
    return [(argv[at], _statuses(flags)) for at, flags in _keys_of(call, argv)]


def _keys_of(call: Connection, argv: Sequence[bytes]) -> FoundKeys:
    found = call.engine.table.find(argv)
    if found is None:
        raise CommandError("ERR Invalid command specified")
    if all("not_key" in spec.flags for spec in found.key_specs):
        raise CommandError("ERR The command has no key arguments")
    if not found.accepts(len(argv)):
        raise CommandError("ERR Invalid number of arguments specified for command")
    keys = found.find_keys(argv)
    if not keys and Flag.NO_MANDATORY_KEYS not in found.flags:
        raise CommandError("ERR Invalid arguments specified for command")
    return keys


def _named(offered: CommandSet, names: Sequence[bytes]) -> Iterable[Command | None]:
    return map(offered.named, names) if names else offered.commands.values()


def _statuses(words: Iterable[str]) -> Reply:
    return Reply.set([Reply.status(word) for word in words])


def _info(offered: CommandSet, described: Command) -> list[Value]:
    subcommands = [_info(offered, each) for each in offered.subcommands(described)]
    return [
        described.name,
        described.arity,
        _statuses(str(flag.name).lower() for flag in _LISTED if flag in described.flags),
        *_key_range(described.key_specs),
        _statuses(f"@{category}" for category in described.categories),
        Reply.set(described.tips),
        Reply.set([_key_spec(spec) for spec in described.key_specs]),
        subcommands or Reply.set([]),
    ]


def _key_range(specs: Sequence[KeySpec]) -> tuple[int, int, int]:
    """The first key, the last and the step, for clients that predate key specifications."""
    first = last = step = 0
    for spec in specs:
        if spec.keyword is not None or not isinstance(spec.extent, Range):
            continue
        end = spec.extent.last + (spec.index if spec.extent.last >= 0 else 0)
        if not first:
            first, last, step = spec.index, end, spec.extent.step
        elif spec.index == last + 1 and spec.extent.step == 1:
            last = end
    return first, last, step


def _key_spec(spec: KeySpec) -> Value:
    begin: Value = {"type": "index", "spec": {"index": spec.index}}
    if spec.keyword:
        begin = {"type": "keyword", "spec": {"keyword": spec.keyword, "startfrom": spec.index}}
    find: Value
    match spec.extent:
        case Range(last, step, limit):
            find = {"type": "range", "spec": {"lastkey": last, "keystep": step, "limit": limit}}
        case Counted(step):
            find = {"type": "keynum", "spec": {"keynumidx": 0, "firstkey": 1, "keystep": step}}
        case None:
            begin = find = {"type": "unknown", "spec": {}}
    return {"flags": _statuses(spec.flags), "begin_search": begin, "find_keys": find}


def _docs_by_name(offered: CommandSet, commands: Iterable[Command]) -> Reply:
    return Reply.map([(each.name, dict(_docs(offered, each))) for each in commands])


def _docs(offered: CommandSet, described: Command) -> Iterator[tuple[str, Value]]:
    yield "summary", described.summary
    if release := arrivals().get(described.name):
        yield "since", release
    yield "group", described.group
    if deprecation := DEPRECATED.get(described.name):
        yield "doc_flags", _statuses(["deprecated"])
        yield from zip(("deprecated_since", "replaced_by"), deprecation, strict=True)
    elif described.name in NOT_FOR_APPLICATIONS:
        yield "doc_flags", _statuses(["syscmd"])
    if arguments := parse_syntax(described.syntax):
        # Each key has the next specification, and the last serves for any that are left.
        specs = [at for at, spec in enumerate(described.key_specs) if _is_of_an_argument(spec)]
        numbers = chain(specs, repeat(specs[-1])) if specs else iter(())
        yield "arguments", [dict(_argument(each, numbers)) for each in arguments]
    if subcommands := offered.subcommands(described):
        yield "subcommands", _docs_by_name(offered, subcommands)


def _is_of_an_argument(spec: KeySpec) -> bool:
    """Not so for a shard channel, or for the keys that SORT reads through a pattern."""
    return "not_key" not in spec.flags and (spec.extent is not None or "RO" not in spec.flags)


def _argument(argument: Argument, key_specs: Iterator[int]) -> Iterator[tuple[str, Value]]:
    yield "name", argument.name
    spec = next(key_specs, None) if argument.type == "key" else None
    yield "type", "string" if argument.type == "key" and spec is None else argument.type
    if not argument.parts:
        yield "display_text", argument.name
    if spec is not None:
        yield "key_spec_index", spec
    if argument.token:
        yield "token", argument.token
    if flags := ["optional"] * argument.optional + ["multiple"] * argument.multiple:
        yield "flags", _statuses(flags)
    if argument.parts:
        yield "arguments", [dict(_argument(part, key_specs)) for part in argument.parts]
