"""Blocked XREADGROUP CLAIM calls, which also end when a pending entry becomes idle enough."""

from typing import NamedTuple

from russet._core import Db
from russet.features.blocking.waits import WAIT, KeyWait
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.timers import Timer
from russet.types.stream import native

_LEAST_EMPTY_PAUSE = 100
"""In milliseconds. With a tiny CLAIM and nothing pending, a waiting reader must not spin."""


class ClaimTerms(NamedTuple):
    db: Db
    keys: tuple[bytes, ...]
    group: bytes
    min_idle: int

    def milliseconds_to_wait(self) -> int:
        """Until an entry can be idle enough; 0 if one is."""
        idle = [native.longest_idle(self.db, key, self.group) for key in self.keys]
        pauses = (
            max(self.min_idle, _LEAST_EMPTY_PAUSE) if each is None else max(self.min_idle - each, 0)
            for each in idle
        )
        return min(pauses)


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
        self._under_review: set[ClaimTerms] = set()

    def suspend(self, connection: Connection, seconds: float, terms: ClaimTerms) -> None:
        if not isinstance(WAIT.of(connection), _ClaimWait):
            self._waits.setdefault(terms, {})[_ClaimWait(connection, seconds, terms)] = None
        self._review(terms)

    def remove(self, wait: _ClaimWait) -> None:
        waits = self._waits.get(wait.terms, {})
        waits.pop(wait, None)
        if not waits:
            self._waits.pop(wait.terms, None)
            self._set_timer(wait.terms, None)

    def is_in_vain(self, terms: ClaimTerms, consumer: bytes) -> bool:
        """Asked when a stream has changed, after which an entry may become idle at another time."""
        self._review(terms)
        db, keys, group, min_idle = terms
        return native.group_has_nothing_new(db, keys, group, consumer, min_idle)

    def _review(self, terms: ClaimTerms) -> None:
        """Work out the pause again, once for all readers, when those that can be are served."""
        if terms not in self._under_review:
            self._set_timer(terms, 0)
            self._under_review.add(terms)

    def _set_timer(self, terms: ClaimTerms, milliseconds: int | None) -> None:
        timers = self.engine.timers
        self._under_review.discard(terms)
        if timer := self._timers.pop(terms, None):
            timers.cancel(timer)
        if milliseconds is not None:
            self._timers[terms] = timers.call_later(milliseconds / 1000, lambda: self._ring(terms))

    def _ring(self, terms: ClaimTerms) -> None:
        waits = self._waits[terms]
        for wait in list(waits) if terms.milliseconds_to_wait() == 0 else ():
            if wait in waits and not wait.is_in_vain():
                wait.retry()
        self._set_timer(terms, max(terms.milliseconds_to_wait(), 1) if waits else None)
