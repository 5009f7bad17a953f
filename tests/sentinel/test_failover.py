"""Scenarios on the simulated network, where times are exact."""

import pytest

from russet.sentinel.failover import Failover
from russet.sentinel.messages import Refusal
from tests.sentinel.simulated import NAME, World


def fail_over(world):
    """Crash the master, and give the one that all agree on afterwards."""
    world.crash(world.agreed_master())
    world.run_until(world.agreed_master)
    return world.agreed_master()


def count(world, event):
    return sum(watcher.event_names().count(event) for watcher in world.watchers)


@pytest.mark.parametrize("seed", range(10))
def test_replica_takes_writes_soon_after_the_master_is_judged_down(seed):
    world = World(seed)
    old = world.servers[0]
    world.crash(old)
    took = world.run_until(lambda: all(w.master is not old for w in world.watchers))
    assert 1000 < took < 1700
    assert world.watchers[0].master.master is None


def test_leader_goes_through_the_events_of_redis():
    world = World(sentinels=1, quorum=1)
    (watcher,) = world.watchers
    watcher.events.clear()
    fail_over(world)
    assert [name for name in watcher.event_names() if "role-change" not in name] == [
        *("+sdown", "+odown", "+new-epoch", "+vote-for-leader", "+try-failover", "+elected-leader"),
        *("+failover-state-select-slave", "+selected-slave", "+failover-state-send-slaveof-noone"),
        *("+failover-state-wait-promotion", "+promoted-slave", "+failover-state-reconf-slaves"),
        *("+slave-reconf-sent", "+slave-reconf-inprog", "+slave-reconf-done", "+failover-end"),
        *("+switch-master", "+slave", "+slave", "+sdown"),
    ]


def test_priority_counts_before_offset_and_offset_before_id():
    world = World(replicas=4)
    world.servers[4].priority = 10
    world.network.cut(world.servers[0].ip, world.servers[4].ip)
    world.run_for(1000)
    world.network.heal()
    assert fail_over(world) is world.servers[4]

    world.run_for(1000)
    first, *others = sorted(world.servers[1:4], key=lambda server: server.run_id)
    world.network.cut(world.servers[4].ip, first.ip)
    world.run_for(1000)
    assert fail_over(world) is others[0]


def test_replica_with_priority_zero_or_a_long_dead_link_is_never_promoted():
    world = World()
    master, barred, stale = world.servers
    barred.priority = 0
    world.network.cut(master.ip, stale.ip)
    world.run_for(13_000)
    world.crash(master)
    world.run_for(30_000)
    assert count(world, "-failover-abort-no-good-slave")
    assert barred.master is stale.master is master


def test_replicas_move_no_more_than_parallel_syncs_at_a_time():
    world = World(replicas=5, parallel_syncs=2, failover_timeout=60_000)
    old = world.servers[0]
    for server in world.servers:
        server.sync_time = 3000
    syncing = set()

    def is_done():
        syncing.add(sum(s.master not in (old, None) and not s.is_linked for s in world.servers))
        return world.agreed_master()

    world.crash(old)
    world.run_until(is_done)
    assert max(syncing) == 2


def test_slow_replicas_are_all_moved_when_the_failover_times_out():
    world = World(replicas=3)
    for server in world.servers:
        server.sync_time = 60_000
    fail_over(world)
    assert count(world, "+failover-end-for-timeout") == count(world, "+slave-reconf-sent-be") == 1


def test_minority_that_has_its_quorum_never_promotes():
    world = World(sentinels=5, quorum=2)
    world.isolate(*world.watchers[:2], *world.servers[1:])
    world.run_for(40_000)
    assert count(world, "+odown")
    assert count(world, "-failover-abort-not-elected")
    assert not world.leaders
    world.network.heal()
    world.run_until(lambda: world.agreed_master() is world.servers[0])


def test_majority_below_the_quorum_does_not_fail_over():
    world = World(quorum=3)
    world.crash(world.watchers[0], world.servers[0])
    world.run_for(20_000)
    assert not count(world, "+odown")


def test_split_vote_is_tried_again_without_waiting_for_the_failover_timeout():
    splits = 0
    for seed in range(10):
        world = World(seed, failover_timeout=180_000)
        world.network.delay = (60, 80)
        world.crash(world.watchers[2], world.servers[0])
        world.run_until(world.agreed_master, within=10_000)
        splits += count(world, "-failover-abort-not-elected")
    assert splits


def test_sentinel_that_cannot_save_neither_votes_nor_stands():
    world = World()
    world.crash(world.watchers[0], world.servers[0])
    world.watchers[1].is_disk_broken = True
    world.run_for(20_000)
    assert not world.leaders
    world.watchers[1].is_disk_broken = False
    world.run_until(world.agreed_master)


def test_restart_does_not_give_a_second_vote():
    world = World()
    watcher, master = world.watchers[0], world.watchers[0].group.master.address
    watcher.act(watcher.sentinel.consider, master, 5, "a" * 40)
    world.crash(watcher)
    watcher.start()
    watcher.act(watcher.sentinel.consider, master, 5, "b" * 40)
    assert watcher.sentinel.opinion(master, "b" * 40) == (0, "*", 5)


@pytest.mark.parametrize("event", ["+elected-leader", "+promoted-slave", "+slave-reconf-sent"])
def test_others_finish_when_the_leader_crashes(event):
    world = World(replicas=3)
    world.crash(world.servers[0])
    world.run_until(lambda: count(world, event), step=1)
    world.crash(*world.leaders.values())
    world.run_until(world.agreed_master)


def test_stalled_sentinel_only_watches_until_tilt_ends():
    world = World(sentinels=1, quorum=1)
    world.network.freeze(world.watchers[0].ip, 3000)
    world.crash(world.servers[0])
    world.run_for(32_000)
    assert count(world, "+tilt") == 1
    assert not count(world, "+sdown")
    world.run_until(world.agreed_master, within=3000)


def test_master_that_is_loading_is_not_down_unless_it_has_rebooted_too_long_ago():
    world = World()
    master = world.servers[0]
    master.ping_answer = Refusal("LOADING Redis is loading the dataset in memory")
    world.run_for(5000)
    assert not count(world, "+sdown")
    for watcher in world.watchers:
        watcher.group.options.master_reboot_down_after_period = 2000
    world.crash(master)
    master.start()
    world.run_until(lambda: world.leaders, within=4000)


def test_script_that_keeps_a_server_busy_is_killed_once():
    world = World(sentinels=1, quorum=1)
    world.servers[1].ping_answer = Refusal("BUSY Redis is busy running a script.")
    world.run_for(5000)
    assert world.servers[1].requests.count(("SCRIPT", "KILL")) == 1


def test_each_new_master_has_down_after_to_prove_itself():
    """With a quorum of one, Sentinels that each miss another server take turns to depose it."""
    world = World(replicas=1, quorum=1)
    for watcher, server in zip(world.watchers, world.servers, strict=False):
        world.network.cut(watcher.ip, server.ip)
    world.run_for(10_000)
    assert 2 <= len(world.leaders) <= 10


def test_requests_do_not_pile_up_on_a_stalled_server():
    world = World()
    world.network.freeze(world.servers[1].ip, 10_000)
    world.watchers[0].sentinel.timing.info_period = 100
    world.run_for(9000)
    assert max(len(each.link.pending) for each in world.watchers[0].group.instances) == 3


def test_master_that_has_become_a_replica_is_replaced():
    world = World()
    world.servers[0].master = world.servers[1]
    world.run_until(world.agreed_master)
    assert world.agreed_master() is not world.servers[0]


def test_each_sentinel_runs_the_reconfiguration_script_once():
    world = World(client_reconfig_script="tell")
    new = fail_over(world)
    places = ("start", world.servers[0].ip, "6379", new.ip, "6379")
    assert sorted(words for watcher in world.watchers for words in watcher.scripts) == [
        ("tell", NAME, role, *places) for role in ("leader", "observer", "observer")
    ]


def test_sentinel_with_a_new_id_replaces_its_former_self():
    world = World()
    reborn = world.watchers[0]
    world.crash(reborn)
    reborn.disk = reborn.disk[:1]
    reborn.start()
    world.run_for(5000)
    for watcher in world.watchers:
        assert {*watcher.group.peers, watcher.sentinel.id} == {
            w.sentinel.id for w in world.watchers
        }


class TestRepair:
    @pytest.mark.parametrize("seed", range(5))
    def test_old_master_is_a_replica_soon_after_its_restart(self, seed):
        world = World(seed)
        new, old = fail_over(world), world.servers[0]
        old.start()
        assert world.run_until(lambda: old.master is new) < 600

    def test_promoted_master_is_a_replica_soon_after_its_own_partition(self):
        world = World()
        old = fail_over(world)
        world.isolate(old)
        world.run_until(lambda: all(watcher.master is not old for watcher in world.watchers))
        world.run_for(1000)
        world.network.heal()
        assert world.run_until(lambda: old.master) < 2000

    def test_nothing_is_sent_back_without_a_majority(self):
        world = World()
        new, old = fail_over(world), world.servers[0]
        world.crash(*world.watchers[1:])
        old.start()
        world.run_for(30_000)
        assert old.master is None
        world.watchers[1].start()
        world.run_until(lambda: old.master is new, within=2000)

    def test_sentinel_that_missed_a_failover_leaves_the_new_master_alone(self):
        world = World()
        old, behind = world.servers[0], world.watchers[0]
        world.crash(behind)
        new = fail_over(world)
        world.crash(*world.watchers[1:])
        old.start()
        behind.start()
        world.run_for(30_000)
        assert behind.master is old
        assert new.master is None

    def test_votes_since_the_configuration_hold_the_repair_back(self):
        """The leader has promoted and crashed, so nobody has heard of its configuration."""
        world = World()
        old, behind = world.servers[0], world.watchers[0]
        world.crash(behind, old)
        world.run_until(lambda: any(s.master is None for s in world.servers[1:]), step=1)
        new = next(server for server in world.servers[1:] if server.master is None)
        world.crash(*world.leaders.values())
        old.start()
        behind.start()
        assert world.run_until(lambda: new.master is old) > 8000

    @pytest.mark.parametrize("seed", range(5))
    def test_forced_failover_is_not_undone_and_ends_with_one_master(self, seed):
        world = World(seed)
        leader = world.watchers[0]
        leader.group.failover = Failover(leader.group, is_forced=True)
        world.run_until(lambda: world.agreed_master() not in (None, world.servers[0]), within=2000)

    def test_replica_that_was_away_is_sent_to_the_new_master(self):
        world = World()
        world.crash(world.servers[2])
        new = fail_over(world)
        world.servers[2].start()
        world.run_until(lambda: world.servers[2].master is new, within=9000)
        assert count(world, "+fix-slave-config")
