"""One attempt to replace a master. It reads from top to bottom, and each `yield` waits for news."""

from collections.abc import Callable, Generator, Iterator
from logging import INFO, WARNING
from typing import TYPE_CHECKING, TypeAlias

from russet.sentinel.instances import Node
from russet.sentinel.messages import Crash

if TYPE_CHECKING:
    from russet.sentinel.group import Group

Outcome: TypeAlias = Generator[None, None, bool]

CRASH_POINTS = ("crash-after-election", "crash-after-promotion")


def best_replica(group: "Group") -> Node | None:
    """The lowest priority number wins, then the most data, then the lowest ID."""

    def rank(node: Node) -> tuple[int, int, str]:
        return node.following.priority, -node.following.offset, node.run_id.lower()

    return min(filter(_is_eligible, group.replicas), key=rank, default=None)


def _is_eligible(replica: Node) -> bool:
    now, timing = replica.sentinel.now, replica.sentinel.timing
    group, master = replica.group, replica.group.master
    failed_at = min(now - master.link.silence, master.down_since or now)
    if not master.reports_master:
        failed_at = min(failed_at, master.role_since)
    oldest_report = max(5 * timing.ping_period, 3000) if master.is_down else 3 * timing.info_period
    return (
        replica.is_reachable
        and replica.following.priority != 0
        and replica.link.silence <= 5 * timing.ping_period
        and now - replica.reported_at <= oldest_report
        # One that lost its master long before the master failed has too little of the data.
        and replica.following.unlinked_for <= now - failed_at + 10 * group.down_after
    )


class Failover:
    """A forced one, which SENTINEL FAILOVER starts, asks for nobody's agreement."""

    def __init__(self, group: "Group", is_forced: bool) -> None:
        self._group, self._sentinel = group, group.sentinel
        self.is_forced = is_forced
        self.epoch = group.election.stand()
        self.state = "wait_start"
        self.chosen: Node | None = None
        self.promoted: Node | None = None
        """The chosen replica, once it has reported that it is a master."""
        self.progress: dict[Node, str] = {}
        """How far each other replica is in following it: `sent`, `inprog` or `done`."""
        self._sent_at: dict[Node, int] = {}
        self._steps = self._run()
        group.master.event(WARNING, "+try-failover")

    def step(self) -> None:
        next(self._steps, None)

    def is_waiting_for(self, node: Node) -> bool:
        is_moving = self.progress.get(node) in ("sent", "inprog")
        return is_moving or (node is self.chosen and not self.promoted)

    def _run(self) -> Iterator[None]:
        group = self._group
        if not (yield from self._win_election()):
            return self._abort("not-elected")
        group.master.event(WARNING, "+elected-leader")
        yield from self._crash_if_asked("crash-after-election")

        self._enter("select_slave", WARNING, group.master)
        yield from self._refresh_replicas()
        self.chosen = chosen = best_replica(group)
        if chosen is None:
            return self._abort("no-good-slave")
        chosen.event(WARNING, "+selected-slave")

        if not (yield from self._promote(chosen)):
            return self._abort("slave-timeout")
        self.promoted = chosen
        chosen.event(WARNING, "+promoted-slave")
        self._enter("reconf_slaves", WARNING, group.master)
        group.announce(self.epoch, chosen, "leader")
        yield from self._crash_if_asked("crash-after-promotion")
        for instance in group.instances:
            instance.greet()

        yield from self._move_replicas(chosen)
        group.master.event(WARNING, "+failover-end")
        return group.switch_to(chosen)

    def _win_election(self) -> Outcome:
        election, timing = self._group.election, self._sentinel.timing

        def is_settled() -> bool:
            if self.is_forced:
                return election.saved_vote.epoch >= self.epoch
            is_overtaken = election.vote.epoch > self.epoch
            return bool(
                is_overtaken or election.leader_in(self.epoch) or election.is_split(self.epoch)
            )

        patience = min(timing.election_timeout, self._group.options.failover_timeout)
        if not (yield from self._wait(is_settled, patience)):
            return False
        if not self.is_forced and election.is_split(self.epoch):
            election.retry_soon()
        is_elected = self.is_forced or election.leader_in(self.epoch) == self._sentinel.id
        return is_elected and election.vote.epoch == self.epoch

    def _refresh_replicas(self) -> Outcome:
        """An offset from before the master's end may not be the last."""
        replicas, started = self._group.replicas, self._sentinel.now
        for replica in replicas:
            replica.refresh()
        return self._wait(
            lambda: all(r.reported_at >= started for r in replicas if r.is_reachable),
            self._sentinel.timing.ping_period,
        )

    def _promote(self, chosen: Node) -> Outcome:
        self._enter("send_slaveof_noone", INFO, chosen)
        chosen.replicate(None)
        self._enter("wait_promotion", INFO, chosen)
        started = sent_at = self._sentinel.now
        while not (chosen.reports_master and chosen.reported_at >= started):
            if self._sentinel.now - started > self._group.options.failover_timeout:
                return False
            if chosen.link.opened_at > sent_at and chosen.link.is_connected:
                # The order may have gone down with the last connection.
                if self._group.election.vote.epoch > self.epoch:
                    return False
                sent_at = self._sentinel.now
                chosen.replicate(None)
            yield
        return True

    def _move_replicas(self, master: Node) -> Iterator[None]:
        """A replica may be of no use while it syncs, so only `parallel-syncs` move at a time."""
        options, started = self._group.options, self._sentinel.now
        while True:
            others = [r for r in self._group.replicas if r is not master and not r.is_down]
            for replica in others:
                self._note_progress(replica, master)
            left = [r for r in others if self.progress.get(r) != "done"]
            waiting = [r for r in left if r not in self.progress and r.link.is_connected]
            if not left or master.is_down:
                return
            if self._sentinel.now - started > options.failover_timeout:
                self._group.master.event(WARNING, "+failover-end-for-timeout")
                for replica in waiting:
                    replica.replicate(master)
                    replica.event(INFO, "+slave-reconf-sent-be")
                return
            moving = sum(replica in self.progress for replica in left)
            for replica in waiting[: max(options.parallel_syncs - moving, 0)]:
                replica.replicate(master)
                self._sent_at[replica] = self._sentinel.now
                self._advance(replica, "sent")
            yield

    def _note_progress(self, replica: Node, master: Node) -> None:
        if self.progress.get(replica) == "sent":
            waited = self._sentinel.now - self._sent_at[replica]
            if replica.follows(master):
                self._advance(replica, "inprog")
            elif waited > self._sentinel.timing.slave_reconf_timeout:
                self.progress[replica] = "done"
                replica.event(INFO, "-slave-reconf-sent-timeout")
        if self.progress.get(replica) == "inprog" and replica.following.is_linked:
            self._advance(replica, "done")

    def _advance(self, replica: Node, stage: str) -> None:
        self.progress[replica] = stage
        replica.event(INFO, f"+slave-reconf-{stage}")

    def _wait(self, condition: Callable[[], bool], patience: int) -> Outcome:
        started = self._sentinel.now
        while not condition():
            if self._sentinel.now - started > patience:
                return False
            yield
        return True

    def _enter(self, state: str, level: int, subject: Node) -> None:
        self.state = state
        subject.event(level, f"+failover-state-{state.replace('_', '-')}")

    def _abort(self, reason: str) -> None:
        self._group.master.event(WARNING, f"-failover-abort-{reason}")
        self._group.failover = None

    def _crash_if_asked(self, point: str) -> Iterator[None]:
        if point in self._sentinel.crash_points:
            self._sentinel.outputs.append(Crash())
            while True:
                yield
