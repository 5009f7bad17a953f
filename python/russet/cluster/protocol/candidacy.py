"""A replica's part in a failover: waiting its turn, asking for votes and taking over."""

import logging
import math
from dataclasses import dataclass, field

from russet.cluster.protocol import packets
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.packets import Failure, Kind, Packet
from russet.cluster.protocol.voting import MANUAL_FAILOVER_TIMEOUT

log = logging.getLogger("russet")

_DELAY = 200
"""For the replicas of a shard to learn each other's offsets. Up to as much is added at random."""
_DELAY_A_FRESHER_REPLICA = 1000
"""Redis waits up to this long at the first rank, so a fresher replica goes first if it is one."""
_DELAY_A_FAILED_SHARD = 300
"""Two shards that stood in the same epoch would split the vote."""
_SHORTEST_ELECTION = 2000


@dataclass(slots=True)
class _Election:
    master: Node
    earliest: int
    epoch: int = 0
    """0 until votes are asked for."""
    ends: int = 0
    votes: set[Node] = field(default_factory=set)


@dataclass(slots=True)
class _Handover:
    """A failover on an operator's word."""

    master: Node
    ends: int
    is_forced: bool
    offset: int | None = None
    """What to catch up with first. It is unknown until the master has paused."""


class Candidacy:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._topology = context.topology
        self._election: _Election | None = None
        self._handover: _Handover | None = None
        self._is_too_stale = False

    def request(self, master: Node, *, force: bool) -> None:
        """Replace a master that has not failed. Unless forced, no write is lost."""
        ends = self._context.now + MANUAL_FAILOVER_TIMEOUT
        self._election, self._handover = None, _Handover(master, ends, force)
        if not force:
            self._context.send([master], Kind.MFSTART)

    def take_over(self, master: Node) -> None:
        """Replace the master with no vote."""
        self._promote(master, self._topology.next_epoch())

    def hear_pause(self, sender: Node, packet: Packet) -> None:
        if self._handover and self._handover.master is sender and self._handover.offset is None:
            self._handover.offset = packet.offset

    def count_vote(self, voter: Node, packet: Packet) -> None:
        election = self._election
        if election and voter.slots and 0 < election.epoch == packet.current_epoch:
            election.votes.add(voter)

    def advance(self) -> None:
        context, master = self._context, self._topology.myself.master
        handover = self._handover
        if handover and (handover.master is not master or context.now > handover.ends):
            log.warning("The manual failover has timed out, or was overtaken")
            self._election = self._handover = None
        if master is None or not self._may_stand(master):
            self._election = None
            return
        election = self._election
        if election is None or election.master is not master or self._is_lost(election):
            delay = _DELAY + context.random.randrange(_DELAY)
            election = self._election = _Election(master, context.now + delay)
            context.announce(master.replicas)
        if not election.epoch:
            if self._handover or context.now >= election.earliest + self._wait_for_others(master):
                self._ask_for_votes(election)
        elif len(election.votes) >= self._topology.quorum:
            self._promote(master, election.epoch)

    def _may_stand(self, master: Node) -> bool:
        context, config = self._context, self._context.config
        if not master.slots:
            return False
        if handover := self._handover:
            is_level = handover.offset is not None and context.data.offset() >= handover.offset
            return handover.is_forced or (is_level and context.data.age() < math.inf)
        if not master.failed_since or config.never_fails_over:
            return False
        # A time-out passes before any failure is known, and is not held against the data.
        is_too_stale = context.data.age() - config.node_timeout > config.oldest_promotable_data
        if is_too_stale and not self._is_too_stale:
            log.warning(
                "The master has failed, but this replica's data is too old to replace it; "
                "see cluster-replica-validity-factor, or use CLUSTER FAILOVER FORCE"
            )
        self._is_too_stale = is_too_stale
        return not is_too_stale

    def _is_lost(self, election: _Election) -> bool:
        return election.epoch > 0 and (
            self._context.now > election.ends
            or any(voter.config_epoch == election.epoch for voter in self._topology.voters)
        )

    def _wait_for_others(self, master: Node) -> int:
        myself, offset = self._topology.myself, self._context.data.offset()
        fresher = sum(
            rival.offset > offset or (rival.offset == offset and rival.id < myself.id)
            for rival in master.replicas
            if rival is not myself and not (rival.never_fails_over or rival.failed_since)
        )
        earlier_shards = sum(
            voter.shard < master.shard
            for voter in self._topology.voters
            if voter.failed_since and voter.replicas
        )
        return fresher * _DELAY_A_FRESHER_REPLICA + earlier_shards * _DELAY_A_FAILED_SHARD

    def _ask_for_votes(self, election: _Election) -> None:
        context, topology = self._context, self._topology
        election.epoch = topology.next_epoch()
        election.ends = context.now + max(2 * context.config.node_timeout, _SHORTEST_ELECTION)
        log.info(
            "Standing for election in epoch %s, to replace %s", election.epoch, election.master
        )
        if not self._handover:
            # A voter that had missed the verdict would refuse. On one link, this arrives first.
            context.send(topology.voters, Kind.FAIL, Failure(election.master.id))
        flags = packets.FORCE_VOTE if self._handover else 0
        context.send(topology.peers, Kind.AUTH_REQ, flags=flags)

    def _promote(self, master: Node, epoch: int) -> None:
        topology, myself = self._topology, self._topology.myself
        log.warning("Taking over from %s as a master, in epoch %s", master, epoch)
        self._election = self._handover = None
        topology.make_master(myself)
        myself.config_epoch = epoch
        topology.assign(topology.claimed_by(master), myself)
        self._context.announce(topology.peers)
