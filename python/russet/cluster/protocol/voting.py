"""A master's part in a failover: voting, and standing still for a replica of its own."""

import logging
from typing import NamedTuple

from russet.cluster.protocol import packets
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.ownership import Ownership
from russet.cluster.protocol.packets import Kind, Packet

log = logging.getLogger("russet")

MANUAL_FAILOVER_TIMEOUT = 5000
_PAUSE = MANUAL_FAILOVER_TIMEOUT + 1000
"""It outlasts the replica's attempt, so that a win at the last moment loses no write."""


class _Vote(NamedTuple):
    candidate: Node
    time: int


class Voting:
    def __init__(self, context: Context, ownership: Ownership) -> None:
        self._context = context
        self._topology = context.topology
        self._ownership = ownership
        self._votes: dict[str, _Vote] = {}
        """The latest for each master that was to be replaced."""
        self._successor: Node | None = None

    def consider(self, candidate: Node, request: Packet) -> None:
        context, topology = self._context, self._topology
        if not topology.myself.slots:
            return
        if objection := self._objection(candidate, request):
            log.info("No vote for %s in epoch %s: %s", candidate, request.current_epoch, objection)
            return
        log.info("Voting for %s in epoch %s", candidate, request.current_epoch)
        self._votes[candidate.head.id] = _Vote(candidate, context.now)
        topology.last_vote_epoch = topology.current_epoch
        topology.touch()
        context.send([candidate], Kind.AUTH_ACK)

    def pause_for(self, replica: Node) -> None:
        if replica.master is self._topology.myself:
            log.info("Pausing writes, so that %s can take over", replica)
            self._context.paused_until, self._successor = self._context.now + _PAUSE, replica
            self.tick()

    def tick(self) -> None:
        # Each of these carries the offset that the replica must reach.
        if self._successor and self._successor.link:
            self._context.greet(self._successor.link, Kind.PING)

    def review(self) -> None:
        context = self._context
        is_over = self._topology.myself.is_replica or context.now > context.paused_until
        if self._successor and is_over:
            context.paused_until, self._successor = 0, None

    def _objection(self, candidate: Node, request: Packet) -> str | None:
        context, topology, master = self._context, self._topology, candidate.master
        if request.current_epoch < topology.current_epoch:
            return "that epoch is over"
        if topology.last_vote_epoch >= request.current_epoch:
            return "this node has voted in it"
        if master is None or master.id != request.master:
            return "it is not known as that master's replica"
        if not (master.failed_since or request.flags & packets.FORCE_VOTE):
            return "its master has not failed"
        last = self._votes.get(master.id)
        is_recent = last and context.now - last.time < 2 * context.config.node_timeout
        if last and is_recent and last.candidate is not candidate:
            return "another replica of its master may have just won"
        if self._ownership.correct(candidate, request):
            return "some of the slots have a later owner"
        return None
