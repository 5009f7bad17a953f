"""Turning a server into a Sentinel."""

import ipaddress
import logging
import os
from pathlib import Path

from russet.declare.contributions import Phase, on_start
from russet.declare.settings import ConfigError, Directive, Line, Lines
from russet.features.acl.access import REQUIREPASS
from russet.features.network import settings as network
from russet.kernel.engine import Engine
from russet.replication.settings import TLS_REPLICATION
from russet.sentinel import config
from russet.sentinel.addresses import literal_ip
from russet.sentinel.commands import GATE
from russet.sentinel.machine import Sentinel
from russet.sentinel.options import SCRIPT_OPTIONS
from russet.sentinel.scripts import is_runnable
from russet.sentinel.shell import Shell
from russet.sentinel.sockets import look_up

log = logging.getLogger("russet")

_PORT = 26379


def _saved_lines(engine: Engine) -> Lines:
    shell = engine.existing(Shell)
    return config.lines_of(shell.sentinel) if shell else ()


SENTINEL = Directive(
    "sentinel", "An option of a Sentinel, or its state.", rewrite=_saved_lines, topic=config.topic
)


@on_start(Phase.CONFIGURE, when="sentinel")
def _configure(engine: Engine) -> None:
    settings = engine.settings
    lines = [line for line in settings.lines(SENTINEL) if line.words]
    if not settings.sentinel:
        if lines:
            raise lines[0].error("this line is for a Sentinel; start with --sentinel")
        return
    if settings.file is None:
        raise ConfigError("a Sentinel needs a file for its state: give sentinel.conf first")
    if network.PORT not in settings:
        settings[network.PORT] = _PORT
    if network.PROTECTED_MODE not in settings:
        settings[network.PROTECTED_MODE] = False
    engine.mode = "sentinel"
    engine.gates.set(GATE, True)
    shell = engine.part(Shell)
    sentinel = shell.sentinel
    uses_tls = settings[TLS_REPLICATION] and settings[network.TLS_PORT]
    sentinel.port = settings[network.TLS_PORT if uses_tls else network.PORT]
    sentinel.own_password = settings[REQUIREPASS]
    config.load(sentinel, _without_stale_monitors(lines, settings.file))
    for group in sentinel.groups.values():
        for option in SCRIPT_OPTIONS:
            path = group.options.get(option)
            if path and not is_runnable(shell.directory, path):
                raise ConfigError(f"sentinel {option}: {path} is missing or not executable")
    _look_up_names(sentinel)


@on_start(Phase.SERVE, when="sentinel")
def _start(engine: Engine) -> None:
    if (shell := engine.existing(Shell)) is None:
        return
    path = engine.settings.file
    if path is None or not os.access(path, os.W_OK):
        raise ConfigError(f"a Sentinel saves its state in {path}, which is not writable")
    try:
        shell.write_file()
    except OSError as error:
        reason = f"cannot replace it, which takes a writable directory: {error.strerror}"
        raise ConfigError(f"a Sentinel saves its state in {path}, but {reason}") from None
    log.info("Sentinel ID is %s", shell.sentinel.id)
    for group in shell.sentinel.groups.values():
        group.master.event(logging.WARNING, "+monitor", f"quorum {group.options.quorum}")
        ip = shell.sentinel.directory.ip(group.master.address.host)
        if network.BIND not in engine.settings and ip and not ipaddress.ip_address(ip).is_loopback:
            log.warning("With no `bind` line, other hosts' Sentinels cannot reach this one")
    shell.start()


def _without_stale_monitors(lines: list[Line], file: Path) -> list[Line]:
    """A `monitor` in an included file or a flag only seeds the one that is saved in `file`."""

    def monitored(line: Line) -> tuple[str, ...]:
        topic = config.topic(line.words)
        return topic if "monitor" in topic[:1] else ()

    def is_saved(line: Line) -> bool:
        return Path(line.place.rpartition(", line ")[0]).absolute() == file

    saved = {monitored(line) for line in lines if is_saved(line)} - {()}
    return [line for line in lines if is_saved(line) or monitored(line) not in saved]


def _look_up_names(sentinel: Sentinel) -> None:
    hosts = {each.address.host for group in sentinel.groups.values() for each in group.instances}
    for host in (host for host in hosts if not literal_ip(host)):
        if ip := look_up(host):
            sentinel.directory.learn(host, ip)
        else:
            log.warning("The name %s has no address yet; it will be looked up again", host)
