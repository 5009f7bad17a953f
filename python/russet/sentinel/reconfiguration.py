"""The commands by which an operator changes a Sentinel. Each applies whole or not at all."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from logging import WARNING
from typing import Annotated

from russet._core import glob_matches
from russet.declare.arguments import integer
from russet.declare.replies import OK, CommandError, Reply, Value, raw, text
from russet.kernel.engine import Connection
from russet.sentinel.addresses import Address, literal_ip
from russet.sentinel.commands import TRAITS, named_group, subcommand
from russet.sentinel.config import option_name
from russet.sentinel.failover import CRASH_POINTS, Failover, best_replica
from russet.sentinel.messages import LAST_EPOCH
from russet.sentinel.options import SCRIPT_OPTIONS, GroupOptions, SentinelOptions, Timing
from russet.sentinel.scripts import is_runnable
from russet.sentinel.shell import Shell
from russet.sentinel.sockets import look_up

_LOGLEVEL = "loglevel"
_GLOBAL_OPTIONS = [name for name in SentinelOptions.kinds() if name != "deny-scripts-reconfig"]


@subcommand(TRAITS)
def sentinel_monitor(
    call: Connection,
    name: bytes,
    ip: bytes,
    port: Annotated[int, integer(error="ERR Invalid port")],
    quorum: Annotated[int, integer(error="ERR Invalid quorum")],
) -> Reply:
    """Start watching a master."""
    shell = call.engine.part(Shell)
    if quorum < 1:
        raise CommandError("ERR Quorum must be 1 or greater.")
    try:
        address = Address.parse(text(ip), str(port))
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    if not literal_ip(address.host):
        if not (found := shell.sentinel.options.resolve_hostnames and look_up(address.host)):
            raise CommandError("ERR Invalid IP address or hostname specified")
        shell.sentinel.directory.learn(address.host, found)
    with shell.input() as sentinel:
        if text(name) in sentinel.groups:
            raise CommandError("ERR Duplicate master name.")
        group = sentinel.monitor(text(name), address, quorum)
        group.master.event(WARNING, "+monitor", f"quorum {quorum}")
        shell.save()
    return OK


@subcommand(TRAITS)
def sentinel_remove(call: Connection, name: bytes) -> Reply:
    """Stop watching a master."""
    with named_group(call, name) as group:
        group.sentinel.remove(group)
        call.engine.part(Shell).save()
    return OK


@subcommand(TRAITS)
def sentinel_reset(call: Connection, pattern: bytes) -> int:
    """Forget the replicas and Sentinels of the masters that match, and count those masters."""
    with call.engine.part(Shell).input() as sentinel:
        groups = [g for g in sentinel.groups.values() if glob_matches(pattern, raw(g.name))]
        for group in groups:
            group.reset()
    return len(groups)


@subcommand(TRAITS)
def sentinel_failover(call: Connection, name: bytes) -> Reply:
    """Promote a replica now, without the other Sentinels' agreement."""
    with named_group(call, name) as group:
        if group.failover:
            raise CommandError("INPROG Failover already in progress")
        if best_replica(group) is None:
            raise CommandError("NOGOODSLAVE No suitable replica to promote")
        if group.sentinel.current_epoch == LAST_EPOCH:
            raise CommandError("ERR There is no epoch left for a failover")
        group.failover = Failover(group, is_forced=True)
    return OK


@subcommand(TRAITS)
def sentinel_flushconfig(call: Connection) -> Reply:
    """Write the state to the configuration file, even if the file is gone."""
    shell = call.engine.part(Shell)
    with shell.input():
        shell.save()
    return OK


@subcommand(TRAITS, arity=-5, syntax="name option value [option value ...]")
def sentinel_set(call: Connection, name: bytes, *words: bytes) -> Reply:
    """Change a master's options."""
    shell = call.engine.part(Shell)
    with named_group(call, name) as group:
        changes, trial = list(_changes([text(word) for word in words])), deepcopy(group.options)
        for option, values in changes:
            if option in SCRIPT_OPTIONS:
                _check_script(shell, option, values[0])
            _change(trial, option, values)
        for option, values in changes:
            _change(group.options, option, values)
            shown = "******" if option == "auth-pass" else " ".join(values)
            group.master.event(WARNING, "+set", f"{option} {shown}")
        if any(option.startswith("auth-") for option, _ in changes):
            for node in (group.master, *group.replicas):
                node.release()
        shell.save()
    return OK


def _changes(words: list[str]) -> Iterator[tuple[str, list[str]]]:
    at = 0
    while at < len(words):
        option = option_name(words[at])
        end = at + (3 if option == "rename-command" else 2)
        if end > len(words) or option not in (*GroupOptions.kinds(), "rename-command"):
            raise CommandError(
                f"ERR Unknown option or number of arguments for SENTINEL SET '{words[at]}'"
            )
        yield option, words[at + 1 : end]
        at = end


def _change(options: GroupOptions, option: str, values: Sequence[str]) -> None:
    try:
        if option != "rename-command":
            options.set(option, *values)
        elif all(values):
            options.rename(*values)
        else:
            raise ValueError("a command's name cannot be empty")
    except ValueError:
        bad = values[0] and values[-1]
        raise CommandError(f"ERR Invalid argument '{bad}' for SENTINEL SET '{option}'") from None


def _check_script(shell: Shell, option: str, path: str) -> None:
    if shell.sentinel.options.deny_scripts_reconfig:
        raise CommandError(
            "ERR Reconfiguration of scripts path is denied for security reasons. Check the "
            "deny-scripts-reconfig configuration directive in your Sentinel configuration"
        )
    if path and not is_runnable(shell.directory, path):
        kind = "Notification" if option == "notification-script" else "Client reconfiguration"
        raise CommandError(f"ERR {kind} script seems non existing or non executable")


@subcommand(
    TRAITS, arity=-4, syntax="<GET pattern [pattern ...] | SET option value [option value ...]>"
)
def sentinel_config(call: Connection, action: bytes, *words: bytes) -> Value:
    """Read or change the options that belong to no one master."""
    if action.lower() == b"get":
        return _get_options(call, words)
    if action.lower() == b"set" and len(words) > 1:
        return _set_options(call, [text(word) for word in words])
    raise CommandError(
        "ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / "
        "SET <param> <value> [<param> <value> ...] are supported."
    )


def _get_options(call: Connection, patterns: Sequence[bytes]) -> Value:
    options = call.engine.part(Shell).sentinel.options
    values = {name: options.get(name) for name in _GLOBAL_OPTIONS}
    values[_LOGLEVEL] = call.engine.settings[call.engine.catalog.setting(_LOGLEVEL)]
    return {
        name: value
        for pattern in patterns
        for name, value in values.items()
        if glob_matches(pattern.lower(), raw(name))
    }


def _set_options(call: Connection, words: list[str]) -> Reply:
    shell, loglevel = call.engine.part(Shell), call.engine.catalog.setting(_LOGLEVEL)
    kinds = {name: SentinelOptions.kinds()[name] for name in _GLOBAL_OPTIONS}
    kinds[_LOGLEVEL] = loglevel.type
    changes: dict[str, str] = {}
    for at in range(0, len(words), 2):
        word, option = words[at], words[at].lower()
        if option not in kinds:
            raise CommandError(f"ERR Invalid argument '{word}' to SENTINEL CONFIG SET")
        if option in changes:
            raise CommandError(f"ERR Duplicate argument '{word}' to SENTINEL CONFIG SET")
        if at + 1 == len(words):
            raise CommandError(f"ERR Missing argument '{word}' value")
        changes[option] = value = words[at + 1]
        try:
            kinds[option].parse(value)
        except ValueError:
            raise CommandError(
                f"ERR Invalid value '{value}' to SENTINEL CONFIG SET '{word}'"
            ) from None
    with shell.input() as sentinel:
        for option, value in changes.items():
            if option == _LOGLEVEL:
                call.engine.settings.change(call.engine, {loglevel: loglevel.parse(value)})
            else:
                sentinel.options.set(option, value)
        if changes.keys() & {"sentinel-user", "sentinel-pass"}:
            for link in sentinel.peer_links.values():
                link.close()
        shell.save()
    return OK


@subcommand(TRAITS, syntax="[period milliseconds [period milliseconds ...]]")
def sentinel_debug(call: Connection, *words: bytes) -> Value:
    """Show or change the periods of the protocol, until the next restart."""
    timing = call.engine.part(Shell).sentinel.timing
    if not words:
        return {name.upper(): timing.get(name) for name in Timing.kinds()}
    for target in (Timing(), timing):
        for at in range(0, len(words), 2):
            name = text(words[at])
            if name.lower() not in Timing.kinds() or at + 1 == len(words):
                raise CommandError(
                    f"ERR Unknown option or number of arguments for SENTINEL DEBUG '{name}'"
                )
            try:
                target.set(name.lower(), value := text(words[at + 1]))
            except ValueError:
                raise CommandError(
                    f"ERR Invalid argument '{value}' for SENTINEL DEBUG '{name}'"
                ) from None
    return OK


@subcommand(TRAITS, arity=-3, syntax="[CRASH-AFTER-ELECTION] [CRASH-AFTER-PROMOTION] [HELP]")
def sentinel_simulate_failure(call: Connection, *words: bytes) -> Value:
    """Have the process exit at a point of its next failover."""
    points = {text(word.lower()) for word in words}
    if "help" in points:
        return CRASH_POINTS
    if not points.issubset(CRASH_POINTS):
        raise CommandError("ERR Unknown failure simulation specified")
    call.engine.part(Shell).sentinel.crash_points = points
    return OK
