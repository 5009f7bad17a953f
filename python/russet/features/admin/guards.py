"""Commands and settings that are off until redis.conf allows them, since they reach the host."""

import ipaddress

from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.declare.setting_types import Choice
from russet.declare.settings import Setting
from russet.kernel.engine import Connection, Engine, Request
from russet.kernel.hooks import Gate, Stage

_WHO = Choice("no", "yes", "local")


def is_local(address: str) -> bool:
    """Whether a client's address is loopback, a Unix socket, or none, as in this process."""
    try:
        return ipaddress.ip_address(address.rpartition(":")[0].strip("[]")).is_loopback
    except ValueError:
        return True


def allows(guard: Setting[str], connection: Connection) -> bool:
    who = connection.engine.settings[guard]
    return who == "yes" or (who == "local" and is_local(connection.address))


def _refuse_guarded(request: Request) -> None:
    if Flag.PROTECTED not in request.command.flags:
        return
    name = request.command.name.partition("|")[0]
    guard = ENABLE_DEBUG if name == "debug" else ENABLE_MODULE
    if not allows(guard, request.connection):
        raise CommandError(
            f"ERR {name.upper()} command not allowed. If the {guard.name} option is set to "
            '"local", you can run it from a local connection, otherwise you need to set this '
            "option in the configuration file, and then restart the server."
        )


_GATE = Gate(Stage.PROTECTED, Flag.PROTECTED, _refuse_guarded)


def _attach(engine: Engine, who: str) -> None:
    engine.gates.set(_GATE, True)


ENABLE_DEBUG = Setting(
    "enable-debug-command", _WHO, "no", "Who may run DEBUG.", immutable=True, apply=_attach
)
ENABLE_MODULE = Setting(
    "enable-module-command", _WHO, "no", "Who may run MODULE LOAD and UNLOAD.", immutable=True
)
ENABLE_PROTECTED_CONFIGS = Setting(
    "enable-protected-configs", _WHO, "no", "Who may set `dir` and `dbfilename`.", immutable=True
)
