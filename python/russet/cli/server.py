"""`russet-server`."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable

import uvloop

import russet.sentinel  # noqa: F401  (declares its commands)
from russet._core import __version__
from russet.configuration.command_line import settings_from_arguments
from russet.declare.contributions import Phase
from russet.declare.settings import ConfigError, Setting, Settings, Support, declared_settings
from russet.features.admin.shutdown import PendingShutdown
from russet.features.network.settings import PORT, TLS_PORT, UNIX_SOCKET
from russet.kernel.command_set import configured_catalog
from russet.kernel.engine import Engine
from russet.kernel.info import REDIS_VERSION
from russet.kernel.standard_streams import occupy_standard_streams
from russet.kernel.startup import run_phase
from russet.server.log import LineFormat, printable, start_logging
from russet.server.oom_score import OomScore
from russet.server.process import Supervisor, daemonize, fit_descriptor_limit, pid_file
from russet.server.process_settings import (
    DAEMONIZE,
    LOGFILE,
    SHUTDOWN_ON_SIGINT,
    SHUTDOWN_ON_SIGTERM,
)
from russet.server.server import Server

log = logging.getLogger("russet")

_USAGE = """\
Usage: russet-server [redis.conf] [--name value ...] [-]
       russet-server sentinel.conf --sentinel
       russet-server --version | --help

Serves the Redis protocol, by default on port 6379 of the loopback addresses.
Each flag stands for a line of redis.conf and overrides the file; `-` reads
further lines from standard input.

Examples:
       russet-server --port 7777 --dir /var/lib/russet --appendonly yes
       russet-server /etc/redis/redis.conf --loglevel warning
       russet-server --port 0 --unixsocket /tmp/russet.sock --save ''"""


def main() -> None:
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["-v" | "--version", *_]:
            print(f"russet server v={REDIS_VERSION} russet_version={__version__}")
        case arguments:
            # Until the data is loaded there is nothing to save, and no call for a traceback.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            try:
                _run(settings_from_arguments(arguments, sys.argv[0]))
            except (ConfigError, OSError) as error:
                sys.exit(f"russet-server: {printable(str(error))}")


def _run(settings: Settings) -> None:
    occupy_standard_streams()
    line_format = LineFormat()
    start_logging(settings, line_format)
    supervisor = Supervisor(settings)
    detach = daemonize() if settings[DAEMONIZE] and not supervisor.is_present else lambda: None
    try:
        fit_descriptor_limit(settings)
        engine = Engine(settings, catalog=configured_catalog(settings))
        line_format.role = lambda: _role_letter(engine)
        uvloop.run(_serve(engine, supervisor, detach))
    except (ConfigError, OSError) as error:
        if settings[LOGFILE]:
            log.error("%s", error)
        raise
    log.warning("russet has shut down")


async def _serve(engine: Engine, supervisor: Supervisor, detach: Callable[[], None]) -> None:
    settings, server, stopped = engine.settings, engine.part(Server), asyncio.Event()

    def stop() -> None:
        # The data has been saved, so no further write may be acknowledged.
        server.stop_listening()
        for connection in engine.connections.values():
            connection.closing = True
        supervisor.report_stopping()
        stopped.set()

    with contextlib.ExitStack() as process_files, contextlib.closing(engine):
        run_phase(engine, Phase.CONFIGURE)
        server.is_embedded, server.owns_process = False, True
        server.start()
        if not server.is_listening:
            raise ConfigError("there is nowhere to listen: set port, tls-port or unixsocket")
        process_files.enter_context(pid_file(settings))
        _log_start(settings)
        run_phase(engine, Phase.LOAD)
        run_phase(engine, Phase.SERVE)
        engine.part(OomScore)
        engine.tick()  # So that the first client does not count fields that expired on disk.
        engine.on_shutdown.append(stop)
        _handle_signals(engine, stopped)
        gc.freeze()  # What exists now lives for ever, so collections need not walk it.
        log.info("Ready to accept connections %s", _endpoints(settings))
        detach()
        supervisor.report_ready()
        await stopped.wait()


def _handle_signals(engine: Engine, stopped: asyncio.Event) -> None:
    def shut_down(number: signal.Signals, words: Setting[tuple[str, ...]]) -> None:
        if not stopped.is_set():
            log.warning("Received %s; shutting down", number.name)
            with engine.working():
                pending = engine.part(PendingShutdown)
                insists = ("now",) if pending.timer else ()
                pending.request(engine.settings[words] + insists)

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, shut_down, signal.SIGINT, SHUTDOWN_ON_SIGINT)
    loop.add_signal_handler(signal.SIGTERM, shut_down, signal.SIGTERM, SHUTDOWN_ON_SIGTERM)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _log_start(settings: Settings) -> None:
    log.info("russet %s is starting, as Redis %s", __version__, REDIS_VERSION)
    ignored = [
        s.name for s in declared_settings() if s.support is Support.IGNORED and s in settings
    ]
    if ignored:
        log.info("These settings have no effect in russet: %s", ", ".join(sorted(ignored)))


def _endpoints(settings: Settings) -> str:
    places = {"tcp": settings[PORT], "tls": settings[TLS_PORT], "unix": settings[UNIX_SOCKET]}
    return ", ".join(f"{kind} {place}" for kind, place in places.items() if place)


def _role_letter(engine: Engine) -> str:
    return "X" if engine.mode == "sentinel" else "S" if engine.role == "replica" else "M"


if __name__ == "__main__":
    main()
