"""A lock as its holder sees it: waiting, re-entry, the watchdog and loss."""

import contextlib
import os
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Self, TypeVar

from redis.exceptions import LockNotOwnedError

from russet.patterns._arguments import Deadline, Duration, in_seconds, milliseconds
from russet.patterns._caller import SERVER_ERRORS, BlockingCaller, Caller, Client, finish, log
from russet.patterns._claim import Claim, ServerClaim

ClientT = TypeVar("ClientT")


class LockLostError(LockNotOwnedError):
    """The lease ran out or the lock was removed, so another may have held it meanwhile."""


def safe_span(lease_ms: int) -> float:
    """The seconds of a lease that can be counted on, though a server's clock runs a little fast."""
    return (lease_ms * 0.99 - 2) / 1000


@dataclass(frozen=True)
class _Level:
    """One `acquire` that has not been released."""

    terms: object
    stop_watchdog: Callable[[], object] | None = None


@dataclass
class _Hold:
    claim: Claim
    token: int
    safe_until: float
    known_lost: bool = False
    levels: list[_Level] = field(default_factory=list)
    told: list[Callable[[], object]] = field(default_factory=list)
    released: bool = False

    @property
    def lost(self) -> bool:
        self.known_lost |= not self.released and time.monotonic() >= self.safe_until
        return self.known_lost

    async def renew(self, lease_ms: int) -> bool:
        asked = time.monotonic()
        if not self.lost and await self.claim.renew(lease_ms):
            self.safe_until = max(self.safe_until, asked + safe_span(lease_ms))
        elif not self.released:  # Otherwise the release overtook this renewal.
            self.known_lost = True
        return not self.lost


# Shared by all Lock objects, so that a function which makes its own can be called under the lock.
_holds: dict[Hashable, _Hold] = {}
os.register_at_fork(after_in_child=_holds.clear)


class LockLogic(Generic[ClientT]):
    _caller_type: ClassVar[Callable[..., Caller]]

    def __init__(
        self,
        client: ClientT,
        name: str,
        lease: Duration = 30.0,
        *,
        timeout: Duration | None = None,
        watchdog: bool = True,
        on_lost: Callable[[], object] | None = None,
    ) -> None:
        self._lease_ms = milliseconds("lease", lease)
        if in_seconds(lease) < 0.01:
            raise ValueError(f"lease must be at least 0.01 seconds, not {lease!r}")
        self._caller, self._name = type(self)._caller_type(client), name
        self._timeout, self._watchdog, self._on_lost = timeout, watchdog, on_lost
        self._latest: _Hold | None = None

    @property
    def token(self) -> int:
        """The fencing token: greater than that of every earlier holder."""
        return self._visible_hold().token

    @property
    def lost(self) -> bool:
        """Whether the holder can no longer count on the lock. Asks no server."""
        return self._visible_hold().lost

    def _new_claim(self) -> Claim:
        return ServerClaim(self._caller, self._name)

    def _servers(self) -> Hashable:
        return frozenset([self._caller.client])

    def _place(self, caller: object) -> Hashable:
        return caller, self._servers(), self._name

    def _visible_hold(self) -> _Hold:
        """The caller's own; for a thread or task that works for the holder, the latest."""
        if hold := _holds.get(self._place(self._caller.caller()), self._latest):
            return hold
        raise LockNotOwnedError(f"lock {self._name!r} has not been acquired")

    def _own_hold(self, caller: object) -> _Hold:
        if hold := _holds.get(self._place(caller)):
            return hold
        raise LockNotOwnedError(f"lock {self._name!r} is not held by this thread or task")

    def _loss(self) -> LockLostError:
        return LockLostError(f"lock {self._name!r} was lost while it was held")

    async def _acquire(self, caller: object, blocking: bool, timeout: Duration | None) -> bool:
        deadline = Deadline(0 if not blocking else self._timeout if timeout is None else timeout)
        terms = self._lease_ms, self._watchdog, self._on_lost
        if hold := _holds.get(self._place(caller)):
            # The terms of an inner lock hold too, for as long as it is entered.
            is_new = all(level.terms != terms for level in hold.levels)
            if hold.lost or (is_new and not await hold.renew(self._lease_ms)):
                raise self._loss()
        elif hold := await self._contend(deadline):
            _holds[self._place(caller)], is_new = hold, True
        else:
            return False
        stop_watchdog = None
        if self._watchdog and is_new:
            stop_watchdog = self._caller.repeat(
                lambda: self._watch(caller, hold), self._lease_ms / 3000
            )
        hold.levels.append(_Level(terms, stop_watchdog))
        self._latest = hold
        return True

    async def _contend(self, deadline: Deadline) -> _Hold | None:
        while True:
            claim, asked = self._new_claim(), time.monotonic()
            try:
                answer = await claim.take(self._lease_ms)
                if answer:
                    hold = _Hold(claim, answer.token, asked + safe_span(self._lease_ms))
                    if not hold.lost:
                        return hold
                    await claim.drop()  # The answer took as long as the lease.
            except SERVER_ERRORS:
                raise
            except BaseException:  # Cancelled or interrupted, perhaps after the server said yes.
                with contextlib.suppress(*SERVER_ERRORS):
                    await claim.drop()
                raise
            if not deadline.left:
                return None
            await claim.wait(min(answer.free_in, deadline.left))

    async def _watch(self, caller: object, hold: _Hold) -> bool:
        if not self._caller.is_running(caller):
            _holds.pop(self._place(caller), None)  # Nobody can release it now; let it expire.
            return False
        try:
            await hold.renew(self._lease_ms)
        except SERVER_ERRORS as error:
            log.warning("Could not renew lock %r: %s", self._name, error)
        if hold.lost and not hold.released and self._on_lost and self._on_lost not in hold.told:
            hold.told.append(self._on_lost)
            try:
                await self._caller.result_of(self._on_lost)
            except Exception:
                log.exception("on_lost of lock %r failed", self._name)
        return not hold.lost

    async def _extend(self, caller: object, seconds: Duration | None) -> None:
        lease_ms = self._lease_ms if seconds is None else milliseconds("seconds", seconds)
        if not await self._own_hold(caller).renew(lease_ms):
            raise self._loss()

    async def _release(self, caller: object) -> None:
        hold = self._own_hold(caller)
        was_lost = hold.lost
        if stop_watchdog := hold.levels.pop().stop_watchdog:
            stop_watchdog()
        if not hold.levels:
            hold.released = True
            del _holds[self._place(caller)]
            try:
                hold.known_lost |= not await hold.claim.drop()
            except SERVER_ERRORS:
                if not was_lost:
                    raise
        if hold.known_lost:
            raise self._loss()

    async def _enter(self) -> None:
        if not await self._acquire(self._caller.caller(), True, None):
            seconds = Deadline(self._timeout).seconds
            raise TimeoutError(f"lock {self._name!r} was not free within {seconds} s")

    async def _exit(self, failure: BaseException | None) -> None:
        try:
            await self._release(self._caller.caller())
        except SERVER_ERRORS as error:
            if failure is None:
                raise
            failure.add_note(f"Releasing the lock failed too: {error}")


class Lock(LockLogic[Client]):
    """A re-entrant lock between threads, processes and machines, held by a thread.

    A watchdog renews it every third of `lease` seconds, and calls `on_lost` if it finds it lost.
    `with` waits for `timeout` seconds, by default for ever, and then raises TimeoutError.
    """

    _caller_type = BlockingCaller

    def acquire(self, blocking: bool = True, timeout: Duration | None = None) -> bool:
        """Whether the lock was taken in time."""
        return finish(self._acquire(self._caller.caller(), blocking, timeout))

    def release(self) -> None:
        """Undo one `acquire`. Raises LockLostError if the lock was not held throughout."""
        finish(self._release(self._caller.caller()))

    def extend(self, seconds: Duration | None = None) -> None:
        """Keep the lock for at least `seconds` (one lease) from now, or raise LockLostError."""
        finish(self._extend(self._caller.caller(), seconds))

    def __enter__(self) -> Self:
        finish(self._enter())
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        finish(self._exit(failure))
