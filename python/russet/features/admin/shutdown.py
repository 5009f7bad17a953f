"""SHUTDOWN. With writes paused, it first gives replicas that lag some time to catch up."""

import logging
from collections.abc import Callable, Collection

from russet.declare.declaration import Family
from russet.declare.replies import NO_REPLY, OK, SYNTAX, CommandError, Reply, text
from russet.declare.setting_types import Integer
from russet.declare.settings import Setting
from russet.features.blocking.pause import Pauses
from russet.features.blocking.waits import Wait, all_waits
from russet.kernel.engine import Connection, Engine, Part, Shutdown
from russet.kernel.timers import Timer

log = logging.getLogger("russet")

SHUTDOWN_TIMEOUT = Setting(
    "shutdown-timeout",
    Integer(0, 2**31 - 1),
    10,
    "The most seconds that a shutdown waits for replicas to catch up.",
)
_WORDS = {"nosave", "save", "now", "force", "abort"}
_FAILED = "ERR Errors trying to SHUTDOWN. Check logs."


class PendingShutdown(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.ask_replicas: Callable[[], Callable[[], bool]] = lambda: lambda: True
        """Gives the test of whether they have all that has been written so far."""
        self.timer: Timer | None = None
        """There while a shutdown waits."""
        self._have_caught_up: Callable[[], bool] = lambda: True
        self._words: Collection[str] = ()

    def request(self, words: Collection[str]) -> bool:
        """Shut down as SHUTDOWN's words say, now or later. False if the data is not safe."""
        engine, seconds = self.engine, self.engine.settings[SHUTDOWN_TIMEOUT]
        self._words = words
        if "now" in words or not seconds or engine.busy:
            return self._finish()
        if not self.timer:
            self._have_caught_up = self.ask_replicas()
            if self._have_caught_up():
                return self._finish()
            log.info("Waiting for replicas before shutting down")
            engine.part(Pauses).pause("during_shutdown", None)
            self.timer = engine.timers.call_later(seconds, self._finish)
        return True

    def review(self) -> None:
        """Due when a replica acknowledges or goes."""
        if self.timer and self._have_caught_up():
            self.engine.timers.cancel(self.timer)
            self.timer = self.engine.timers.call_later(0, self._finish)

    def abandon(self) -> None:
        self._stop_waiting()
        self.engine.part(Pauses).resume("during_shutdown")
        for wait in self._waits():
            wait.fail(_FAILED)

    def _finish(self) -> bool:
        if self.timer and not self._have_caught_up():
            log.warning("Shutting down although some replicas lack the latest writes")
        self._stop_waiting()
        save = True if "save" in self._words else False if "nosave" in self._words else None
        try:
            self.engine.shut_down(Shutdown(save, force="force" in self._words))
        except CommandError as error:
            log.error("Not shutting down: %s", error)
            self.abandon()
            return False
        return True

    def _stop_waiting(self) -> None:
        if self.timer:
            self.engine.timers.cancel(self.timer)
            self.timer = None

    def _waits(self) -> list[Wait]:
        waits = all_waits(self.engine)
        return [wait for wait in waits if isinstance(wait, _ShutdownWait)]


class _ShutdownWait(Wait):
    """It ends with the server, or with an error."""


command = Family("server")


@command(
    "admin noscript loading stale no_multi allow_busy sentinel",
    syntax="[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
)
def shutdown(call: Connection, *words: bytes) -> Reply:
    """Save the data if the settings ask for that, and stop the server."""
    given, pending = {text(word.lower()) for word in words}, call.engine.part(PendingShutdown)
    contradicts = {"save", "nosave"} <= given or ("abort" in given and len(given) > 1)
    if contradicts or not given <= _WORDS:
        raise CommandError(SYNTAX)
    if "abort" in given:
        if not pending.timer:
            raise CommandError("ERR No shutdown in progress.")
        log.warning("A client called the shutdown off")
        pending.abandon()
        return OK
    log.warning("A client asked for a shutdown")
    if not pending.request(given):
        raise CommandError(_FAILED)
    if pending.timer:
        call.argv = [b"SHUTDOWN"]
        _ShutdownWait(call, 0)
    else:
        call.close()
    return NO_REPLY
