"""The thread that does an embedded engine's background work."""

import asyncio
import logging
import threading
from concurrent.futures import Future

import uvloop

from russet._core import monotonic
from russet.engine.engine import Engine
from russet.engine.startup import Phase, run_phase
from russet.engine.threads import join, wait_for
from russet.server.server import Server
from russet.store.bell import Bell

log = logging.getLogger("russet")


class Driver:
    """It only keeps time until a socket is needed: an event loop costs more than a whole engine."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._roused = Bell()
        self._wants_server = False
        self._serving: Future[Server] = Future()
        self._stopped: Future[None] = Future()
        engine.timers.on_sooner = self._roused.ring
        # A daemon, so that an unclosed store never holds up the exit.
        self.thread = threading.Thread(target=self._run, name="russet-store", daemon=True)
        self.thread.start()

    def want_server(self) -> None:
        self._wants_server = True
        self._roused.ring()

    def server(self) -> Server:
        """Start serving, if it has not. The caller must not hold the engine lock."""
        self.want_server()
        return (
            self._serving.result()
            if self._serving.done()
            else wait_for(self.thread, self._serving.result)
        )

    def stop(self) -> None:
        self._stopped.set_result(None)
        self._roused.ring()
        join(self.thread)

    def _run(self) -> None:
        try:
            self._drive()
        finally:
            if not self._serving.done():
                self._serving.set_exception(ConnectionRefusedError("the store is closed"))

    def _drive(self) -> None:
        self._keep_time()
        if not self._stopped.done():
            self._run_loop()

    def _run_loop(self) -> None:
        # freezegun gives the real time to code within five frames of `threading`. From here down,
        # the commands that arrive on sockets are beyond that.
        uvloop.run(self._serve())

    def _keep_time(self) -> None:
        engine = self._engine
        next_tick = monotonic() + engine.tick_seconds
        while not (self._stopped.done() or self._wants_server):
            with engine.lock:
                to_timer = engine.timers.seconds_to_next()
            to_tick = next_tick - monotonic()
            self._roused.wait(to_tick if to_timer is None else min(to_tick, to_timer))
            is_tick_due = monotonic() >= next_tick
            if is_tick_due:
                next_tick = monotonic() + engine.tick_seconds
            self._work(is_tick_due)

    def _work(self, is_tick_due: bool) -> None:
        try:
            self._engine.run_timers()
            if is_tick_due:
                self._engine.tick()
        except Exception:
            log.exception("Background work failed")

    async def _serve(self) -> None:
        server = self._engine.part(Server)
        try:
            server.start()
            with self._engine.lock:
                run_phase(self._engine, Phase.SERVE)
        except Exception as error:
            self._serving.set_exception(error)
        else:
            self._serving.set_result(server)
            await asyncio.wrap_future(self._stopped)
        finally:
            server.close()
