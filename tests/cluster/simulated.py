"""A cluster of real state machines on a simulated network. Packets are encoded, and so are files.

Replication is a counter: a replica takes its master's offset whenever it can reach it. Two rules
are checked at every step: a slot has one owner in an epoch, and a master votes once in an epoch.
"""

import math
from collections import defaultdict
from functools import partial
from random import Random

from russet.cluster.protocol import actions, nodes_file, packets
from russet.cluster.protocol.context import Config
from russet.cluster.protocol.machine import TICK, Machine, lone_topology
from russet.cluster.protocol.packets import Kind, Place
from russet.cluster.protocol.slots import COUNT, span
from tests.support.simulation import Network

PORT, BUS_PORT = 6379, 16379
BOOT = 1_000_000
UNIX_TIME = 1_800_000_000_000


class SimulatedNode:
    """Its name is its IP address too."""

    def __init__(self, cluster, name, /, **config):
        self.name, self.cluster, self.network = name, cluster, cluster.network
        self.config = Config(Place("", PORT, 0, BUS_PORT), **config)
        self.disk = None
        self.written = 0
        self.lags = False
        self.bytes_sent = 0
        self.delivered = []
        self.dropped_slots = 0
        self.start()

    def __repr__(self):
        return self.name

    def start(self):
        random = Random(self.network.random.random())
        topology = nodes_file.parse(self.disk, False, self.now) if self.disk else None
        topology = topology or lone_topology(random)
        self.machine = Machine(topology, self.config, self, random, self.now)
        self.topology, self.myself = topology, topology.myself
        self.ends = {}
        self.following = self.synced_at = None
        self.is_paused = False
        self.network.start(self.name, self._accept)
        self.network.every(TICK, self._tick, self.name)
        self.step(lambda: None)

    @property
    def now(self):
        return BOOT + self.network.now

    @property
    def is_up(self):
        return self.network.is_up(self.name)

    @property
    def is_healthy(self):
        return self.machine.context.is_healthy

    def view_of(self, other):
        return self.topology.nodes.get(other.myself.id)

    def takes_writes(self, slot):
        is_owner = self.topology.owners[slot] is self.myself
        return self.is_up and self.is_healthy and is_owner and not self.is_paused

    def offset(self):
        return self.written

    def age(self):
        return math.inf if self.synced_at is None else self.now - self.synced_at

    def step(self, work, *arguments, **options):
        self.machine.set_time(self.now, UNIX_TIME + self.network.now)
        work(*arguments, **options)
        for action in self.machine.take_actions():
            self._perform(action)

    def _perform(self, action):
        match action:
            case actions.Send(link, frame):
                self.bytes_sent += len(frame)
                if frame[13] == Kind.AUTH_ACK:
                    self.cluster.note_vote(self, packets.decode(frame).current_epoch)
                if link in self.ends:
                    self.ends[link].send(frame)
            case actions.Save():
                self.save()
            case actions.Dial(link, _):
                hear, lose = partial(self.receive, link), partial(self.lose, link)
                self.ends[link] = self.network.connect(self.name, link.remote_ip, hear, lose)
            case actions.HangUp(link) if link in self.ends:
                self.ends.pop(link).close()
            case actions.Follow(master, _):
                self.following = master and self.cluster[master.ip]
            case actions.PauseWrites(paused):
                self.is_paused = paused
            case actions.Deliver():
                self.delivered.append(action)
            case actions.DropKeys(slots):
                self.dropped_slots |= slots

    def save(self):
        self.disk = nodes_file.render(self.machine.context, False)
        self.cluster.note_claim(self)

    def _accept(self, end):
        link = self.machine.accept(end.remote, self.name)
        self.ends[link] = end
        end.on_message, end.on_close = partial(self.receive, link), partial(self.lose, link)

    def receive(self, link, frame):
        self.step(self.machine.receive, link, frame)

    def lose(self, link):
        self.ends.pop(link, None)
        self.step(self.machine.lose, link)

    def _tick(self):
        master = self.following
        if master and master.is_up and self.network.reaches(master.name, self.name):
            self.synced_at = self.now
            self.written = self.written if self.lags else master.written
        self.step(self.machine.tick)


class SimulatedCluster:
    """Masters are a, b, c...; the replicas of a are a1, a2..."""

    node_class = SimulatedNode

    def __init__(self, masters=3, replicas=1, seed=7, node_timeout=2000, **config):
        self.network = Network(seed)
        self.nodes = {}
        self._config = {"node_timeout": node_timeout, **config}
        self._claims = defaultdict(dict)
        self._votes = set()
        self.run_for, self.run_until = self.network.run_for, self.network.run_until
        heads = [self.add(chr(ord("a") + number)) for number in range(masters)]
        for number, head in enumerate(heads):
            slots = span(COUNT * number // masters, COUNT * (number + 1) // masters - 1)
            head.step(head.topology.assign, slots, head.myself)
        tails = {self.add(f"{head}{n + 1}"): head for head in heads for n in range(replicas)}
        self.run_until(self.agrees)
        for tail, head in tails.items():
            self.replicate(tail, head)
        self.run_until(self.is_settled)
        self.run_for(TICK)

    def __getitem__(self, name):
        return self.nodes[name]

    def add(self, name, /, **config):
        """Start a node, and introduce it to the first."""
        node = self.nodes[name] = self.node_class(self, name, **{**self._config, **config})
        if len(self.nodes) > 1:
            first = next(iter(self.nodes))
            node.step(node.machine.membership.meet, Place(first, PORT, 0, BUS_PORT), invite=True)
        return node

    def replicate(self, node, master):
        node.step(node.machine.ownership.follow, node.view_of(master))

    def move_slot(self, slot, source, target):
        """As the tools do it: the target hears last of the start, and first of the end."""
        target.topology.importing[slot] = target.view_of(source)
        source.topology.migrating[slot] = source.view_of(target)
        for node in (target, source):
            node.step(node.machine.ownership.give, slot, node.view_of(target))

    def crash(self, *names):
        for name in names:
            self.network.crash(name)

    def isolate(self, *names):
        self.network.partition(names, self.nodes.keys() - set(names))

    @property
    def running(self):
        return [node for node in self.nodes.values() if node.is_up]

    def writers(self, slot):
        return [node.name for node in self.nodes.values() if node.takes_writes(slot)]

    def agrees(self):
        """Whether all that run have the same view of each other, with no two epochs alike."""
        running = self.running
        epochs = [node.myself.config_epoch for node in running if not node.myself.is_replica]
        return len(set(epochs)) == len(epochs) and all(
            (seen := viewer.view_of(node)) and _essence(seen) == _essence(node.myself)
            for viewer in running
            for node in running
        )

    def is_settled(self):
        return all(node.is_healthy for node in self.running) and self.agrees()

    def note_claim(self, node):
        claims = self._claims[node.myself.config_epoch]
        claims[node] = claims.get(node, 0) | node.myself.slots
        for rival, slots in claims.items():
            assert rival is node or not slots & node.myself.slots, f"{node} and {rival} collide"

    def note_vote(self, node, epoch):
        assert nodes_file.parse(node.disk, False, 1).last_vote_epoch == epoch
        assert (node, epoch) not in self._votes, f"{node} voted twice in epoch {epoch}"
        self._votes.add((node, epoch))


def _essence(node):
    role = (node.is_replica, node.master and node.master.id, node.head.config_epoch)
    return (*role, node.slots, node.shard, node.is_failing)
