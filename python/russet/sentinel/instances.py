"""The servers and the other Sentinels of a group, and whether each is subjectively down."""

from abc import ABC, abstractmethod
from functools import partial
from logging import DEBUG, INFO, WARNING
from typing import TYPE_CHECKING

from russet.sentinel.addresses import Address
from russet.sentinel.links import LONG_AGO, CommandLink, HelloLink
from russet.sentinel.messages import HELLO_CHANNEL, Answer, Refusal, Vote
from russet.sentinel.reports import Following, Report

if TYPE_CHECKING:
    from russet.sentinel.group import Group


class Instance(ABC):
    def __init__(self, group: "Group", link: CommandLink) -> None:
        self.group, self.sentinel, self.link = group, group.sentinel, link
        self.address = link.address
        self.run_id = ""
        self.down_since: int | None = None
        self.greeted_at = LONG_AGO

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def release(self) -> None:
        """Give up the links for good."""

    @property
    def announced(self) -> Address:
        return self.sentinel.directory.announced(self.address)

    @property
    def is_down(self) -> bool:
        return self.down_since is not None

    @property
    def is_connected(self) -> bool:
        return self.link.is_connected

    @property
    def is_reachable(self) -> bool:
        return self.link.is_connected and not self.is_down

    def is_at(self, address: Address | None) -> bool:
        return address is not None and self.sentinel.directory.same(self.address, address)

    def event(self, level: int, name: str, detail: str = "") -> None:
        master = self.group.master
        subject = self._label() if self is master else f"{self._label()} @ {master._label()}"
        self.group.event(level, name, f"{self.kind} {subject} {detail}".rstrip())

    def watch(self) -> None:
        period = self.group.ping_period
        self.link.tick(period, max(self.group.down_after // 2, 2 * period))
        if self.sentinel.now - self.greeted_at >= self.sentinel.timing.publish_period:
            self.greet()

    def greet(self) -> None:
        """Send a hello now, or as soon as the link allows."""
        self.greeted_at = LONG_AGO
        if self.link.is_free_for(topic := ("hello", self)):
            self.greeted_at = self.sentinel.now
            hello = self.group.hello(self.link.local_ip)
            self.link.request(("PUBLISH", HELLO_CHANNEL, str(hello)), topic=topic)

    def judge(self) -> None:
        if self._has_failed() != self.is_down:
            self.down_since = None if self.is_down else self.sentinel.now
            self.event(WARNING, "+sdown" if self.is_down else "-sdown")

    def _has_failed(self) -> bool:
        return self.link.silence > self.group.down_after

    def _label(self) -> str:
        host, port = self.announced
        return f"{self.name} {host} {port}"


class Peer(Instance):
    """Another Sentinel. All the groups that know it share one link."""

    kind = "sentinel"

    def __init__(self, group: "Group", address: Address, run_id: str) -> None:
        super().__init__(group, group.sentinel.share_link(address))
        self.run_id = run_id
        self.heard_at = self.sentinel.now
        self.asked_at = LONG_AGO
        self.saw_master_down_at = LONG_AGO
        self.vote = Vote()
        self.answered_epoch = 0
        """The last of our elections in which it has answered, with a vote or without."""

    @property
    def name(self) -> str:
        return self.run_id

    @property
    def sees_master_down(self) -> bool:
        return self.sentinel.now - self.saw_master_down_at <= 5 * self.sentinel.timing.ask_period

    def release(self) -> None:
        self.sentinel.release_link(self.link)


class Node(Instance):
    """A server. Whether it counts as the master is the group's to say, whatever it reports."""

    def __init__(self, group: "Group", address: Address, reports_master: bool) -> None:
        sentinel = group.sentinel
        super().__init__(group, CommandLink(sentinel, address, group.options))
        self.hello_link = HelloLink(sentinel, address, group.options)
        self.info: str | None = None
        self.reported_at = LONG_AGO
        """When the latest INFO to be answered was sent: the answer is no older than that."""
        self.reports_master = reports_master
        self.following = Following()
        """As of its last report as a replica."""
        self.role_since = self.following_since = self.up_since = sentinel.now
        self.was_promoted = False
        """Whether it was seen to turn master with no restart, and has not been replaced since."""
        self.rebooted_at: int | None = None
        """Set for a master, from its restart until it has loaded its data."""
        self.is_script_killed = False
        self._asked_at = LONG_AGO

    @property
    def kind(self) -> str:
        return "master" if self is self.group.master else "slave"

    @property
    def name(self) -> str:
        return self.group.name if self is self.group.master else str(self.announced)

    @property
    def role(self) -> str:
        return "master" if self.reports_master else "slave"

    @property
    def is_connected(self) -> bool:
        return self.link.is_connected and self.hello_link.is_subscribed

    def follows(self, master: "Node") -> bool:
        return not self.reports_master and master.is_at(self.following.master)

    def release(self) -> None:
        self.link.close()
        self.hello_link.close()

    def watch(self) -> None:
        super().watch()
        link = self.link
        self.hello_link.tick(self.group.ping_period)
        is_due = self.sentinel.now - self._asked_at >= self._info_period()
        if (is_due or self._asked_at < link.opened_at) and link.is_free_for("info"):
            self.refresh()
        if link.last_answer == "PONG" and link.well_at > (self.rebooted_at or 0):
            self.rebooted_at = None

    def judge(self) -> None:
        super().judge()
        answer = self.link.last_answer
        if not self.is_down:
            self.is_script_killed = False
            return
        self.up_since = self.sentinel.now
        is_busy = isinstance(answer, Refusal) and answer.text.startswith("BUSY")
        if is_busy and not self.is_script_killed:
            self.is_script_killed = True
            self.link.request(("SCRIPT", "KILL"))

    def pardon(self) -> None:
        """A new master is judged anew, or Sentinels that differ on it would depose it at once."""
        self.down_since = None
        if self.link.silent_since is not None:
            self.link.silent_since = self.sentinel.now

    def refresh(self) -> None:
        if self.link.is_connected:
            self._asked_at = self.sentinel.now
            self.link.request(
                ("INFO",), then=partial(self._note_info, self._asked_at), topic="info"
            )

    def replicate(self, master: "Node | None") -> None:
        """Have it follow a master, or none. Its clients are closed, so that they ask again."""
        self.link.request(
            ("MULTI",),
            ("SLAVEOF", *map(str, master.announced if master else ("NO", "ONE"))),
            ("CONFIG", "REWRITE"),
            ("CLIENT", "KILL", "TYPE", "normal"),
            ("CLIENT", "KILL", "TYPE", "pubsub"),
            ("EXEC",),
            then=self._note_outcome,
        )
        self.refresh()

    def _note_outcome(self, *answers: Answer) -> None:
        executed = answers[-1][:1] if isinstance(answers[-1], list) else []
        if refusal := next((a for a in (*answers, *executed) if isinstance(a, Refusal)), None):
            self.link.complain(f"refuses to change its role: {refusal.text}")

    def _info_period(self) -> int:
        group, timing = self.group, self.sentinel.timing
        if group.failover and group.failover.is_waiting_for(self):
            return 0
        if self is group.master:
            # Servers tend to be started together, so replicas turn up soon after their master.
            is_settled = self.sentinel.now - self.link.opened_at > timing.info_period
        else:
            is_in_place = self.following.is_linked and self.follows(group.master)
            is_settled = is_in_place and not (group.master.is_down or group.failover)
        return timing.info_period if is_settled else min(timing.info_period, 1000)

    def _has_failed(self) -> bool:
        if self is not self.group.master:
            return super()._has_failed()
        now, group = self.sentinel.now, self.group
        allowance = group.down_after + 2 * self.sentinel.timing.info_period
        has_abdicated = not self.reports_master and now - self.role_since > allowance
        period = group.options.master_reboot_down_after_period
        loads_too_long = self.rebooted_at is not None and 0 < period < now - self.rebooted_at
        return super()._has_failed() or has_abdicated or loads_too_long

    def _note_info(self, asked_at: int, info: Answer) -> None:
        if not isinstance(info, str) or (report := Report.parse(info)) is None:
            return
        now, is_master = self.sentinel.now, self is self.group.master
        is_same_run = report.run_id == self.run_id
        if self.run_id and not is_same_run:
            self.event(INFO, "+reboot")
            self.was_promoted = False
            if is_master and self.group.options.master_reboot_down_after_period:
                self.rebooted_at = now
        self.info, self.reported_at, self.run_id = info, asked_at, report.run_id
        if self.reports_master != (report.following is None):
            self.reports_master = not self.reports_master
            self.was_promoted = self.reports_master and is_same_run
            self.role_since = self.following_since = now
            sign = "+" if self.reports_master == is_master else "-"
            self.event(DEBUG, f"{sign}role-change", f"new reported role is {self.role}")
        if report.following:
            if report.following.master != self.following.master:
                self.following_since = now
            self.following = report.following
        for address in report.replicas if is_master else ():
            self.group.discover_replica(address)
        self.group.decide()
