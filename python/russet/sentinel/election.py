"""Agreeing that a master is down, and on the one Sentinel that may replace it.

A Sentinel has one vote in an epoch, and shows it to nobody until it is on disk. A leader needs the
votes of a majority of all the Sentinels that it has ever known, so an epoch has at most one.
"""

from collections import Counter
from functools import partial
from logging import WARNING
from typing import TYPE_CHECKING

from russet.sentinel.instances import Node, Peer
from russet.sentinel.links import LONG_AGO
from russet.sentinel.messages import LAST_EPOCH, NOBODY, Answer, Request, Vote

if TYPE_CHECKING:
    from russet.sentinel.group import Group

_MOST_STAGGER = 1000
_FIRST_BACKOFF = 200
_SHORTEST_PERIOD = 50


class Election:
    def __init__(self, group: "Group") -> None:
        self._group, self._sentinel = group, group.sentinel
        self.vote = Vote()
        self.saved_vote = Vote()
        self.odown_since: int | None = None
        """Since when a quorum has seen the master down."""
        self._stands_after = LONG_AGO
        self._splits = 0
        self._canvassed_epoch = 0

    def forget_master(self) -> None:
        self.odown_since, self._stands_after, self._splits = None, LONG_AGO, 0
        for peer in self._group.peers.values():
            peer.saw_master_down_at = peer.asked_at = LONG_AGO

    # As a voter

    def consider(self, candidate: str, epoch: int) -> None:
        self._sentinel.reach_epoch(epoch, self._group)
        if self.may_vote_in(epoch):
            self.vote = Vote(candidate, epoch)
            self._sentinel.has_unsaved_state = True
            self._group.event(WARNING, "+vote-for-leader", f"{candidate} {epoch}")
            # The candidate gets time for its failover, and for a retreat from it.
            self._hold_back(2 * self._group.options.failover_timeout, _MOST_STAGGER)

    def may_vote_in(self, epoch: int) -> bool:
        is_current = epoch == self._sentinel.current_epoch
        return is_current and epoch > max(self.vote.epoch, self._group.config_epoch)

    # As a witness

    def count_witnesses(self) -> None:
        master, quorum = self._group.master, self._group.options.quorum
        peers = self._group.peers.values()
        witnesses = 1 + sum(peer.sees_master_down for peer in peers) if master.is_down else 0
        if witnesses >= quorum and self.odown_since is None:
            self.odown_since = self._sentinel.now
            master.event(WARNING, "+odown", f"#quorum {witnesses}/{quorum}")
        elif witnesses < quorum and self.odown_since is not None:
            self.odown_since = None
            master.event(WARNING, "-odown")

    def question(self, epoch: int, candidate: str) -> Request:
        host, port = self._group.master.announced
        return ("SENTINEL", "is-master-down-by-addr", host, str(port), str(epoch), candidate)

    def ask_peers(self) -> None:
        """Ask whether the master is down and, during a candidacy, for votes."""
        group, now = self._group, self._sentinel.now
        if not group.master.is_down:
            for peer in group.peers.values():
                peer.saw_master_down_at = LONG_AGO
            return
        is_standing = group.failover and self.saved_vote == (
            self._sentinel.id,
            group.failover.epoch,
        )
        epoch = self.saved_vote.epoch if is_standing else 0
        is_new, self._canvassed_epoch = epoch > self._canvassed_epoch, epoch
        question = self.question(
            epoch or self._sentinel.current_epoch, self._sentinel.id if epoch else NOBODY
        )
        period = min(self._sentinel.timing.ask_period, group.ping_period)
        for peer in group.peers.values():
            is_due = now - peer.asked_at >= max(period, _SHORTEST_PERIOD)
            if is_new or (is_due and peer.link.is_free_for(("opinion", peer))):
                peer.asked_at = now
                note = partial(self._note_opinion, peer, group.master, now, epoch)
                peer.link.request(question, then=note, topic=("opinion", peer))

    def _note_opinion(
        self, peer: Peer, master: Node, asked_at: int, epoch: int, answer: Answer
    ) -> None:
        if master is not self._group.master:
            return
        peer.answered_epoch = max(peer.answered_epoch, epoch)
        match answer:
            case [int(is_down), str(leader), int(vote_epoch)]:
                peer.saw_master_down_at = asked_at if is_down else LONG_AGO
                if leader != NOBODY:
                    peer.vote = Vote(leader, vote_epoch)
        self._group.decide()

    # As a candidate

    @property
    def may_stand(self) -> bool:
        is_due = self.odown_since is not None and self._sentinel.now >= self._stands_after
        return is_due and self._sentinel.current_epoch < LAST_EPOCH

    def stand(self) -> int:
        """Open a new epoch with a vote for this Sentinel."""
        self.consider(self._sentinel.id, self._sentinel.current_epoch + 1)
        return self.vote.epoch

    def leader_in(self, epoch: int) -> str | None:
        votes = (self.saved_vote, *(peer.vote for peer in self._group.peers.values()))
        tally = Counter(vote.leader for vote in votes if vote.epoch == epoch)
        return next((leader for leader, count in tally.items() if count >= self._needed), None)

    def is_split(self, epoch: int) -> bool:
        """Whether enough Sentinels to elect a leader have all answered, and have elected none."""
        peers = [peer for peer in self._group.peers.values() if peer.is_reachable]
        have_answered = all(peer.answered_epoch >= epoch for peer in peers)
        is_over = self.saved_vote.epoch == epoch and have_answered
        return is_over and len(peers) + 1 >= self._needed and not self.leader_in(epoch)

    def retry_soon(self) -> None:
        """After a split vote there is no failover to wait for. Chance picks who stands first."""
        longest = min(_FIRST_BACKOFF << self._splits, 2 * self._group.options.failover_timeout)
        self._splits = min(self._splits + 1, 30)
        self._hold_back(longest // 4, longest)

    @property
    def _needed(self) -> int:
        return max(self._group.majority, self._group.options.quorum)

    def _hold_back(self, least: int, spread: int) -> None:
        self._stands_after = self._sentinel.now + least + self._sentinel.random.randint(0, spread)
