"""Random faults. The simulation itself checks owners and votes. CLUSTER_SEEDS runs more seeds."""

import os

import pytest

from russet.cluster.protocol.slots import COUNT, lowest
from tests.cluster.simulated import SimulatedCluster

TIMEOUT = 1000


def crash_or_restart(net, random):
    node = random.choice(list(net.nodes.values()))
    net.crash(node.name) if node.is_up else node.start()


def bounce(net, random):
    node = random.choice(list(net.nodes.values()))
    net.crash(node.name)
    node.start()


def freeze(net, random):
    net.network.freeze(random.choice(list(net.nodes)), random.randrange(3 * TIMEOUT))


def split(net, random):
    net.network.heal()
    net.isolate(*random.sample(list(net.nodes), random.randint(1, len(net.nodes) // 2)))


def cut_one_way(net, random):
    net.network.cut(*random.sample(list(net.nodes), 2))


def heal(net, random):
    net.network.heal()


def change_weather(net, random):
    net.network.loss = random.choice([0, 0, 0.05, 0.3])
    net.network.delay = (1, random.choice([3, 50, 300]))


def ask_for_failover(net, random):
    if replicas := [node for node in net.running if node.myself.master]:
        node = random.choice(replicas)
        node.step(node.machine.candidacy.request, node.myself.master, force=random.random() < 0.5)


FAULTS = [crash_or_restart, bounce, freeze, split, cut_one_way, heal, change_weather]


def recover(net):
    net.network.heal()
    net.network.loss, net.network.delay = 0, (1, 3)
    for node in net.nodes.values():
        if not node.is_up:
            node.start()
    net.run_for(4 * TIMEOUT)
    net.run_until(net.is_settled, step=100)


def check_that_a_minority_stops(net, random):
    masters = [node.name for node in net.running if node.myself.slots]
    minority = random.sample(masters, (len(masters) - 1) // 2)
    net.isolate(*minority)
    net.run_for(2 * TIMEOUT)
    assert not any(net[name].is_healthy for name in minority)


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLUSTER_SEEDS", "12"))))
def test_all_agree_after_healing(seed):
    masters = 3 + seed % 3
    net = SimulatedCluster(masters, replicas=1 + seed % 2, seed=seed, node_timeout=TIMEOUT)
    random = net.network.random
    for _ in range(2):
        for _ in range(12):
            random.choice([*FAULTS, ask_for_failover])(net, random)
            net.run_for(random.randrange(2 * TIMEOUT))
        recover(net)
        owners = [node for node in net.running if node.myself.slots]
        assert len(owners) == masters
        assert sum(node.myself.slots.bit_count() for node in owners) == COUNT
        source, target = random.sample(owners, 2)
        net.move_slot(lowest(source.myself.slots), source, target)
        net.run_until(net.is_settled)
    check_that_a_minority_stops(net, random)
    recover(net)
