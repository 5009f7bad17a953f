"""MODULE. Redis's modules are C libraries written against its internals, so none can load.

Asking for one that is built in succeeds, and sets the settings that its arguments name.
"""

from collections.abc import Sequence

from russet.declare.contributions import Fields, reports
from russet.declare.declaration import Family
from russet.declare.redis_modules import LOADMODULE, describe_modules, library_at, module_versions
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, Value, raw, text
from russet.declare.settings import ConfigError
from russet.features.admin.config import config_set
from russet.kernel.engine import Connection, Engine

subcommand = Family("server").container("module", "Manage the modules, which are built in.")

DIRECTIVES = (LOADMODULE,)

_CHANGES = "admin noscript no_async_loading protected"


@subcommand("admin noscript", tips="nondeterministic_output_order")
def module_list(call: Connection) -> list[Value]:
    """List the modules that are built in."""
    return describe_modules(call.engine.catalog)


@subcommand(_CHANGES)
def module_load(call: Connection, path: bytes, *args: bytes) -> Reply:
    """Give its arguments to a module that is built in. Any other is refused."""
    return _load(call, path, args, {})


@subcommand(
    _CHANGES, syntax="path [CONFIG name value [CONFIG name value ...]] [ARGS arg [arg ...]]"
)
def module_loadex(call: Connection, path: bytes, *words: bytes) -> Reply:
    """Give its settings and arguments to a module that is built in. Any other is refused."""
    settings, at = {}, 0
    while at + 2 < len(words) and words[at].lower() == b"config":
        settings[words[at + 1].lower()] = words[at + 2]
        at += 3
    if at < len(words) and words[at].lower() != b"args":
        raise CommandError(SYNTAX)
    return _load(call, path, words[at + 1 :], settings)


@subcommand(_CHANGES)
def module_unload(call: Connection, name: bytes) -> Value:
    """Refuse to unload a module."""
    if text(name) in module_versions(call.engine.catalog):
        raise CommandError("ERR Error unloading module: the module can't be unloaded")
    raise CommandError("ERR Error unloading module: no such module with that name")


def _load(
    call: Connection, path: bytes, arguments: Sequence[bytes], settings: dict[bytes, bytes]
) -> Reply:
    try:
        library = library_at(call.engine.catalog, text(path))
        given = library.read_arguments([text(word) for word in arguments])
        values = {raw(setting.name): raw(value) for setting, value in given} | settings
        for name in settings:
            # Otherwise this would be a CONFIG SET that ACL rules do not see.
            if not library.has_setting(text(name)):
                raise ConfigError(f"the module has no setting {text(name[:100])!r}")
    except ConfigError as error:
        raise CommandError(f"ERR Error loading the extension: {error}") from None
    if values:
        config_set(call, *(word for pair in values.items() for word in pair))
    return OK


@reports("modules")
def _fields(engine: Engine) -> Fields:
    common = {"api": 1, "filters": 0, "usedby": "[]", "using": "[]", "options": "[]"}
    versions = module_versions(engine.catalog).items()
    return {"module": [{"name": name, "ver": version, **common} for name, version in versions]}
