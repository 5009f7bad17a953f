"""Atomic slot migration in the simulation, where `a` starts with the slots 0 to 5460."""

import contextlib
import os

import pytest

from russet.cluster.protocol.migration_task import Task
from russet.cluster.protocol.slot_migrations import RefusedError
from russet.cluster.protocol.slots import ranges, span
from tests.cluster.simulated_migration import MigratingCluster

STATES = ["auth-reply", "syncslots-reply", "accumulate-buffer", "wait-stream-eof", "takeover"]


def migrating_until(state, **options):
    net = MigratingCluster(**{"replicas": 0, **options})
    net.keep_writing()
    net.migrate(0, 4000, to="b")
    net.run_until(lambda: net["b"].state == state, step=1)
    return net


def finish(net, owner):
    net.run_until(lambda: net.is_idle() and net.writers(0) == [owner] == net.writers(4000))
    net.run_for(200)
    net.check_data()


def test_slots_move_under_writes_with_a_short_pause():
    net = migrating_until("completed")
    finish(net, "b")
    [task] = net["a"].migrations.archive
    assert (task.id, task.state) == (net["b"].migrations.archive[0].id, "completed")
    assert 0 < task.pause < 50


@pytest.mark.parametrize("state", STATES)
def test_import_starts_again_after_the_source_restarts(state):
    net = migrating_until(state)
    net.crash("a")
    net.run_for(300)
    net["a"].start()
    finish(net, "b")


@pytest.mark.parametrize("state", STATES)
def test_slots_stay_if_the_destination_restarts(state):
    net = migrating_until(state)
    net.crash("b")
    net["b"].start()
    finish(net, "a")


def test_cancelled_import_leaves_no_key():
    net = migrating_until("accumulate-buffer")
    net.run_until(lambda: net["b"].occupied_slots() & span(0, 4000))
    net["b"].step(net["b"].migrations.cancel, "a whim")
    finish(net, "a")
    assert (net["a"].state, net["b"].state) == ("failed", "canceled")


def test_source_that_has_paused_cannot_cancel():
    net = migrating_until("takeover")
    assert not net["a"].migrations.cancel("a whim")
    finish(net, "b")


def test_destination_that_wakes_after_the_pause_does_not_take_over():
    net = migrating_until("wait-stream-eof", write_pause_limit=600)
    net.network.freeze("b", 1200)
    net.run_for(10)
    net.network.cut("a", "b")  # Of what follows STREAM-EOF, it hears nothing.
    net.run_until(lambda: net["b"].state == "failed")
    assert "may have ended its write pause" in net["b"].migrations.task.error
    assert "Write pause timeout" in net["a"].migrations.task.error
    net.network.heal()
    finish(net, "b")


def test_claim_that_died_with_the_destination_undoes_no_later_write():
    net = migrating_until("takeover", write_pause_limit=600)
    net.isolate("b")
    net.run_until(lambda: net["b"].state == "completed", step=1)
    net.crash("b")
    net.run_until(lambda: net.writers(0) == ["a"])
    net.run_for(300)
    net.network.heal()
    net["b"].start()
    finish(net, "a")


def test_destination_that_never_catches_up_is_dropped():
    net = MigratingCluster(replicas=0, handoff_lag=0, drain_limit=1000)
    net.network.every(1, lambda: net.increment(0))
    net.migrate(0, 4000, to="b")
    net.run_until(lambda: net["a"].state == "failed")
    assert "drain timeout" in net["a"].migrations.task.error


def test_promoted_replica_of_the_destination_removes_the_partial_import():
    net = MigratingCluster(replicas=1)
    net["b"].settling_time = 60_000
    net.migrate(0, 4000, to="b")
    net.run_until(lambda: net["b1"].occupied_slots() & span(0, 4000))
    net.crash("b")
    net.run_until(lambda: not net["b1"].myself.is_replica)
    finish(net, "a")


def test_import_goes_on_with_the_sources_successor():
    net = MigratingCluster(replicas=1)
    net.run_for(200)
    net.migrate(0, 4000, to="b")
    net.run_until(lambda: net["b"].state == "accumulate-buffer", step=1)
    net["a1"].step(net["a1"].machine.candidacy.request, net["a1"].myself.master, force=False)
    finish(net, "b")
    assert "manual failover" in net["a"].migrations.archive[0].error
    assert net["b"].migrations.archive[0].source == net["a1"].myself.id


def test_source_that_gives_its_last_slot_follows_the_destination():
    net = MigratingCluster(replicas=0)
    net.migrate(0, 5460, to="b")
    finish(net, "b")
    assert (net["a"].state, net["a"].following) == ("completed", net["b"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLUSTER_SEEDS", "6"))))
def test_no_write_is_lost_and_no_key_left_whatever_fails(seed):
    net = MigratingCluster(replicas=0, seed=seed, write_pause_limit=1500, silence_limit=2000)
    net.keep_writing()
    random, nodes, moves = net.network.random, list(net.nodes.values()), 0
    for _ in range(60):
        node, giver = random.sample(nodes, 2)
        first, last = random.choice(list(ranges(giver.myself.slots)))
        if not node.is_up:
            node.start()
        elif random.random() < 0.6 and last > first:
            with contextlib.suppress(RefusedError):
                net.migrate(first, random.randrange(first, last), to=node.name)
        elif (fault := random.randrange(4)) == 0:
            moves += sum(task.state == "completed" for task in node.migrations.archive)
            net.crash(node.name)
        elif fault == 1:
            net.network.freeze(node.name, random.randrange(2500))
        elif fault == 2:
            node.step(node.migrations.cancel, "a whim")
        else:
            net.network.delay = (1, random.choice([3, 30]))
        net.run_for(random.choice([10, 100, 600]))
    for node in nodes:
        node.step(node.migrations.cancel, "the end") if node.is_up else node.start()
    net.run_for(3000)
    net.run_until(net.is_idle)
    net.check_data()
    assert moves + sum(t.state == "completed" for n in nodes for t in n.migrations.archive) > 0


@pytest.mark.parametrize("state", ["auth-reply", "handshake-reply", "syncslots-reply"])
@pytest.mark.parametrize("noise", [b"x" * 5000, b"\xff\0\r\n", b"\n\n$-1\r\n+OK\r\n"])
def test_source_that_talks_nonsense_fails_one_attempt(state, noise):
    net = migrating_until(state)
    attempt = net["b"].migrations.attempt
    net["b"].step(attempt.receive, attempt.main, noise)
    assert net["b"].state == "failed"
    finish(net, "b")


def test_summary_is_read_back_and_a_damaged_one_is_not():
    task = Task("id", "migrate", span(0, 5) | span(9, 9), "a" * 40, "b" * 40, "stream-eof")
    assert Task.from_summary(f"{task.summary()}:later").summary() == task.summary()
    for ending in ("5-4", "0-16384", "7", "", "1-" + "9" * 5000):
        assert Task.from_summary(task.summary().replace("0-5 9-9", ending)) is None
