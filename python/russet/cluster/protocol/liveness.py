"""Pings, suspicion, agreed failure, and whether this node may serve clients.

A node that leaves a ping unanswered for the node time-out is suspected. It has failed once a
majority of the voters has said so lately.
"""

import heapq
import logging
from operator import attrgetter

from russet.cluster.protocol import packets
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.packets import Failure, Kind, Rumour
from russet.cluster.protocol.slots import EVERY_SLOT

log = logging.getLogger("russet")

_SPOT_CHECK_PERIOD = 1000
_SPOT_CHECK_SAMPLE = 5
_TELLERS = 3
_CLOCK_SKEW = 500
_STALL = 500
_WAIT_AFTER_START = 2000
_WAIT_AFTER_MINORITY = 500, 5000


class Liveness:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._topology = context.topology
        self._last_tick = self._last_spot_check = context.now
        self._was_stalled = False
        self._is_in_minority = False
        self._has_just_started = True
        self._writable_at = 0

    def tick(self) -> None:
        context = self._context
        now, timeout, half = context.now, context.config.node_timeout, self._timeouts(0.5)
        # After a stall of our own, the answers may be waiting unread.
        self._was_stalled = now - self._last_tick > _STALL and not self._was_stalled
        self._last_tick = now
        for node in self._topology.peers:
            link = node.link
            if link is None:
                self._connect(node)
            elif not node.ping_sent:
                if now - node.pong_received > half:
                    self.ping(node)
                continue
            silence = 0 if self._was_stalled else now - max(node.ping_sent, node.last_heard)
            if link and silence > half and now - link.created > timeout:
                context.hang_up(link)  # The fault may be the connection's.
            if silence > timeout and not (node.is_failing or node.handshake_since):
                self._suspect(node)
        if now - self._last_spot_check >= _SPOT_CHECK_PERIOD:
            self._spot_check()

    def ping(self, node: Node) -> None:
        if node.link:
            kind = Kind.MEET if node.is_invited else Kind.PING
            self._context.greet(node.link, kind, briefly=node.ping_sent > 0)
        node.ping_sent = node.ping_sent or self._context.now

    def answered(self, node: Node) -> None:
        context = self._context
        node.ping_sent, node.pong_received = 0, context.now
        if node.is_suspected or node.is_remembered:
            node.is_remembered = False
            self._clear_suspicion(node)
        # A master with slots stays failed for long enough that a replica can replace it.
        if node.failed_since and (
            not node.slots or context.now - node.failed_since > self._timeouts(2)
        ):
            log.info("Node %s is back", node)
            node.failed_since = 0
            self._topology.touch()

    def hear(self, sender: Node, rumour: Rumour, node: Node) -> None:
        context = self._context
        if rumour.flags & (packets.SUSPECTED | packets.FAILED):
            if sender.slots:
                node.accusers[sender] = context.now
                self._judge(node)
            return
        if node.accusers:
            node.accusers.pop(sender, None)
            if self.count_accusers(node):
                return
        # Another node's pong saves a ping of our own, which is what lets a large cluster idle.
        seen = rumour.pong_received * 1000 - context.unix_offset
        is_news = node.pong_received < seen <= context.now + _CLOCK_SKEW
        if is_news and rumour.pong_received and not (node.ping_sent or node.failed_since):
            node.pong_received = min(seen, context.now)

    def hear_failure(self, sender: Node, failure: Failure) -> None:
        node = self._topology.nodes.get(failure.node)
        if node and node is not self._topology.myself and not node.failed_since:
            log.info("Node %s has failed, says %s", node, sender)
            self._mark_failed(node)

    def count_accusers(self, node: Node) -> int:
        oldest, voters = self._context.now - self._timeouts(2), self._topology.voters
        node.accusers = {by: at for by, at in node.accusers.items() if at > oldest and by in voters}
        return len(node.accusers)

    def review_health(self) -> None:
        context, topology = self._context, self._topology
        voters = topology.voters
        reachable = sum(not (voter.is_failing or voter.is_remembered) for voter in voters)
        if reachable < topology.quorum:
            self._is_in_minority = bool(voters)
        elif self._is_in_minority:
            # Its slots may have been given away meanwhile. Let that news arrive before any write.
            least, most = _WAIT_AFTER_MINORITY
            most = _WAIT_AFTER_START if self._has_just_started else most
            self._writable_at = context.now + min(max(context.config.node_timeout, least), most)
            self._is_in_minority = False
        is_covered = topology.assigned == EVERY_SLOT and not any(v.failed_since for v in voters)
        is_healthy = (
            reachable >= topology.quorum
            and (is_covered or not context.config.requires_full_coverage)
            and (topology.myself.is_replica or context.now >= self._writable_at)
        )
        if is_healthy != context.is_healthy:
            level = logging.INFO if is_healthy else logging.WARNING
            log.log(level, "Cluster state changed: %s", "ok" if is_healthy else "fail")
            context.is_healthy, self._has_just_started = is_healthy, False

    def _timeouts(self, count: float) -> int:
        return int(self._context.config.node_timeout * count)

    def _connect(self, node: Node) -> None:
        if node.place.ip and node.place.bus_port:
            self._context.dial(node)
        self.ping(node)

    def _spot_check(self) -> None:
        """Keep gossip flowing however long the time-out is."""
        context, peers = self._context, self._topology.peers
        self._last_spot_check = context.now
        drawn = context.random.sample(peers, min(_SPOT_CHECK_SAMPLE, len(peers)))
        if idle := [node for node in drawn if not node.ping_sent]:
            self.ping(min(idle, key=attrgetter("pong_received")))

    def _suspect(self, node: Node) -> None:
        context, topology = self._context, self._topology
        log.debug("Node %s may have failed", node)
        node.is_suspected, context.suspects[node] = True, None
        topology.touch()
        self._judge(node)
        if node.is_suspected and node.slots and topology.myself.slots:
            # All voters tell the same few nodes at once, so one of those soon counts a majority.
            working = (voter for voter in topology.voters if not voter.is_failing)
            tellers = heapq.nsmallest(_TELLERS, working, key=attrgetter("id"))
            context.announce([*node.replicas, *tellers])

    def _judge(self, node: Node) -> None:
        topology = self._topology
        own_vote = bool(topology.myself.slots)
        if node.is_suspected and self.count_accusers(node) + own_vote >= topology.quorum:
            log.info("Node %s has failed, as a majority of the masters agrees", node)
            self._mark_failed(node)
            self._context.send(topology.peers, Kind.FAIL, Failure(node.id))

    def _mark_failed(self, node: Node) -> None:
        node.failed_since = self._context.now
        self._clear_suspicion(node)

    def _clear_suspicion(self, node: Node) -> None:
        node.is_suspected = False
        self._context.suspects.pop(node, None)
        self._topology.touch()
