"""A lock that is held while most of several independent servers say so."""

import contextlib
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Coroutine, Hashable, Iterable, Sequence
from concurrent import futures
from typing import Any, TypeVar

from redis.exceptions import ConnectionError

from russet.patterns._arguments import Duration
from russet.patterns._caller import BlockingCaller, Caller, Client, finish
from russet.patterns._claim import Answer, Claim, ServerClaim
from russet.patterns._lock import Lock

T = TypeVar("T")

_GRACE = 0.05  # How long the slower servers are waited for once a majority has agreed.
_PATIENCE = 0.25  # A server whose call has taken this long is not asked again until that call ends.
_LONGEST_ROUND = 2.0

# Each server's oldest late call, and when it began.
_late_calls = weakref.WeakKeyDictionary[Client, tuple[futures.Future[Any], float]]()
os.register_at_fork(after_in_child=_late_calls.clear)


class MajorityLock(Lock):
    """A `Lock` over servers that do not replicate to one another. It works while most are up."""

    def __init__(
        self,
        clients: Iterable[Client],
        name: str,
        lease: Duration = 30.0,
        *,
        timeout: Duration | None = None,
        watchdog: bool = True,
        on_lost: Callable[[], object] | None = None,
    ) -> None:
        clients = list(clients)
        if not clients or len(set(clients)) < len(clients):
            raise ValueError("clients must be one client for each server, best three or five")
        self._links = [BlockingCaller(client) for client in clients]
        super().__init__(
            clients[0], name, lease, timeout=timeout, watchdog=watchdog, on_lost=on_lost
        )

    def _new_claim(self) -> Claim:
        return _MajorityClaim(self._links, self._name, min(self._lease_ms / 3000, _LONGEST_ROUND))

    def _servers(self) -> Hashable:
        return frozenset(caller.client for caller in self._links)


class _MajorityClaim:
    """Its coroutines block, as those of a `BlockingCaller` do."""

    def __init__(self, links: Sequence[Caller], name: str, round_time: float) -> None:
        self._claims = [ServerClaim(caller, name) for caller in links]
        self._quorum = len(links) // 2 + 1
        self._round_time = round_time
        self._granted: set[ServerClaim] = set()
        self._refused: list[ServerClaim] = []
        self._token = 0
        self._dropped = False
        self._turn = threading.Lock()  # A renewal takes free servers, so none may cross the drop.

    async def take(self, lease_ms: int) -> Answer:
        answers = self._ask(lambda claim: claim.take(lease_ms), may_split=True)
        self._granted = {claim for claim, answer in answers.items() if answer}
        self._refused = [claim for claim, answer in answers.items() if not answer]
        if len(self._granted) >= self._quorum:
            # Any later majority shares a server with the one that records this token.
            self._token = max(answer.token for answer in answers.values())
            with contextlib.suppress(ConnectionError):
                if await self.renew(lease_ms):
                    return Answer(self._token)
        self._dropped = True
        self._ask(lambda claim: claim.drop(), may_split=True)
        return Answer(free_in=min((answers[claim].free_in for claim in self._refused), default=0.1))

    async def wait(self, seconds: float) -> None:
        if self._refused:
            futures.wait([_in_thread(self._refused[0].wait(seconds))], seconds)
        else:
            time.sleep(seconds)
        time.sleep(random.uniform(0, 0.01))  # Rivals who split the votes must not do so again.

    async def renew(self, lease_ms: int) -> bool:
        with self._turn:
            if self._dropped:
                return False
            return self._verdict(self._ask(lambda claim: claim.renew(lease_ms, self._token)))

    async def drop(self) -> bool:
        with self._turn:
            self._dropped = True
            return self._verdict(self._ask(lambda claim: claim.drop()))

    def _verdict(self, answers: dict[ServerClaim, bool]) -> bool:
        ayes, silent = sum(answers.values()), len(self._claims) - len(answers)
        if ayes < self._quorum <= ayes + silent:
            raise ConnectionError(f"{silent} of {len(self._claims)} lock servers did not answer")
        return ayes >= self._quorum

    def _ask(
        self, question: Callable[[ServerClaim], Coroutine[Any, Any, T]], *, may_split: bool = False
    ) -> dict[ServerClaim, T]:
        """Ask all servers at once, and give the answers that came in time.

        Rivals may split a vote. Trying again is then quicker than waiting for a dead server.
        """
        began, grace = time.monotonic(), _GRACE
        calls = {
            _in_thread(question(claim)): claim
            for claim in self._claims
            if claim in self._granted or _lateness(claim.caller.client) < _PATIENCE
        }
        with contextlib.suppress(TimeoutError):
            votes: list[bool] = []
            for call in futures.as_completed(calls, self._round_time):
                if not call.exception():
                    votes.append(bool(call.result()))
                if max(votes.count(True), votes.count(False)) >= self._quorum:
                    break
                if may_split and len(votes) >= self._quorum:
                    grace = min(_PATIENCE, self._round_time)
                    break
        done, late = futures.wait(calls, grace)
        for call in late:
            self._granted.discard(calls[call])
            self._follow_up(call, calls[call], began)
        return {calls[call]: call.result() for call in done if not call.exception()}

    def _follow_up(self, call: futures.Future[Any], claim: ServerClaim, began: float) -> None:
        """A late call may take its server after the claim has been dropped elsewhere."""

        def clean_up(_: object) -> None:
            if self._dropped:
                _in_thread(claim.drop())

        if not _lateness(claim.caller.client):
            _late_calls[claim.caller.client] = call, began
        call.add_done_callback(clean_up)


def _lateness(client: Client) -> float:
    call, since = _late_calls.get(client, (None, 0.0))
    return time.monotonic() - since if call and not call.done() else 0.0


def _in_thread(logic: Coroutine[Any, Any, T]) -> futures.Future[T]:
    """Unlike an executor's, these threads do not keep the program alive for a hung server."""
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(finish(logic))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="russet-majority", daemon=True).start()
    return future
