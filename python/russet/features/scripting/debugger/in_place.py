"""SCRIPT DEBUG SYNC: the script runs on the data itself, and other clients wait until it ends."""

from russet.declare.replies import NO_REPLY, Reply, Value
from russet.features.blocking.pause import Postponed
from russet.features.blocking.waits import WAIT
from russet.features.network.settings import TIMEOUT
from russet.features.scripting.busy import Overdue
from russet.features.scripting.debugger.console import ScriptEndedError
from russet.features.scripting.debugger.session import NAP_SECONDS, Session
from russet.features.scripting.machine import log
from russet.features.scripting.runner import ScriptRunner
from russet.features.scripting.script import Script
from russet.kernel.engine import Connection, Request


class _Halt(Overdue):
    """As for a slow script, but a request that would be told BUSY waits instead."""

    def __init__(self, script: Script, caller: Connection) -> None:
        super().__init__(script, caller)
        self._postponed: list[Postponed] = []

    def nap(self) -> None:
        def serve() -> None:
            self._serve()
            self._engine.lock.yield_to_waiters(NAP_SECONDS)

        self._engine.serve_while_busy(serve)

    def end(self) -> None:
        super().end()
        self._engine.timers.call_later(0, self._retry)

    def _turn_away(self, request: Request) -> Reply:
        self._postponed.append(Postponed(request))
        return NO_REPLY

    def _retry(self) -> None:
        for wait in self._postponed:
            if WAIT.of(wait.connection) is wait:
                wait.retry()


class SessionInPlace(Session):
    """It runs from a timer, since a socket is not served while one of its own requests runs."""

    def __init__(self, request: Request) -> None:
        super().__init__(request, is_sync=True)
        self.is_running = False
        self._halt: _Halt | None = None
        self._engine.timers.call_later(0, self._run)

    def send(self, reply: Value) -> None:
        self.client.send(reply)

    def receive(self) -> bytes:
        if self._halt is None:
            runner = self._engine.part(ScriptRunner)
            assert runner.script, "only a running script pauses"
            if runner.overdue:  # The threshold is so low that it passed before the first line.
                runner.overdue.end()
            runner.overdue = self._halt = _Halt(runner.script, self.client)
        self._halt.nap()
        if 0 < self._engine.settings[TIMEOUT] < self.client.idle_seconds:
            self.client.abort()
        if reason := self._halt.stop_reason:
            raise ScriptEndedError(reason)
        return self.client.take_input()

    def _run(self) -> None:
        if self.is_closed:
            return
        log.info("Debugging a script for %s; other clients wait until it ends", self.client.address)
        self.is_running = True
        try:
            reply = self._run_on(self.client)
            if not WAIT.of(self.client):  # Or a pause has just begun, after which it asks again.
                self._sign_off(reply)
        except BaseException:
            self.client.abort()
            raise
        finally:
            self.is_running = False
