"""Blocked XREADGROUP CLAIM calls, which also end when a pending entry becomes idle enough."""

from typing import NamedTuple

from russet._core import Db
from russet.features.blocking.waits import WAIT, KeyWait
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.timers import Timer
from russet.types.stream import native

_LEAST_PAUSE = 20
"""In milliseconds. With a tiny CLAIM and nothing pending, a waiting reader must not spin."""


class ClaimTerms(NamedTuple):
    db: Db
    keys: tuple[bytes, ...]
    group: bytes
    min_idle: int

    def seconds_to_wait(self) -> float:
        idle = max(native.longest_idle(self.db, key, self.group) for key in self.keys)
        return max(self.min_idle - idle, _LEAST_PAUSE) / 1000


class _ClaimWait(KeyWait):
    def __init__(self, connection: Connection, seconds: float, terms: ClaimTerms) -> None:
        super().__init__(connection, seconds, terms.keys, "stream", True)
        self.terms = terms

    def abandon(self) -> None:
        self.connection.engine.part(ClaimAlarms).remove(self)
        super().abandon()


class ClaimAlarms(Part):
    """Readers with the same terms share one timer."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._waits: dict[ClaimTerms, dict[_ClaimWait, None]] = {}
        self._timers: dict[ClaimTerms, Timer] = {}

    def suspend(self, connection: Connection, seconds: float, terms: ClaimTerms) -> None:
        if not isinstance(WAIT.of(connection), _ClaimWait):
            self._waits.setdefault(terms, {})[_ClaimWait(connection, seconds, terms)] = None
        self._reset_timer(terms)

    def remove(self, wait: _ClaimWait) -> None:
        waits = self._waits.get(wait.terms, {})
        waits.pop(wait, None)
        if not waits:
            self._waits.pop(wait.terms, None)
            self._reset_timer(wait.terms)

    def _reset_timer(self, terms: ClaimTerms) -> None:
        timers = self.engine.timers
        if timer := self._timers.pop(terms, None):
            timers.cancel(timer)
        if terms in self._waits:
            seconds = terms.seconds_to_wait()
            self._timers[terms] = timers.call_later(seconds, lambda: self._ring(terms))

    def _ring(self, terms: ClaimTerms) -> None:
        waits = self._waits[terms]
        for wait in list(waits):
            if wait in waits and not wait.is_in_vain():
                wait.retry()
        self._reset_timer(terms)
