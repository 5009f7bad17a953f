"""One caller in the host. It never runs inside itself, though it may inside any other."""

import os
import random
import threading
import traceback

import redis

from tests.store.hostile.model import ACTORS
from tests.store.hostile.units import UNITS, count_in, read_count

_WEIGHTS = [1 if unit == "long script" else 20 for unit in UNITS]


def fail():
    """Finalizers and handlers swallow exceptions, so a fault ends the process."""
    traceback.print_stack()
    traceback.print_exc()
    os._exit(1)


class Actor:
    def __init__(self, name, client, model, seed):
        self.name, self.client, self.model = name, client, model
        self.random = random.Random(f"{seed} {name}")
        self.turn = threading.Lock()
        self._pid = os.getpid()

    def intrude(self, *ignored):
        if self._pid == os.getpid() and self.turn.acquire(blocking=False):
            try:
                self.act()
            finally:
                self.turn.release()

    def act(self):
        [unit] = self.random.choices(list(UNITS), _WEIGHTS)
        try:
            if self.random.random() < 0.2:
                self._look(self.random.choice(ACTORS), unit)
            else:
                self._write(unit)
        except redis.ConnectionError:  # The outcome is unknown, as the model already allows.
            pass
        except Exception:
            fail()

    def _look(self, actor, unit):
        least, _ = self.model.bounds(actor, unit)
        count = read_count(self.client, unit, f"{actor}:{unit}")
        assert count >= least, f"{self.name} read {count} of {actor}'s {unit} after {least}"

    def _write(self, unit):
        commands = UNITS[unit].commands(f"{self.name}:{unit}")
        times = self.random.choice([1, 1, 5]) if len(commands) == 1 else 1
        self.model.allow(self.name, unit, times)
        try:
            outcomes = self._send(commands, times)
        except redis.ResponseError as error:
            outcomes = [error]
        for unanswered, outcome in zip(reversed(range(times)), outcomes, strict=True):
            if isinstance(outcome, Exception):
                assert "MISCONF" in str(outcome), outcome
                self.model.allow(self.name, unit, -1)
            else:
                self.model.confirm(self.name, unit, outcome, unanswered=unanswered)
        if not isinstance(outcomes[-1], Exception):
            self.model.settle(self.name, unit)

    def _send(self, commands, times):
        if len(commands) == times == 1:
            return [count_in([self.client.execute_command(*commands[0])])]
        pipe = self.client.pipeline(transaction=times == 1)
        for command in commands * times:
            pipe.execute_command(*command)
        if times == 1:
            return [count_in(pipe.execute())]
        replies = pipe.execute(raise_on_error=False)
        return [reply if isinstance(reply, Exception) else count_in([reply]) for reply in replies]
