from dataclasses import replace

from russet.cluster.protocol.actions import Deliver
from russet.cluster.protocol.packets import Place
from russet.cluster.protocol.slots import COUNT, each
from tests.cluster.simulated import BUS_PORT, PORT, SimulatedCluster


def test_one_introduction_makes_a_node_known_to_all():
    net = SimulatedCluster()
    newcomer = net.add("d", hostname="d.example", name="dora")
    net.run_until(net.is_settled)
    net.run_for(2000)
    assert {node.view_of(newcomer).hostname for node in net.running} == {"d.example"}
    assert newcomer.myself.place.ip == "d"


def test_handshake_that_nobody_answers_is_given_up():
    net = SimulatedCluster(replicas=0)
    net["a"].step(net["a"].machine.membership.meet, Place("void", PORT, 0, BUS_PORT), invite=True)
    assert len(net["a"].topology.nodes) == 4
    net.run_for(2200)
    assert [len(node.topology.nodes) for node in net.running] == [3, 3, 3]


def test_meeting_a_member_or_oneself_adds_nobody():
    net = SimulatedCluster(replicas=0)
    for name in "ab":
        net["a"].step(net["a"].machine.membership.meet, Place(name, PORT, 0, BUS_PORT), invite=True)
    net.run_for(500)
    assert [len(node.topology.nodes) for node in net.running] == [3, 3, 3]
    assert net.is_settled()


def test_node_forgotten_by_one_is_forgotten_by_all():
    net = SimulatedCluster()
    net.crash("c1")
    net["a"].step(net["a"].machine.membership.forget, net["a"].view_of(net["c1"]), ban=60_000)
    net.run_for(70_000)
    assert not any(node.view_of(net["c1"]) for node in net.running)


def test_node_that_restarts_at_another_address_is_found_there():
    net = SimulatedCluster()
    net.crash("a")
    moved = net.nodes["z"] = net.nodes.pop("a")
    moved.name = "z"
    moved.start()
    net.run_until(lambda: net.writers(0) and net.is_settled())
    net.run_for(2000)
    assert {node.view_of(moved).place.ip for node in net.running} == {"z"}


def test_stranger_at_a_members_address_is_not_taken_for_it():
    net = SimulatedCluster()
    former = net["c1"].myself.id
    net["c1"].step(net["c1"].machine.reset, hard=True)
    net.run_for(5000)
    assert net["a"].topology.nodes[former].place.ip == ""
    assert net["a"].view_of(net["c1"]) is None
    assert net["c1"].topology.peers == []
    assert net["c1"].following is None


def test_change_of_settings_is_announced():
    net = SimulatedCluster()
    node = net["a"]
    node.step(node.machine.configure, replace(node.config, place=Place("", 7000, 7001, BUS_PORT)))
    net.run_for(100)
    assert net["c1"].view_of(node).place == Place("a", 7000, 7001, BUS_PORT)


def test_messages_reach_every_node_or_only_the_shard():
    net = SimulatedCluster()
    net["a1"].step(net["a1"].machine.publish, b"all", b"1", is_sharded=False)
    net["a1"].step(net["a1"].machine.publish, b"shard", b"2", is_sharded=True)
    net.run_for(100)
    everywhere, sharded = Deliver(b"all", b"1", False), Deliver(b"shard", b"2", True)
    assert net["a"].delivered == [everywhere, sharded]
    assert net["b"].delivered == net["c1"].delivered == [everywhere]
    assert net["a1"].delivered == []


def test_moved_slot_is_soon_known_to_all():
    net = SimulatedCluster()
    net.move_slot(0, net["a"], net["b"])
    net.run_until(net.is_settled, within=50)
    assert net.writers(0) == ["b"]


def test_master_that_is_overruled_on_a_slot_drops_its_keys():
    net = SimulatedCluster()
    thief = net["b"]
    thief.topology.importing[5] = thief.view_of(net["a"])
    thief.step(thief.machine.ownership.give, 5, thief.myself)
    net.run_until(net.is_settled)
    assert list(each(net["a"].dropped_slots)) == [5]


def test_master_that_gives_away_its_last_slot_becomes_a_replica():
    net = SimulatedCluster()
    newcomer = net.add("d")
    net.run_until(net.is_settled)
    net.move_slot(0, net["a"], newcomer)
    net.run_until(net.is_settled)
    net.move_slot(0, newcomer, net["c"])
    net.run_until(net.is_settled)
    assert newcomer.following is net["c"]


def test_migration_follows_its_target_through_a_failover():
    net = SimulatedCluster()
    net["a"].topology.migrating[0] = net["a"].view_of(net["c"])
    net.crash("c")
    net.run_until(lambda: net.writers(COUNT - 1) and net.is_settled())
    assert net["a"].topology.migrating == {0: net["a"].view_of(net["c1"])}


def test_stale_master_learns_of_its_successor_from_third_parties():
    net = SimulatedCluster()
    net.crash("a")
    net.run_until(lambda: net.writers(0) and net.is_settled())
    net.crash("a1")
    net["a"].start()
    net.run_until(lambda: net["a"].following is net["a1"], within=1000)
