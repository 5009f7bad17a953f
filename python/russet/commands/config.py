"""CONFIG."""

from russet._core import glob_matches
from russet.engine.connection import Connection
from russet.engine.declaration import Family
from russet.engine.replies import OK, CommandError, Reply, text
from russet.engine.settings import SETTINGS

subcommand = Family("server").container("config", "Read and change settings.")

_ADMIN = "admin noscript loading stale"


@subcommand(_ADMIN, arity=-3)
def config_get(call: Connection, *parameters: bytes) -> dict[str, str]:
    """Give the settings whose names match."""
    return {
        name: setting.type.render(call.engine.settings[setting])
        for name, setting in SETTINGS.items()
        if any(glob_matches(pattern.lower(), name.encode()) for pattern in parameters)
    }


@subcommand(
    _ADMIN,
    arity=-4,
    syntax="parameter value [parameter value ...]",
    tips="request_policy:all_nodes response_policy:all_succeeded",
)
def config_set(call: Connection, *words: bytes) -> Reply:
    """Change settings: all of them, or none."""
    try:
        settings = [SETTINGS[text(name).lower()] for name in words[::2]]
        values = {s: s.type.parse(text(v)) for s, v in zip(settings, words[1::2], strict=True)}
        call.engine.settings.change(call.engine, values)
    except (KeyError, ValueError) as error:
        raise CommandError(f"ERR CONFIG SET failed - {error}") from None
    return OK
