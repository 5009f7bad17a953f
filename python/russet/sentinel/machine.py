"""A Sentinel as a value: time and answers go in, and `outputs` come out.

A driver does this for every input, be it a tick, news of a link or a client's command:

    sentinel.set_time(now)
    ...the input...
    while sentinel.has_unsaved_state and <writing config.lines_of(sentinel) succeeds>:
        sentinel.note_saved()
    ...carry out sentinel.take_outputs()...

While the disk fails, watching goes on, but no vote is given or asked for.
"""

from logging import WARNING
from random import Random

from russet.sentinel.addresses import Address, Directory
from russet.sentinel.group import Group
from russet.sentinel.links import CommandLink
from russet.sentinel.messages import ID_LENGTH, NOBODY, Event, Hello, Output, Resolve, Vote
from russet.sentinel.options import GroupOptions, SentinelOptions, Timing

TICK = 100
"""The most milliseconds that a driver should leave between ticks."""


class Sentinel:
    """Times are milliseconds on a monotonic clock."""

    def __init__(self, now: int, random: Random, port: int) -> None:
        self.now, self.random, self.port = now, random, port
        self.id = random.randbytes(ID_LENGTH // 2).hex()
        self.current_epoch = 0
        self.groups: dict[str, Group] = {}
        self.options = SentinelOptions()
        self.timing = Timing()
        self.directory = Directory(self.options, lambda host: self.outputs.append(Resolve(host)))
        self.outputs: list[Output] = []
        self.has_unsaved_state = True
        self.has_new_members = False
        """They turn up in bursts and can be found again, so saving them waits for a tick."""
        self.tilted_at: int | None = None
        self.tilts = 0
        self.crash_points: set[str] = set()
        self.peer_links: dict[Address, CommandLink] = {}
        self.own_password = ""

    # For the driver

    def set_time(self, now: int) -> None:
        """After a stall, every silence may be this Sentinel's own, so it only watches: TILT."""
        has_stalled, self.now = not 0 <= now - self.now <= self.timing.tilt_trigger, now
        if has_stalled:
            self.tilted_at, self.tilts = now, self.tilts + 1
            self.event(WARNING, "+tilt", "#tilt mode entered")
        elif self.tilted_at is not None and now - self.tilted_at >= self.timing.tilt_period:
            self.tilted_at = None
            self.event(WARNING, "-tilt", "#tilt mode exited")

    def tick(self) -> None:
        self.has_unsaved_state |= self.has_new_members
        for group in self.groups.values():
            group.tick()

    def note_saved(self) -> None:
        self.has_unsaved_state = self.has_new_members = False
        voters = [g for g in self.groups.values() if g.election.saved_vote != g.election.vote]
        for group in voters:
            group.election.saved_vote = group.election.vote
        for group in voters:
            group.decide()

    def take_outputs(self) -> list[Output]:
        outputs, self.outputs = self.outputs, []
        return outputs

    # For other Sentinels

    def hear(self, message: str) -> None:
        hello = Hello.parse(message)
        if hello and hello.sender_id != self.id and (group := self.groups.get(hello.name)):
            group.hear(hello)

    def consider(self, master: Address, epoch: int, candidate: str) -> None:
        """The first half of IS-MASTER-DOWN-BY-ADDR. The state is saved before the second."""
        if candidate != NOBODY and (group := self._group_at(master)):
            group.election.consider(candidate, epoch)

    def opinion(self, master: Address, candidate: str) -> tuple[int, str, int]:
        group = self._group_at(master)
        if group is None:
            return 0, *Vote()
        vote = Vote() if candidate == NOBODY else group.election.saved_vote
        return int(group.master.is_down and not self.is_tilted), *vote

    # For the operator

    def monitor(self, name: str, address: Address, quorum: int) -> Group:
        options = GroupOptions(quorum, self.timing.default_down_after)
        options.failover_timeout = self.timing.default_failover_timeout
        group = self.groups[name] = Group(self, name, address, options)
        self.has_unsaved_state = True
        return group

    def remove(self, group: Group) -> None:
        group.master.event(WARNING, "-monitor")
        self.groups.pop(group.name).release()
        self.has_unsaved_state = True

    # For its own parts

    @property
    def is_tilted(self) -> bool:
        return self.tilted_at is not None

    @property
    def credentials(self) -> tuple[str, str]:
        """For other Sentinels, which are taken to share this one's password if none is set."""
        options = self.options
        if options.sentinel_pass:
            return options.sentinel_user, options.sentinel_pass
        return "", self.own_password

    def event(self, level: int, name: str, message: str) -> None:
        self.outputs.append(Event(level, name, message))

    def reach_epoch(self, epoch: int, cause: Group) -> None:
        if epoch > self.current_epoch:
            self.current_epoch, self.has_unsaved_state = epoch, True
            cause.event(WARNING, "+new-epoch", str(epoch))

    def share_link(self, address: Address) -> CommandLink:
        if address in self.peer_links:
            self.peer_links[address].users += 1
        else:
            self.peer_links[address] = CommandLink(self, address, None)
        return self.peer_links[address]

    def release_link(self, link: CommandLink) -> None:
        link.users -= 1
        if not link.users:
            self.peer_links.pop(link.address).close()

    def _group_at(self, master: Address) -> Group | None:
        self.directory.knows(master)
        return next((group for group in self.groups.values() if group.master.is_at(master)), None)
