"""FAILOVER: a master hands over to a replica, and loses no write.

It pauses writes, waits until a replica has all of its stream, and becomes that replica's replica
with a PSYNC that promotes it. If any of that fails, it is the master again.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from russet.declare.arguments import to_int
from russet.declare.declaration import Family
from russet.declare.replies import OK, SYNTAX, CommandError, Reply, text
from russet.features.blocking.pause import Pauses
from russet.features.network.confinement import refuse_if_confined
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.timers import Timer
from russet.replication.feed import Feed
from russet.replication.role import Replication
from russet.replication.settings import Address

log = logging.getLogger("russet")


@dataclass(slots=True)
class _Order:
    target: Address | None = None
    """With none, the first replica to catch up takes over."""
    milliseconds: int = 0
    is_forced: bool = False
    """At the time-out, hand over to the target anyway."""


class Failover(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.state = "no-failover"
        """Or `waiting-for-sync`, or `failover-in-progress`."""
        self._order = _Order()
        self._timer: Timer | None = None
        self._replication = engine.part(Replication)
        self._feed = engine.part(Feed)
        self._feed.on_progress.append(self._review_soon)

    @property
    def is_running(self) -> bool:
        return self.state != "no-failover"

    def begin(self, order: _Order) -> None:
        log.info("Failing over to %s", order.target or "the first replica to catch up")
        self.state, self._order = "waiting-for-sync", order
        self.engine.part(Pauses).pause("failover_in_progress", None)
        if order.milliseconds:
            self._timer = self.engine.timers.call_later(order.milliseconds / 1000, self._time_out)
        self._review_soon()

    def end(self, failure: str | None) -> None:
        if failure:
            log.warning("The failover is abandoned: %s", failure)
            self._replication.promote()
        if self._timer:
            self.engine.timers.cancel(self._timer)
        self.state, self._timer = "no-failover", None
        self.engine.part(Pauses).resume("failover_in_progress")

    def _review_soon(self) -> None:
        """Not within a command: the rest of a transaction may yet write."""
        if self.state == "waiting-for-sync":
            self.engine.timers.post(self._review)

    def _review(self) -> None:
        if self.state != "waiting-for-sync":
            return
        offset = self._feed.caught_up_offset
        for replica in self._feed.replicas.values():
            is_wanted = replica.address.port and self._order.target in (None, replica.address)
            if is_wanted and replica.is_online and replica.offset >= offset:
                self._hand_over(replica.address)
                return
        self._feed.ask_for_acknowledgements()

    def _time_out(self) -> None:
        if self.state != "waiting-for-sync":
            return
        if self._order.is_forced and self._order.target:
            self._hand_over(self._order.target)
        else:
            self.end("no replica caught up in time")

    def _hand_over(self, target: Address) -> None:
        self.state = "failover-in-progress"
        self._replication.follow(*target).on_handover = self.end


command = Family("server")


@command("admin noscript stale", syntax="[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]")
def failover(call: Connection, *words: bytes) -> Reply:
    """Exchange roles with a replica, once that has every write."""
    engine = call.engine
    if engine.mode == "cluster":
        raise CommandError("ERR FAILOVER not allowed in cluster mode.")
    current = engine.part(Failover)
    if [word.lower() for word in words] == [b"abort"]:
        if not current.is_running:
            raise CommandError("ERR No failover in progress.")
        current.end("a client asked for that")
        return OK
    order = _read_order(words)
    if current.is_running:
        raise CommandError("ERR FAILOVER already in progress.")
    _check(engine, order)
    current.begin(order)
    return OK


def _read_order(words: Sequence[bytes]) -> _Order:
    order = _Order()
    while words:
        match words[0].lower(), *words[1:]:
            case b"timeout", milliseconds, *words if not order.milliseconds:
                order.milliseconds = to_int(milliseconds)
                if order.milliseconds <= 0:
                    raise CommandError("ERR FAILOVER timeout must be greater than 0")
            case b"to", host, port, *words if not order.target:
                order.target = Address(text(host), to_int(port))
            case b"force", *words if not order.is_forced:
                order.is_forced = True
            case _:
                raise CommandError(SYNTAX)
    return order


def _check(engine: Engine, order: _Order) -> None:
    replicas = {replica.address: replica for replica in engine.part(Feed).replicas.values()}
    if engine.role == "replica":
        raise CommandError("ERR FAILOVER is not valid when server is a replica.")
    if not replicas:
        raise CommandError("ERR FAILOVER requires connected replicas.")
    if order.is_forced and not (order.milliseconds and order.target):
        raise CommandError(
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
        )
    if order.target and order.target not in replicas:
        raise CommandError("ERR FAILOVER target HOST and PORT is not a replica.")
    if order.target and not replicas[order.target].is_online:
        raise CommandError("ERR FAILOVER target replica is not online.")
    for address in [order.target] if order.target else replicas:
        refuse_if_confined(engine, *address)
