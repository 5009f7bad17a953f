import pytest

from russet.cluster.protocol.slots import COUNT
from tests.cluster.simulated import SimulatedCluster

LAST = COUNT - 1


def ask_for_failover(node, force=False):
    node.step(node.machine.candidacy.request, node.myself.master, force=force)


@pytest.mark.parametrize("seed", range(10))
def test_replica_takes_writes_soon_after_the_time_out(seed):
    net = SimulatedCluster(seed=seed)
    net.crash("a")
    assert 2000 < net.run_until(lambda: net.writers(0) == ["a1"]) < 2700


def test_old_master_returns_as_a_replica_without_taking_a_write():
    net = SimulatedCluster()
    net.crash("a")
    net.run_until(lambda: net.writers(0) == ["a1"])
    net["a"].start()
    net.run_until(lambda: net.is_settled() or "a" in net.writers(0), step=1)
    assert net.writers(0) == ["a1"]
    assert net["a"].following is net["a1"]


@pytest.mark.parametrize(("lagging", "fresh"), [("a1", "a2"), ("a2", "a1")])
@pytest.mark.parametrize("seed", range(3))
def test_replica_with_most_data_is_promoted(lagging, fresh, seed):
    net = SimulatedCluster(replicas=2, seed=seed)
    net[lagging].lags = True
    net["a"].written += 1
    net.run_for(100)
    net.crash("a")
    net.run_until(lambda: net.writers(0) and net.is_settled())
    assert net.writers(0) == [fresh]
    assert net[lagging].following is net[fresh]


@pytest.mark.parametrize("seed", range(5))
def test_two_shards_that_fail_together_do_not_split_the_vote(seed):
    net = SimulatedCluster(masters=5, seed=seed)
    net.crash("a", "e")
    assert net.run_until(lambda: net.writers(0) + net.writers(LAST) == ["a1", "e1"]) < 3500


def test_minority_stops_taking_writes_and_the_majority_goes_on():
    net = SimulatedCluster()
    net.isolate("a", "b1")
    net.run_for(3200)
    assert not net["a"].is_healthy
    net.run_until(lambda: net.writers(0) == ["a1"])
    assert net["b1"].myself.is_replica
    net.network.heal()
    net.run_until(lambda: net.is_settled() or "a" in net.writers(0))
    assert net.writers(0) == ["a1"]


def test_nothing_fails_over_without_a_majority_of_masters():
    net = SimulatedCluster()
    net.crash("a", "b")
    net.run_for(20_000)
    assert net.writers(0) == net.writers(LAST) == []
    assert net["a1"].myself.is_replica


def test_master_that_restarts_alone_takes_no_write():
    net = SimulatedCluster(node_timeout=15_000)
    net.crash(*net.nodes)
    net["a"].start()
    for _ in range(200):
        net.run_for(100)
        assert net.writers(0) == []


def test_pause_shorter_than_the_time_out_causes_no_failover():
    net = SimulatedCluster()
    net.network.freeze("a", 1800)
    net.run_for(10_000)
    assert net.writers(0) == ["a"]


@pytest.mark.parametrize("config", [{"never_fails_over": True}, {"oldest_promotable_data": 3000}])
def test_unwilling_or_stale_replica_waits_for_an_operator(config):
    net = SimulatedCluster(**config)
    net.network.cut("a", "a1")
    net.run_for(6000)
    net.crash("a")
    net.run_for(15_000)
    assert net.writers(0) == []
    ask_for_failover(net["a1"], force=True)
    net.run_until(lambda: net.writers(0) == ["a1"], within=100)


def test_manual_failover_waits_for_the_last_write():
    net = SimulatedCluster()
    net["a1"].lags = True
    net["a"].written += 1
    ask_for_failover(net["a1"])
    net.run_for(3000)
    assert net.writers(0) == []
    net["a1"].lags = False
    net.run_until(lambda: net.writers(0) and net.is_settled(), within=3000)
    assert net.writers(0) == ["a1"]
    assert net["a1"].written == 1
    assert not net["a"].is_paused


def test_manual_failover_that_cannot_finish_lets_the_master_go_on():
    net = SimulatedCluster()
    net["a1"].lags = True
    net["a"].written += 1
    ask_for_failover(net["a1"])
    net.run_for(6200)
    net["a1"].lags = False
    net.run_for(1000)
    assert net.writers(0) == ["a"]


def test_takeover_needs_no_majority():
    net = SimulatedCluster()
    net.crash("a", "b")
    for name in ("a1", "b1"):
        net[name].step(net[name].machine.candidacy.take_over, net[name].myself.master)
    net.run_until(net.is_settled)
    assert net.writers(0) == ["a1"]


def test_spare_replica_moves_to_a_master_that_has_lost_its_own():
    net = SimulatedCluster(replicas=2)
    net.crash("a1", "a2")
    net.run_for(20_000)
    masters = [node.following.name for node in net.running if node.following]
    assert masters.count("a") == 1
    assert set(masters) == {"a", "b", "c"}


@pytest.mark.parametrize("config", [{"migration_barrier": 2}, {"allows_replica_migration": False}])
def test_settings_can_keep_replicas_where_they_are(config):
    net = SimulatedCluster(replicas=2, **config)
    net.crash("a1", "a2")
    net.run_for(20_000)
    assert not any(node.following is net["a"] for node in net.running)
