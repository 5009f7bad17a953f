import pytest

from russet.cluster.protocol import nodes_file
from russet.cluster.protocol.packets import Place
from russet.cluster.protocol.slots import ranges
from tests.cluster.simulated import SimulatedCluster

A, B, C = "a" * 40, "b" * 40, "c" * 40
ME = f"{A} 10.0.0.1:7000@17000 myself,master - 0 0 3 connected"


def test_file_keeps_all_that_a_restart_needs():
    net = SimulatedCluster(hostname="h.example", name="n")
    node = net["a"]
    node.topology.migrating[1] = node.topology.importing[9000] = node.view_of(net["b"])
    node.topology.last_vote_epoch = 2
    text = nodes_file.render(node.machine.context, False)
    node.machine.context.topology = nodes_file.parse(text, False, 1)

    def lasting(text):
        return [words[:4] + words[6:7] + words[8:] for words in map(str.split, text.splitlines())]

    reloaded = nodes_file.render(node.machine.context, False)
    assert sorted(lasting(reloaded)) == sorted(lasting(text))
    assert reloaded.endswith("lastVoteEpoch 2\n")


def test_files_of_older_and_other_servers_load():
    topology = nodes_file.parse(
        f"{C} ::1:7002@17002,,tls-port=0,other=1 slave,nofailover {A} 0 9 3 connected\r\n"
        f"\r\n  {ME}  0-10 12 [12->-{B}]\r\n"
        f"{B} 10.0.0.2:7001 master,fail? - 1 2 8 disconnected 11\r\n",
        False,
        1,
    )
    assert list(ranges(topology.myself.slots)) == [(0, 10), (12, 12)]
    assert topology.migrating == {12: topology.nodes[B]}
    assert topology.nodes[B].place == Place("10.0.0.2", 7001, 0, 17001)
    assert topology.nodes[C].master is topology.myself
    assert topology.nodes[C].place.ip == "::1"
    assert topology.current_epoch == 8


@pytest.mark.parametrize(
    ("details", "uses_tls", "ports"),
    [
        ("", True, (1, 0)),
        (",,tls-port=2", False, (1, 2)),
        (",,tls-port=2", True, (2, 1)),
        (",,tcp-port=2", False, (2, 1)),
        (",,tcp-port=2", True, (1, 2)),
    ],
)
def test_ports_are_told_apart(details, uses_tls, ports):
    topology = nodes_file.parse(f"{A} :1@3{details} myself,master - 0 0 0 connected", uses_tls, 1)
    assert topology.myself.place == Place("", *ports, 3)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"{ME}\n{B} nowhere master - 0 0 0 connected", "line 2: 'nowhere' is not an address"),
        (f"{ME} 16384", "line 1: '16384' is not a number"),
        (f"{ME} 1\n{B} :1@2 master - 0 0 0 connected 0-5", "line 2: .* another owner"),
        (f"{ME}\n{ME.replace('myself,', '')}", "line 2: .* listed twice"),
        (ME.replace("myself,", ""), "myself"),
        (ME[:60], "line 1: .* eight fields"),
        (f"{ME}\nvars currentEpoch", "line 2: a variable has no value"),
    ],
)
def test_damaged_file_is_refused_with_its_line(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        nodes_file.parse(text, False, 1)
