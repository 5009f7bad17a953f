"""EVAL and SCRIPT."""

from collections.abc import Callable, Sequence

from russet._core import parse_int
from russet.declare.arguments import to_int
from russet.declare.contributions import Fields, debug_subcommand, reports
from russet.declare.declaration import Family
from russet.declare.keys import counted_keys
from russet.declare.replies import OK, CommandError, Reply
from russet.features.scripting.cache import ScriptCache
from russet.features.scripting.libraries import Libraries
from russet.features.scripting.runner import ScriptRunner
from russet.features.scripting.script import Declared, read_shebang, request_flags
from russet.kernel.engine import Connection, Engine
from russet.kernel.info import human_size

command = Family("scripting", "@scripting")

_NO_SCRIPT = "NOSCRIPT No matching script. Please use EVAL."
_EVERY_NODE = "request_policy:all_nodes response_policy:all_succeeded"


def runs_script(
    name: str, operand: str, flags_of: Callable[[Engine, bytes], Declared]
) -> Callable[[Callable[..., Reply]], object]:
    """Declare a command that runs the script which its first argument stands for.

    `flags_of` raises `CommandError` or `KeyError` if there is no such script.
    """
    read_only = name.endswith("_ro")
    own_flags = 0

    def flags(call: Connection, argv: Sequence[bytes]) -> int:
        try:
            return request_flags(own_flags, flags_of(call.engine, argv[1]))
        except (CommandError, KeyError):
            return own_flags

    def declare(handler: Callable[..., Reply]) -> None:
        nonlocal own_flags
        command(
            f"{'readonly' if read_only else 'may_replicate'} "
            "noscript stale skip_monitor no_mandatory_keys",
            counted_keys("RO access" if read_only else "RW access update", 2),
            name=name,
            syntax=f"{operand} numkeys [key ...] [arg ...]",
            request_flags=flags,
        )(handler)
        own_flags = int(command.declarations[name].flags)

    return declare


def _flags_of_source(engine: Engine, source: bytes) -> Declared:
    return read_shebang(source)[0]


def _flags_of_digest(engine: Engine, digest: bytes) -> Declared:
    return engine.part(ScriptCache).scripts[digest.lower()].flags


@runs_script("eval", "script", _flags_of_source)
def eval_(call: Connection, source: bytes, numkeys: int, *words: bytes) -> Reply:
    """Run a Lua script."""
    return _run_source(call, source, numkeys, words, False)


@runs_script("eval_ro", "script", _flags_of_source)
def eval_ro(call: Connection, source: bytes, numkeys: int, *words: bytes) -> Reply:
    """Run a Lua script that may not write."""
    return _run_source(call, source, numkeys, words, True)


@runs_script("evalsha", "sha1", _flags_of_digest)
def evalsha(call: Connection, digest: bytes, numkeys: bytes, *words: bytes) -> Reply:
    """Run a cached script."""
    return _run_cached(call, digest, numkeys, words, False)


@runs_script("evalsha_ro", "sha1", _flags_of_digest)
def evalsha_ro(call: Connection, digest: bytes, numkeys: bytes, *words: bytes) -> Reply:
    """Run a cached script that may not write."""
    return _run_cached(call, digest, numkeys, words, True)


def _run_source(
    call: Connection, source: bytes, numkeys: int, words: Sequence[bytes], read_only: bool
) -> Reply:
    announce(call)
    check_key_count(numkeys, words)
    script = call.engine.part(ScriptCache).load(source, evictable=True)
    return call.engine.part(ScriptRunner).run(call, script, numkeys, words, read_only)


def _run_cached(
    call: Connection, digest: bytes, numkeys: bytes, words: Sequence[bytes], read_only: bool
) -> Reply:
    announce(call)
    if len(digest) != 40:
        raise CommandError(_NO_SCRIPT)
    check_key_count(key_count := to_int(numkeys), words)
    if not (script := call.engine.part(ScriptCache).use(digest)):
        raise CommandError(_NO_SCRIPT)
    return call.engine.part(ScriptRunner).run(call, script, key_count, words, read_only)


def announce(call: Connection) -> None:
    for listener in call.engine.on_script:
        listener(call, call.argv)


def check_key_count(count: int, words: Sequence[bytes]) -> None:
    if not 0 <= count <= len(words):
        fault = "negative" if count < 0 else "greater than number of args"
        raise CommandError(f"ERR Number of keys can't be {fault}")


subcommand = command.container("script", "Manage cached scripts.")


@subcommand("noscript stale", tips=_EVERY_NODE)
def script_load(call: Connection, script: bytes) -> bytes:
    """Compile and cache a script, and give its SHA-1."""
    return call.engine.part(ScriptCache).load(script, evictable=False).name


@subcommand("noscript", arity=-3, tips="request_policy:all_shards response_policy:agg_logical_and")
def script_exists(call: Connection, *sha1s: bytes) -> list[bool]:
    """Say which scripts are cached."""
    scripts = call.engine.part(ScriptCache).scripts
    return [digest.lower() in scripts for digest in sha1s]


@subcommand("noscript", syntax="[ASYNC | SYNC]", tips=_EVERY_NODE)
def script_flush(call: Connection, *words: bytes) -> Reply:
    """Forget every cached script."""
    mode = [word.lower() for word in words]
    if mode not in ([], [b"sync"], [b"async"]):
        raise CommandError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
    call.engine.part(ScriptCache).flush(lazily=mode == [b"async"])
    return OK


@subcommand("noscript allow_busy", tips="request_policy:all_shards response_policy:one_succeeded")
def script_kill(call: Connection) -> Reply:
    """End an overdue script that has not written."""
    call.engine.part(ScriptRunner).kill(function=False)
    return OK


@debug_subcommand
def debug_set_disable_deny_scripts(call: Connection, enabled: bytes) -> Reply:
    """Let scripts call the commands that are flagged noscript."""
    call.engine.part(ScriptRunner).allows_any_command = bool(parse_int(enabled))
    return OK


@reports("memory")
def _memory(engine: Engine) -> Fields:
    cache, libraries = engine.part(ScriptCache), engine.part(Libraries)
    in_vms = cache.vm_memory + libraries.vm_memory
    in_sources = cache.source_bytes + libraries.source_bytes
    return {
        "used_memory_lua": cache.vm_memory,
        "used_memory_vm_eval": cache.vm_memory,
        "used_memory_lua_human": human_size(cache.vm_memory),
        "used_memory_scripts_eval": cache.source_bytes,
        "number_of_cached_scripts": len(cache.scripts),
        "number_of_functions": len(libraries.functions),
        "number_of_libraries": len(libraries.libraries),
        "used_memory_vm_functions": libraries.vm_memory,
        "used_memory_vm_total": in_vms,
        "used_memory_vm_total_human": human_size(in_vms),
        "used_memory_functions": libraries.source_bytes,
        "used_memory_scripts": in_sources,
        "used_memory_scripts_human": human_size(in_sources),
    }


@reports("stats")
def _stats(engine: Engine) -> Fields:
    return {"evicted_scripts": engine.counters["evicted_scripts"]}
