"""Sending stray servers back to the master: one that believes it is the master, or follows another.

The danger is that the server is right and this Sentinel is behind, so the other Sentinels are
polled after the server has been seen astray. A leader is elected by a majority before it promotes.
So if a majority holds this configuration and has cast no vote since, no later leader has promoted
the server, and it can be sent back at once. If there have been votes, or a replica has turned
master as in a forced failover, any new configuration first gets time to arrive.
"""

from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import partial
from logging import INFO
from typing import TYPE_CHECKING

from russet.sentinel.addresses import Address
from russet.sentinel.instances import Node
from russet.sentinel.messages import Answer, parse_epoch

if TYPE_CHECKING:
    from russet.sentinel.group import Group


class Stance(IntEnum):
    """From the most to the least reassuring."""

    AGREES = auto()
    AGREES_BUT_HAS_VOTED = auto()
    ABSTAINS = auto()
    OBJECTS = auto()


@dataclass
class Poll:
    started: int
    config_epoch: int
    strays: list[Node]
    asked: int
    stances: list[Stance] = field(default_factory=list)
    is_closed: bool = False


class Repair:
    def __init__(self, group: "Group") -> None:
        self._group, self._sentinel = group, group.sentinel
        self._poll: Poll | None = None

    def step(self) -> None:
        group, poll = self._group, self._poll
        if group.failover or not (group.master.is_reachable and group.master.reports_master):
            self._poll = None
            return
        is_overdue = (
            not poll or self._sentinel.now - poll.started > self._sentinel.timing.ask_period
        )
        if poll and not poll.is_closed:
            is_complete = is_overdue or len(poll.stances) == poll.asked
            if is_complete and group.master.reported_at >= poll.started:
                self._close(poll)
        elif is_overdue and (strays := [node for node in group.replicas if self._strays(node)]):
            self._open(strays)
        if poll and is_overdue:
            poll.is_closed = True

    def _strays(self, node: Node) -> bool:
        if not node.is_reachable or node.reported_at < node.link.opened_at:
            return False
        if node.reports_master:
            return True
        if node.follows(self._group.master) or node.following.master is None:
            return False
        self._sentinel.directory.knows(node.following.master)  # It may be the master's name.
        # A leader may still be moving the replicas, a few at a time.
        waited = self._sentinel.now - max(node.following_since, node.up_since)
        return waited > self._group.options.failover_timeout + self._sentinel.timing.ask_period

    def _open(self, strays: list[Node]) -> None:
        group = self._group
        peers = [peer for peer in group.peers.values() if peer.is_reachable]
        self._poll = poll = Poll(self._sentinel.now, group.config_epoch, strays, len(peers))
        group.master.refresh()
        view = ("SENTINEL", "MASTER", group.name)
        # Nobody can vote in epoch 0, so this only draws out the last vote. The question names the
        # master by address, which the views before and after show to have been the peer's too.
        last_vote = group.election.question(0, self._sentinel.id)
        for peer in peers:
            peer.link.request(view, last_vote, view, then=partial(self._note_stance, poll))

    def _note_stance(self, poll: Poll, before: Answer, vote: Answer, after: Answer) -> None:
        stances = {self._stance(poll, before), self._stance(poll, after)}
        epoch = vote[-1] if vote and isinstance(vote, list) else None
        if not isinstance(epoch, int) or epoch > poll.config_epoch:
            stances.add(Stance.AGREES_BUT_HAS_VOTED)
        poll.stances.append(max(stances))
        self._group.decide()

    def _stance(self, poll: Poll, view: Answer) -> Stance:
        if not isinstance(view, list):
            return Stance.ABSTAINS
        fields = dict(zip(map(str, view[::2]), map(str, view[1::2]), strict=False))
        try:
            epoch = parse_epoch(fields.get("config-epoch", ""))
            master = Address.parse(fields.get("ip", ""), fields.get("port", ""))
        except ValueError:
            return Stance.ABSTAINS
        if epoch != poll.config_epoch:
            return Stance.ABSTAINS if epoch < poll.config_epoch else Stance.OBJECTS
        if not self._group.master.is_at(master):
            return Stance.ABSTAINS  # Such as the leader, which shows the old master until it ends.
        return Stance.OBJECTS if "failover-state" in fields else Stance.AGREES

    def _close(self, poll: Poll) -> None:
        poll.is_closed = True
        group, stances = self._group, poll.stances
        agreeing = 1 + stances.count(Stance.AGREES) + stances.count(Stance.AGREES_BUT_HAS_VOTED)
        is_confirmed = agreeing >= group.majority and Stance.OBJECTS not in stances
        if not is_confirmed or poll.config_epoch != group.config_epoch:
            return
        has_voted = group.election.vote.epoch > poll.config_epoch
        is_certain = not has_voted and 1 + stances.count(Stance.AGREES) >= group.majority
        for node in filter(self._strays, poll.strays):
            waited = poll.started - max(node.role_since, node.up_since)
            has_had_time = waited > 4 * self._sentinel.timing.publish_period
            is_unchanged = node.role_since <= poll.started
            if has_had_time or (is_certain and is_unchanged and not node.was_promoted):
                node.event(
                    INFO, "+convert-to-slave" if node.reports_master else "+fix-slave-config"
                )
                node.replicate(group.master)
