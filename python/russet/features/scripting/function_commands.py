"""FCALL and FUNCTION."""

from collections.abc import Sequence
from typing import Literal

from russet._core import dump_functions, glob_matches, parse_int, undump_functions
from russet.declare.replies import OK, CommandError, Reply, Value, text, unknown_subcommand
from russet.features.scripting.busy import busy_error
from russet.features.scripting.libraries import Libraries, Library, library_sources
from russet.features.scripting.runner import ScriptRunner
from russet.features.scripting.script import Declared
from russet.features.scripting.script_commands import (
    announce,
    check_key_count,
    command,
    runs_script,
)
from russet.kernel.engine import Connection, Engine

_EVERY_SHARD = "request_policy:all_shards response_policy:all_succeeded"
_POLICIES: dict[bytes, Literal["append", "replace", "flush"]] = {
    b"append": "append",
    b"replace": "replace",
    b"flush": "flush",
}


def _flags_of_function(engine: Engine, name: bytes) -> Declared:
    return engine.part(Libraries).functions[name.lower()].flags


@runs_script("fcall", "function", _flags_of_function)
def fcall(call: Connection, name: bytes, numkeys: bytes, *words: bytes) -> Reply:
    """Call a function of a library."""
    return _run_function(call, name, numkeys, words, False)


@runs_script("fcall_ro", "function", _flags_of_function)
def fcall_ro(call: Connection, name: bytes, numkeys: bytes, *words: bytes) -> Reply:
    """Call a function that is flagged no-writes."""
    return _run_function(call, name, numkeys, words, True)


def _run_function(
    call: Connection, name: bytes, numkeys: bytes, words: Sequence[bytes], read_only: bool
) -> Reply:
    announce(call)
    if not (function := call.engine.part(Libraries).functions.get(name.lower())):
        raise CommandError("ERR Function not found")
    if (key_count := parse_int(numkeys)) is None:
        raise CommandError("ERR Bad number of keys provided")
    check_key_count(key_count, words)
    return call.engine.part(ScriptRunner).run(call, function, key_count, words, read_only)


subcommand = command.container("function", "Manage libraries of functions.")


def _changed(call: Connection) -> Reply:
    call.engine.keyspace.count_change()
    return OK


@subcommand("write denyoom noscript", arity=-3, syntax="[REPLACE] code", tips=_EVERY_SHARD)
def function_load(call: Connection, *words: bytes) -> bytes:
    """Store a library, and give its name."""
    *options, source = words
    for option in options:
        if option.lower() != b"replace":
            raise CommandError(f"ERR Unknown option given: {text(option)}")
    name = call.engine.part(Libraries).load(source, replace=bool(options), trusted=call.replaying)
    _changed(call)
    return name


@subcommand("write noscript", tips=_EVERY_SHARD)
def function_delete(call: Connection, library: bytes) -> Reply:
    """Remove a library and its functions."""
    call.engine.part(Libraries).delete(library)
    return _changed(call)


@subcommand("write noscript", syntax="[ASYNC | SYNC]", tips=_EVERY_SHARD)
def function_flush(call: Connection, *words: bytes) -> Reply:
    """Remove every library."""
    if len(words) > 1:
        raise unknown_subcommand("function", b"flush")
    mode = words[0].lower() if words else b"sync"
    if mode not in (b"sync", b"async"):
        raise CommandError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
    call.engine.part(Libraries).flush(lazily=mode == b"async")
    return _changed(call)


@subcommand("noscript")
def function_dump(call: Connection) -> bytes:
    """Give every library as a payload for FUNCTION RESTORE."""
    return dump_functions(library_sources(call.engine))


@subcommand(
    "write denyoom noscript", syntax="payload [FLUSH | APPEND | REPLACE]", tips=_EVERY_SHARD
)
def function_restore(call: Connection, payload: bytes, *words: bytes) -> Reply:
    """Store the libraries of a payload: all of them, or none."""
    if len(words) > 1:
        raise unknown_subcommand("function", b"restore")
    if not (policy := _POLICIES.get(words[0].lower() if words else b"append")):
        raise CommandError(
            "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."
        )
    sources = undump_functions(payload)
    call.engine.part(Libraries).restore(sources, policy, trusted=call.replaying)
    # One peer's payload has a version that the other refuses.
    call.record_as(b"FUNCTION", b"RESTORE", dump_functions(sources), *words)
    return _changed(call)


@subcommand(
    "noscript", syntax="[LIBRARYNAME pattern] [WITHCODE]", tips="nondeterministic_output_order"
)
def function_list(call: Connection, *words: bytes) -> list[dict[str, Value]]:
    """Describe the libraries and their functions."""
    with_code, pattern = False, None
    remaining = iter(words)
    for word in remaining:
        if word.lower() == b"withcode" and not with_code:
            with_code = True
        elif word.lower() != b"libraryname" or pattern is not None:
            raise CommandError(f"ERR Unknown argument {text(word)}")
        elif (pattern := next(remaining, None)) is None:
            raise CommandError("ERR library name argument was not given")
    return [
        _describe(library, with_code)
        for library in call.engine.part(Libraries).libraries.values()
        if pattern is None or glob_matches(pattern.lower(), library.name.lower())
    ]


def _describe(library: Library, with_code: bool) -> dict[str, Value]:
    functions: list[dict[str, Value]] = [
        {
            "name": function.name,
            "description": function.description,
            "flags": Reply.set([Reply.status(flag) for flag in function.flags or ()]),
        }
        for function in library.functions
    ]
    code = {"library_code": library.source} if with_code else {}
    return {"library_name": library.name, "engine": "LUA", "functions": functions, **code}


@subcommand(
    "noscript allow_busy",
    tips="nondeterministic_output request_policy:all_shards response_policy:special",
)
def function_stats(call: Connection) -> dict[str, Value]:
    """Describe the overdue function, if any, and count the libraries."""
    runner, stored = call.engine.part(ScriptRunner), call.engine.part(Libraries)
    running: dict[str, Value] | None = None
    if runner.script and runner.overdue:
        if not runner.script.is_function:
            raise busy_error(runner.script)
        running = {
            "name": runner.script.name,
            "command": runner.caller.argv,
            "duration_ms": int(runner.overdue.seconds * 1000),
        }
    counts = {"libraries_count": len(stored.libraries), "functions_count": len(stored.functions)}
    return {"running_script": running, "engines": {"LUA": counts}}


@subcommand("noscript allow_busy", tips="request_policy:all_shards response_policy:one_succeeded")
def function_kill(call: Connection) -> Reply:
    """End an overdue function that has not written."""
    call.engine.part(ScriptRunner).kill(function=True)
    return OK
