"""The thread that does an embedded engine's background work."""

import importlib
import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from russet._core import monotonic, uninterrupted
from russet.declare.contributions import Phase
from russet.kernel.engine import Engine
from russet.kernel.threads import Event, Thread
from russet.store.wakeup import Wakeup

if TYPE_CHECKING:
    from russet.server.event_loop import EventLoop
    from russet.server.server import Server

log = logging.getLogger("russet")


class Driver:
    """It only keeps time until a socket is needed: an event loop costs more than a whole engine."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._roused = Wakeup()
        self._serve: Callable[[], object] | None = None
        self._serving, self._is_stopped = Event(), False
        self._outcome: Server | Exception = ConnectionRefusedError("the store is closed")
        self._rouse: Callable[[], object] = self._roused.notify
        engine.timers.on_sooner = self._roused.notify
        self.thread = Thread("russet-store", self._run)

    def server(self) -> "Server":
        """Start serving, if it has not. The caller must not hold the engine lock."""
        if not self._serving.is_set:
            # On this thread, whose locks keep a fork from coming in the middle of the imports.
            uninterrupted(importlib.import_module, "russet.server.server")
            from russet.server.event_loop import EventLoop
            from russet.server.server import Server

            self._serve = partial(self._run_loop, Server, EventLoop)
            self._roused.notify()
            self.thread.wait_for(self._serving.wait)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def stop(self) -> None:
        self._is_stopped = True
        self._rouse()
        self.thread.join()

    def _run(self) -> None:
        try:
            self._drive()
        finally:
            self._serving.set()

    def _drive(self) -> None:
        self._keep_time()
        if self._serve and not self._is_stopped:
            self._serve()

    def _keep_time(self) -> None:
        engine = self._engine
        next_tick = monotonic() + engine.tick_seconds
        while not (self._is_stopped or self._serve):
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

    def _run_loop(self, kind: type["Server"], new_loop: type["EventLoop"]) -> None:
        # freezegun gives the real time to code within five frames of `threading`. From here down,
        # the commands that arrive on sockets are beyond that.
        try:
            with closing(new_loop()) as loop, closing(self._engine.part(kind)) as server:
                server.start(loop)
                with self._engine.lock:
                    self._engine.run_phase(Phase.SERVE)
                self._outcome, self._rouse = server, loop.stop
                self._serving.set()
                if not self._is_stopped:
                    loop.run()
        except Exception as error:
            self._outcome = error
