"""The state machine's driver in a server: its clock, its file, and what it asks to have done."""

import asyncio
import logging
import os
import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from russet._core import monotonic
from russet.configuration.rewriting import rewrite
from russet.declare.replies import CommandError, raw
from russet.declare.settings import ConfigError
from russet.features.pubsub.channels import PubSub
from russet.kernel.engine import Engine, Part
from russet.persistence.settings import DIR
from russet.sentinel import messages
from russet.sentinel.machine import TICK, Sentinel
from russet.sentinel.scripts import Scripts
from russet.sentinel.sockets import Sockets

log = logging.getLogger("russet")

_SIMULATED_CRASH = 99
_SAVE_RETRY = 1000


def milliseconds() -> int:
    return int(monotonic() * 1000)


class Shell(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.sentinel = Sentinel(milliseconds(), random.SystemRandom(), port=0)
        self.directory = Path(engine.settings[DIR]).absolute()
        self.scripts = Scripts(self.directory, self.sentinel.timing, self._report_script)
        self._sockets = Sockets(engine.settings, self._news)
        self._ticking: asyncio.TimerHandle | None = None
        self._saves_after = 0

    def start(self) -> None:
        self.sentinel.now = milliseconds()
        self._tick()

    def close(self) -> None:
        if self._ticking:
            self._ticking.cancel()
        self._sockets.close()
        self.scripts.close()

    @contextmanager
    def input(self) -> Iterator[Sentinel]:
        """Every use of the state machine is made in this block, with the engine held."""
        self.sentinel.set_time(milliseconds())
        try:
            yield self.sentinel
        finally:
            self._carry_out()

    def write_file(self) -> None:
        assert self.engine.settings.file
        rewrite(self.engine, self.engine.settings.file)
        self.sentinel.note_saved()

    def save(self) -> None:
        """For a command whose reply promises that the state is on disk."""
        if not self._try_to_save():
            raise CommandError("ERR Failed to save config file. Check server logs.")

    def _try_to_save(self) -> bool:
        self.sentinel.has_unsaved_state = True
        try:
            self.write_file()
        except (OSError, ConfigError) as error:
            log.warning("This Sentinel cannot vote until it can save its state: %s", error)
            self._saves_after = self.sentinel.now + _SAVE_RETRY
            return False
        self._saves_after = 0
        return True

    def _news(self) -> AbstractContextManager[Sentinel]:
        return self.engine.working_within(self.input())

    def _tick(self) -> None:
        # Uneven ticks keep Sentinels that started together from standing for election together.
        delay = random.uniform(TICK / 2, TICK) / 1000
        self._ticking = asyncio.get_running_loop().call_later(delay, self._tick)
        with self._news() as sentinel:
            sentinel.tick()

    def _carry_out(self) -> None:
        while self.sentinel.has_unsaved_state and self.sentinel.now >= self._saves_after:
            self._try_to_save()
        for output in self.sentinel.take_outputs():
            match output:
                case messages.Event(level, name, message):
                    log.log(level, "%s %s", name, message)
                    self.engine.part(PubSub).publish(raw(name), raw(message))
                case messages.Complaint(message):
                    log.warning("%s", message)
                case messages.RunScript(words):
                    self.scripts.run(words)
                case messages.Crash():
                    log.warning("Exiting, as SENTINEL SIMULATE-FAILURE has asked")
                    os._exit(_SIMULATED_CRASH)
                case _:
                    self._sockets.carry_out(output)

    def _report_script(self, level: int, name: str, message: str) -> None:
        with self._news() as sentinel:
            sentinel.event(level, name, message)
