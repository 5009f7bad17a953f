"""Random faults, then healing. For many seeds: `python -m tests.sentinel.chaos FIRST COUNT`."""

import sys
from random import Random

from tests.sentinel.simulated import World


def run(seed):
    """Raises `AssertionError` if safety is broken, or if all do not agree in the end."""
    random = Random(seed)
    sentinels = random.choice([3, 3, 4, 5])
    quorum = random.randint(1, sentinels // 2 + 1)
    world = World(seed, sentinels=sentinels, replicas=random.randint(1, 3), quorum=quorum)
    for _ in range(12):
        random.choice(FAULTS)(world, random)
        world.run_for(random.choice([20, 300, 1000, 1100, 1200, 2500, 5000]))
    heal(world, random)
    world.run_for(3000)
    while True:
        world.run_until(world.agreed_master, within=240_000, step=200)
        master = world.agreed_master()
        world.run_for(3000)
        if world.agreed_master() is master:
            return world


def believed_master(world, random):
    return random.choice(world.watchers).master


def crash_master(world, random):
    world.crash(believed_master(world, random))


def isolate_master(world, random):
    world.isolate(believed_master(world, random), *random.sample(world.hosts, random.randint(0, 2)))


def crash_any(world, random):
    world.crash(random.choice(world.hosts))


def restart_all(world, random):
    for host in world.hosts:
        if not world.network.is_up(host.ip):
            host.start()


def bounce_voters(world, random):
    """Crash and restart Sentinels just after they vote, when forgetting would matter most."""

    def bounce(watcher, epoch, tries):
        if watcher.group.election.vote.epoch > epoch:
            world.crash(watcher)
            watcher.start()
        elif tries:
            world.network.after(25, lambda: bounce(watcher, epoch, tries - 1), watcher.ip)

    for watcher in world.live(random.sample(world.watchers, 2)):
        bounce(watcher, watcher.group.election.vote.epoch, 200)


def partition(world, random):
    world.isolate(*random.sample(world.hosts, random.randint(1, len(world.hosts) // 2)))


def cut_one_way(world, random):
    for _ in range(3):
        world.network.cut(*(host.ip for host in random.sample(world.hosts, 2)))


def worsen_network(world, random):
    world.network.delay = (1, random.choice([20, 100, 300]))
    world.network.loss = random.choice([0, 0.05, 0.2])


def freeze(world, random):
    world.network.freeze(random.choice(world.hosts).ip, random.choice([500, 1500, 2500]))


def break_disk(world, random):
    random.choice(world.watchers).is_disk_broken = True


def heal(world, random):
    world.network.heal()
    world.network.delay, world.network.loss = (1, 3), 0
    restart_all(world, random)
    for watcher in world.watchers:
        watcher.is_disk_broken = False


FAULTS = [
    *(crash_master, crash_master, isolate_master, crash_any, bounce_voters, freeze, break_disk),
    *(partition, cut_one_way, worsen_network, worsen_network, restart_all, restart_all, heal, heal),
]


def main(first, count):
    leaders = failures = 0
    for seed in range(first, first + count):
        try:
            leaders += len(run(seed).leaders)
        except AssertionError as error:
            failures += 1
            print(f"seed {seed}: {error}", flush=True)
    print(f"{count} seeds, {leaders} elected leaders, {failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
