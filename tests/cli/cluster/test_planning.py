from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from russet.cli.cluster.planning import plan_balance, plan_drain, plan_growth, plan_shards
from russet.cli.cluster.slots import describe_slots, parse_slots
from russet.cli.cluster.view import Address, Member, View


def masters_with(counts):
    slots = iter(range(16384))
    return [
        Member(
            str(n), Address("h", n), 0, frozenset(), None, 0, {next(slots) for _ in range(count)}
        )
        for n, count in enumerate(counts)
    ]


def apply(moves, masters):
    for move in moves:
        assert move.source.slots >= set(move.slots)
        move.source.slots -= set(move.slots)
        move.target.slots |= set(move.slots)
    assert not {move.source.id for move in moves} & {move.target.id for move in moves}
    return [len(master.slots) for master in masters]


@pytest.mark.parametrize(
    ("hosts", "each", "replicas"), [(3, 2, 1), (2, 3, 1), (3, 3, 2), (5, 4, 3)]
)
def test_no_two_nodes_of_a_shard_share_a_host(hosts, each, replicas):
    addresses = [Address(f"host{h}", port) for h in range(hosts) for port in range(each)]
    shards = plan_shards(addresses, replicas)
    assert [slot for shard in shards for slot in shard.slots] == list(range(16384))
    assert sorted(a for shard in shards for a in [shard.master, *shard.replicas]) == addresses
    for shard in shards:
        assert len({a.host for a in [shard.master, *shard.replicas]}) == replicas + 1


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 3)), max_size=6))
def test_balance_follows_the_weights_and_then_stays(others):
    counts, shares = zip((7, 1), *others, strict=True)
    masters = masters_with(counts)
    weights = {str(n): Fraction(share) for n, share in enumerate(shares)}
    for count, share in zip(apply(plan_balance(masters, weights), masters), shares, strict=True):
        assert abs(count - Fraction(sum(counts) * share, sum(shares))) < 1
    assert plan_balance(masters, weights) == []


def test_growth_takes_from_the_largest_and_a_drain_fills_the_smallest():
    masters = masters_with([0, 10, 30, 20])
    assert apply(plan_growth(masters[0], masters[1:], 14), masters) == [14, 10, 18, 18]
    assert apply(plan_drain(masters[0], masters[1:]), masters) == [0, 20, 20, 20]


def test_slots_are_read_and_described():
    assert describe_slots(parse_slots("7, 0-2,16383 ,3")) == "6 slots (0-3,7,16383)"
    for text in "", "5-4", "16384", "-1", "a":
        with pytest.raises(ValueError, match="not a slot"):
            parse_slots(text)


def test_view_reads_host_names_ipv6_open_slots_and_handshakes():
    view = View.parse(
        "aa ::1:7001@17001,name.example myself,master - 0 0 3 connected 0-2 9 [9->-bb] [5-<-bb]\n"
        "bb :0@0 slave,fail,noaddr aa 0 0 3 disconnected\n"
        "cc 127.0.0.1:7003@17003 handshake - 0 0 0 connected\n"
    )
    assert [str(member) for member in view.members.values()] == ["[::1]:7001", "bb"]
    assert Address.parse(str(view.me)) == view.me.address
    assert (view.me.slots, view.me.migrating, view.me.importing) == (
        {0, 1, 2, 9},
        {9: "bb"},
        {5: "bb"},
    )
