"""`russet-server`."""

import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from russet._core import __version__
from russet.assembly.held_code import hold_code
from russet.assembly.standard import server_catalog
from russet.configuration.command_line import settings_from_arguments
from russet.declare.contributions import Phase
from russet.declare.settings import ConfigError, Setting, Settings, Support
from russet.features.admin.shutdown import PendingShutdown
from russet.features.info.fields import Surroundings
from russet.features.network.settings import PORT, TLS_PORT, UNIX_SOCKET
from russet.kernel.engine import Engine
from russet.kernel.info import REDIS_VERSION
from russet.kernel.standard_streams import occupy_standard_streams
from russet.kernel.threads import Event
from russet.server.event_loop import EventLoop, Loop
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

_Serving: TypeAlias = Callable[[Loop, Callable[[], None]], contextlib.AbstractContextManager[None]]
"""Takes a loop and what stops it. The loop runs within the block."""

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
        engine = Engine(settings, server_catalog())
        line_format.role = lambda: _role_letter(engine)
        serving = partial(_serving, engine, supervisor, detach)
        needs_streams = settings.sentinel or (
            settings.has_any(["cluster-enabled"])
            and settings[engine.catalog.setting("cluster-enabled")]
        )
        (_run_on_asyncio if needs_streams else _run_on_own_loop)(serving)
    except (ConfigError, OSError) as error:
        if settings[LOGFILE]:
            log.error("%s", error)
        raise
    log.warning("russet has shut down")


def _run_on_own_loop(serving: _Serving) -> None:
    with contextlib.closing(EventLoop()) as loop, serving(loop, loop.stop):
        loop.run()


def _run_on_asyncio(serving: _Serving) -> None:
    import asyncio

    import uvloop

    async def serve() -> None:
        stopped = asyncio.Event()
        with serving(asyncio.get_running_loop(), stopped.set):
            await stopped.wait()

    uvloop.run(serve())


@contextlib.contextmanager
def _serving(
    engine: Engine,
    supervisor: Supervisor,
    detach: Callable[[], None],
    loop: Loop,
    stop_loop: Callable[[], None],
) -> Iterator[None]:
    settings, server, stopped = engine.settings, engine.part(Server), Event()

    def stop() -> None:
        # The data has been saved, so no further write may be acknowledged.
        server.stop_listening()
        for connection in engine.connections.values():
            connection.closing = True
        supervisor.report_stopping()
        stopped.set()
        stop_loop()

    with contextlib.ExitStack() as process_files, contextlib.closing(engine):
        engine.run_phase(Phase.CONFIGURE)
        engine.part(Surroundings).supervisor = supervisor.name
        server.is_embedded = False
        server.start(loop)
        if not server.is_listening:
            raise ConfigError("there is nowhere to listen: set port, tls-port or unixsocket")
        process_files.enter_context(pid_file(settings))
        _log_start(settings)
        engine.run_phase(Phase.LOAD)
        engine.run_phase(Phase.SERVE)
        engine.part(OomScore)
        engine.tick()  # So that the first client does not count fields that expired on disk.
        engine.on_shutdown.append(stop)
        _handle_signals(engine, loop, stopped)
        loop.call_later(0.05, hold_code)  # A client that is waiting for the start comes first.
        gc.freeze()  # What exists now lives for ever, so collections need not walk it.
        log.info("Ready to accept connections %s", _endpoints(settings))
        detach()
        supervisor.report_ready()
        yield


def _handle_signals(engine: Engine, loop: Loop, stopped: Event) -> None:
    def shut_down(number: signal.Signals, words: Setting[tuple[str, ...]]) -> None:
        if not stopped.is_set:
            log.warning("Received %s; shutting down", number.name)
            with engine.working():
                pending = engine.part(PendingShutdown)
                insists = ("now",) if pending.timer else ()
                pending.request(engine.settings[words] + insists)

    loop.add_signal_handler(signal.SIGINT, partial(shut_down, signal.SIGINT, SHUTDOWN_ON_SIGINT))
    loop.add_signal_handler(signal.SIGTERM, partial(shut_down, signal.SIGTERM, SHUTDOWN_ON_SIGTERM))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def _log_start(settings: Settings) -> None:
    log.info("russet %s is starting, as Redis %s", __version__, REDIS_VERSION)
    ignored = [each.name for each in settings.given() if each.support is Support.IGNORED]
    if ignored:
        log.info("These settings have no effect in russet: %s", ", ".join(sorted(ignored)))


def _endpoints(settings: Settings) -> str:
    places = {"tcp": settings[PORT], "tls": settings[TLS_PORT], "unix": settings[UNIX_SOCKET]}
    return ", ".join(f"{kind} {place}" for kind, place in places.items() if place)


def _role_letter(engine: Engine) -> str:
    return "X" if engine.mode == "sentinel" else "S" if engine.role == "replica" else "M"


if __name__ == "__main__":
    main()
