"""Real Sentinel state machines and model servers on a simulated network, watched for safety."""

from collections import defaultdict
from functools import partial
from random import Random

from russet.declare.settings import Line
from russet.sentinel import config
from russet.sentinel.addresses import Address
from russet.sentinel.machine import TICK, Sentinel
from russet.sentinel.messages import NOBODY, Close, Event, Open, RunScript, Send
from russet.sentinel.views import describe
from tests.support.simulation import Network

NAME = "shop"
SERVER_PORT, SENTINEL_PORT = 6379, 26379
ACCEPTED = ()
"""The first thing on a connection: a batch of no answers."""


class UnsafeError(AssertionError):
    pass


class Server:
    """As much of a server as a Sentinel can see. Its role and its offset outlast a restart."""

    def __init__(self, world, ip, master):
        self.world, self.network, self.ip, self.master = world, world.network, ip, master
        self.priority, self.offset = 100, 0
        self.ping_answer = "PONG"
        self.sync_time = 0
        self.requests = []

    def start(self):
        self.run_id = self.network.random.randbytes(20).hex()
        self.clients, self.subscribers = {}, []
        self.linked_at = self.repointed_at = self.network.now
        self.is_linked = False
        self.network.start(self.ip, self._accept)
        self.network.every(250, self._replicate, self.ip)

    def _replicate(self):
        network, master = self.network, self.master
        if master is None:
            self.offset += 1
            return
        self.is_linked = (
            network.is_up(master.ip)
            and network.reaches(master.ip, self.ip)
            and (master.master is None or master.is_linked)
            and network.now - self.repointed_at >= self.sync_time
        )
        if self.is_linked:
            self.linked_at, self.offset = network.now, master.offset

    def _accept(self, end):
        self.clients[end] = None
        end.send(ACCEPTED)
        end.on_message = lambda batch: end.send([self._run(end, *words) for words in batch])
        end.on_close = lambda: self._forget(end)

    def _forget(self, end):
        self.clients.pop(end, None)
        self.subscribers = [other for other in self.subscribers if other is not end]

    def _run(self, end, *words):
        match words:
            case ("PING",):
                return self.ping_answer
            case ("INFO",):
                return self._info()
            case "PUBLISH", channel, message:
                for subscriber in self.subscribers:
                    subscriber.send([["message", channel, message]])
                return 1
            case "SUBSCRIBE", _:
                self.subscribers.append(end)
            case "SLAVEOF", ip, _:
                self.master, self.is_linked = self.world.servers_by_ip.get(ip), False
                self.linked_at = self.repointed_at = self.network.now
            case "CLIENT", "KILL", *_:
                for other in [other for other in self.clients if other is not end]:
                    other.close()
                    self._forget(other)
        self.requests.append(words)
        return "OK"

    def _info(self):
        lines = [f"run_id:{self.run_id}", f"role:{'slave' if self.master else 'master'}"]
        if self.master:
            lines += [
                f"master_host:{self.master.ip}",
                f"master_port:{SERVER_PORT}",
                f"master_link_status:{'up' if self.is_linked else 'down'}",
                f"master_link_down_since_seconds:{(self.network.now - self.linked_at) // 1000}",
                f"slave_priority:{self.priority}",
                f"slave_repl_offset:{self.offset}",
            ]
        for at, other in enumerate(self.world.servers):
            if other.master is self and self.network.is_up(other.ip) and other.is_linked:
                lines.append(f"slave{at}:ip={other.ip},port={SERVER_PORT},state=online")
        return "\r\n".join(lines)


class Watcher:
    """The driver of one Sentinel. Only `disk` outlasts a crash."""

    def __init__(self, world, ip, lines):
        self.world, self.network, self.ip = world, world.network, ip
        self.disk = lines
        self.is_disk_broken = False
        self.events, self.scripts = [], []

    @property
    def group(self):
        return self.sentinel.groups[NAME]

    @property
    def master(self):
        return self.world.servers_by_ip[self.group.acting_master.address.host]

    def event_names(self):
        return [event.name for event in self.events]

    def start(self):
        seeded = Random(self.network.random.getrandbits(64))
        self.sentinel = Sentinel(self.network.now, seeded, SENTINEL_PORT)
        config.load(self.sentinel, [Line("sentinel", words, "disk") for words in self.disk])
        self.disk = config.lines_of(self.sentinel)
        self.ends = {}
        self.network.start(self.ip, self._accept)
        self.network.every(TICK, lambda: self.act(self.sentinel.tick), self.ip)

    def act(self, action, *arguments):
        sentinel = self.sentinel
        sentinel.set_time(self.network.now)
        action(*arguments)
        while sentinel.has_unsaved_state and not self.is_disk_broken:
            self.disk = config.lines_of(sentinel)
            sentinel.note_saved()
        for output in sentinel.take_outputs():
            self._carry_out(output)

    def _carry_out(self, output):
        match output:
            case Send(link, requests):
                for words in requests:
                    self.world.inspect_request(self, words)
                self.ends[link].send(requests)
            case Open(link, ip, _):
                receive, lose = partial(self._receive, link), partial(self.act, link.lost)
                self.ends[link] = self.network.connect(self.ip, ip, receive, lose)
            case Close(link):
                self.ends.pop(link).close()
            case Event():
                self.events.append(output)
                self.world.inspect_event(self, output)
            case RunScript(words):
                self.scripts.append(words)

    def _receive(self, link, batch):
        end = self.ends[link]
        if not link.is_connected:
            self.act(link.connected, self.ip)
        for answer in batch:
            if end.is_open:
                self.act(link.received, answer)

    def _accept(self, end):
        end.send(ACCEPTED)
        end.on_message = lambda batch: end.send([self._run(*words) for words in batch])

    def _run(self, *words):
        match words:
            case ("PING",):
                return "PONG"
            case "PUBLISH", _, message:
                self.act(self.sentinel.hear, message)
            case "SENTINEL", "MASTER", _:
                return [word for pair in describe(self.group.master).items() for word in pair]
            case "SENTINEL", "is-master-down-by-addr", ip, port, epoch, candidate:
                master = Address(ip, int(port))
                self.act(self.sentinel.consider, master, int(epoch), candidate)
                is_down, leader, vote_epoch = self.sentinel.opinion(master, candidate)
                self.world.inspect_vote(self, leader, vote_epoch)
                return [is_down, leader, vote_epoch]
        return "OK"


class World:
    """A master, its replicas and their Sentinels, which have all found each other."""

    def __init__(self, seed=1, *, sentinels=3, replicas=2, quorum=2, **options):
        self.network = Network(seed)
        first = Server(self, "192.0.2.1", None)
        self.servers = [first, *(Server(self, f"192.0.2.{2 + n}", first) for n in range(replicas))]
        self.servers_by_ip = {server.ip: server for server in self.servers}
        options = {"down_after_milliseconds": 1000, "failover_timeout": 5000, **options}
        lines = [("monitor", NAME, first.ip, str(SERVER_PORT), str(quorum))]
        lines += [(name.replace("_", "-"), NAME, str(value)) for name, value in options.items()]
        self.watchers = [Watcher(self, f"192.0.2.{101 + n}", lines) for n in range(sentinels)]
        self.hosts = [*self.servers, *self.watchers]
        self.leaders = {}
        self.votes = defaultdict(dict)
        """By epoch and by voter, those that have left their voter."""
        for host in self.hosts:
            host.start()
        self.run_until(
            lambda: all(len(w.group.instances) == len(self.hosts) - 1 for w in self.watchers)
        )
        self.run_for(1500)

    def run_for(self, duration):
        self.network.run_for(duration)

    def run_until(self, condition, within=120_000, step=10):
        return self.network.run_until(condition, within=within, step=step)

    def crash(self, *hosts):
        for host in hosts:
            self.network.crash(host.ip)

    def isolate(self, *hosts):
        others = [host.ip for host in self.hosts if host not in hosts]
        self.network.partition([host.ip for host in hosts], others)

    def live(self, hosts):
        return [host for host in hosts if self.network.is_up(host.ip)]

    def agreed_master(self):
        """The master, if every live Sentinel names it and every other live server follows it."""
        watchers = self.live(self.watchers)
        master, epoch = watchers[0].master, watchers[0].group.config_epoch
        views = {(w.master, w.group.config_epoch, w.group.failover) for w in watchers}
        is_obeyed = all(
            s.master is (None if s is master else master) for s in self.live(self.servers)
        )
        is_up = self.network.is_up(master.ip)
        return master if views == {(master, epoch, None)} and is_obeyed and is_up else None

    # What must hold at every moment

    def inspect_vote(self, voter, leader, epoch):
        if leader == NOBODY:
            return
        saved = next(int(words[2]) for words in voter.disk if words[0] == "leader-epoch")
        if saved < epoch:
            raise UnsafeError(f"a vote in epoch {epoch} left before it was on disk")
        self.votes[epoch].setdefault(voter, set()).add(leader)

    def inspect_request(self, sender, words):
        if words[:2] == ("SENTINEL", "is-master-down-by-addr") and words[4] != "0":
            self.inspect_vote(sender, words[5], int(words[4]))
        failover = sender.group.failover
        if words == ("SLAVEOF", "NO", "ONE") and not failover.is_forced:
            votes = self.votes[failover.epoch]
            backers = {sender, *(w for w, named in votes.items() if sender.sentinel.id in named)}
            if 2 * len(backers) <= len(self.watchers):
                raise UnsafeError(f"a minority promoted a replica in epoch {failover.epoch}")

    def inspect_event(self, watcher, event):
        if event.name == "+try-failover":
            watcher.standing_in = watcher.sentinel.current_epoch
        if event.name == "+elected-leader":
            epoch = watcher.standing_in
            if self.leaders.setdefault(epoch, watcher) is not watcher:
                raise UnsafeError(f"epoch {epoch} has two leaders")
