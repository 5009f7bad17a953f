"""CONFIG."""

from typing import Any

from russet._core import glob_matches
from russet.declare.declaration import Family
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, text
from russet.declare.settings import Setting, SettingError
from russet.features.admin.guards import ENABLE_PROTECTED_CONFIGS, allows
from russet.kernel.engine import Connection

subcommand = Family("server").container("config", "Read and change settings.")

_ADMIN = "admin noscript loading stale"
_EVERYWHERE = "request_policy:all_nodes response_policy:all_succeeded"


@subcommand(_ADMIN, arity=-3)
def config_get(call: Connection, *parameters: bytes) -> dict[str, str]:
    """Give the settings whose names match."""
    catalog, spellings = call.engine.catalog, dict[str, str]()
    for pattern in parameters:
        if (name := text(pattern.lower())) in catalog.setting_names:
            spellings.setdefault(name, text(pattern))
            continue
        for name in catalog.setting_names:
            if glob_matches(pattern.lower(), name.encode()) and not catalog.setting(name).hidden:
                spellings.setdefault(name, name)
    found = ((spelling, catalog.setting(name)) for name, spelling in spellings.items())
    return {spelling: each.type.render(call.engine.settings[each]) for spelling, each in found}


@subcommand(_ADMIN, arity=-4, syntax="parameter value [parameter value ...]", tips=_EVERYWHERE)
def config_set(call: Connection, *words: bytes) -> Reply:
    """Change settings: all of them, or none."""
    if len(words) % 2:
        raise CommandError(SYNTAX)
    settings, names = call.engine.settings, _settable_names(call, words[::2])
    values: dict[Setting[Any], object] = {}
    try:
        for name, word in zip(names, words[1::2], strict=True):
            setting = call.engine.catalog.setting(name)
            values[setting] = settings.completed(setting, setting.parse(text(word)))
        settings.change(call.engine, values)
    except SettingError as error:
        culprit = next(name for name in names if call.engine.catalog.setting(name) is error.setting)
        raise _failure(culprit, error.reason) from None
    return OK


def _settable_names(call: Connection, words: tuple[bytes, ...]) -> list[str]:
    names: list[str] = []
    for word in words:
        name, spelling = text(word.lower()), text(word)
        if (setting := call.engine.catalog.find_setting(name)) is None:
            raise CommandError(
                f"ERR Unknown option or number of arguments for CONFIG SET - '{spelling}'"
            )
        if setting.immutable:
            raise _failure(spelling, "can't set immutable config")
        if setting.protected and not allows(ENABLE_PROTECTED_CONFIGS, call):
            raise _failure(spelling, "can't set protected config")
        if name in names:
            raise _failure(spelling, "duplicate parameter")
        names.append(name)
    return names


def _failure(name: str, reason: str) -> CommandError:
    return CommandError(f"ERR CONFIG SET failed (possibly related to argument '{name}') - {reason}")


@subcommand(_ADMIN, tips=_EVERYWHERE)
def config_resetstat(call: Connection) -> Reply:
    """Clear the statistics that INFO gives."""
    engine = call.engine
    engine.reset_stats()
    engine.keyspace.reset_stats()
    engine.counters.clear()
    for part in engine.parts():
        part.reset_stats()
    return OK
