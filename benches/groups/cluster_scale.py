"""Simulated clusters of growing size, half masters and half replicas, with a 15 s node time-out.

Time is virtual and the run is seeded, so the figures do not depend on the machine. The largest
size takes several gigabytes.
"""

import gc
import logging
from functools import partial
from itertools import pairwise

from benches.harness import Row
from russet.cluster.protocol.node import BusLink, Node
from russet.cluster.protocol.slots import COUNT, span
from tests.cluster.simulated import SimulatedCluster, SimulatedNode

ON_REQUEST = True
TIMEOUT = 15_000
WINDOW = 5_000


class DisklessNode(SimulatedNode):
    def save(self):
        pass


class RunningCluster(SimulatedCluster):
    """It starts as if it had been up for long. Forming it would take a packet for every pair."""

    node_class = DisklessNode

    def __init__(self, size):
        super().__init__(masters=0, node_timeout=TIMEOUT)
        nodes = [DisklessNode(self, f"n{number}", node_timeout=TIMEOUT) for number in range(size)]
        self.nodes = {node.name: node for node in nodes}
        self.masters, self.replicas = nodes[: size // 2], nodes[size // 2 :]
        bounds = [COUNT * number // len(self.masters) for number in range(len(self.masters) + 1)]
        self._shares = [span(first, end - 1) for first, end in pairwise(bounds)]
        for node in nodes:
            node.myself.place = node.myself.place._replace(ip=node.name)
        for node in nodes:
            self._inform(node)
        for node in nodes:
            for peer in node.topology.peers:
                self._link(node, peer)

    def note_vote(self, node, epoch):
        """There is no file to check a vote against."""

    def _inform(self, viewer):
        topology, random = viewer.topology, self.network.random
        for other in self.running:
            if other is not viewer:
                known = Node(other.myself.id, other.myself.shard, other.myself.place)
                known.pong_received = viewer.now - random.randrange(TIMEOUT // 2)
                known.reads_extensions = True
                topology.add(known)
        for master, replica, slots in zip(self.masters, self.replicas, self._shares, strict=True):
            topology.assign(slots, viewer.view_of(master))
            topology.make_replica(viewer.view_of(replica), viewer.view_of(master))
            viewer.view_of(master).config_epoch = topology.next_epoch()

    def _link(self, node, peer):
        peer.link = link = BusLink(node.now, False, peer.place.ip, node=peer, has_answered=True)
        hear, lose = partial(node.receive, link), partial(node.lose, link)
        node.ends[link] = self.network.connect(node.name, peer.place.ip, hear, lose)


def figures(size):
    net = RunningCluster(size)
    net.run_for(TIMEOUT // 2)
    before = sum(node.bytes_sent for node in net.running)
    net.run_for(WINDOW)
    sent = sum(node.bytes_sent for node in net.running) - before
    yield "gossip that a node sends", "kB / s", sent / size / WINDOW

    def has_joined():
        knows_all = len(newcomer.topology.peers) == size and newcomer.is_healthy
        return knows_all and all(node.view_of(newcomer) for node in net.running)

    newcomer = net.add("newcomer")
    yield "a new node knows all, and all know it", "s", net.run_until(has_joined, step=50) / 1000

    def is_replaced():
        heir = net.replicas[0]
        return all(n.is_healthy and n.topology.owners[0] is n.view_of(heir) for n in net.running)

    net.crash(net.masters[0].name)
    yield "a crash, until all know the new master", "s", net.run_until(is_replaced, step=50) / 1000


def measure(run):
    logging.getLogger("russet").setLevel(logging.ERROR)  # Every node would report the crash.
    for size in run.size([10, 30, 100, 300, 1000], [10, 30]):
        if run.wants(f"{size} nodes"):
            gc.collect()
            gc.disable()  # It would walk millions of live objects again and again.
            for name, unit, figure in figures(size):
                yield Row(f"{size} nodes: {name}", unit, {"russet": [figure]})
            gc.enable()
