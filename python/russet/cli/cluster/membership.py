"""`create`, `add-node` and `remove-node`."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from russet.cli.cluster.console import ClusterError, Consent, say
from russet.cli.cluster.migration import carry_out, prepare
from russet.cli.cluster.node import Network, Node, NodeError
from russet.cli.cluster.planning import plan_drain, plan_shards
from russet.cli.cluster.slots import describe_slots
from russet.cli.cluster.survey import Survey
from russet.cli.cluster.view import Address, Member, View

_INTRODUCTIONS = 8  # One for each newcomer would do, but gossip is slow.


def create(
    network: Network, consent: Consent, addresses: Sequence[Address], replicas: int
) -> Survey:
    shards = plan_shards(addresses, replicas)
    views = {address: network.node(address).view() for address in addresses}
    ids = {view.me.id for view in views.values()}
    if len(ids) < len(addresses):
        raise ClusterError("a node is listed twice")
    plan = []
    for shard in shards:
        _require_unused(network.node(shard.master), views[shard.master], ids, slots=shard.slots)
        plan.append(f"make {shard.master} the master of {describe_slots(shard.slots)}")
        for replica in shard.replicas:
            master_id = views[shard.master].me.id
            _require_unused(network.node(replica), views[replica], ids, master_id=master_id)
            plan.append(f"make {replica} a replica of {shard.master}")
    if replicas and len(shards) < 3:
        say("Note: with fewer than three masters, no replica is promoted without a command.")
    consent.obtain(plan)

    say("Assigning slots")
    for shard in shards:
        if missing := sorted(set(shard.slots) - views[shard.master].me.slots):
            network.node(shard.master)("CLUSTER", "ADDSLOTS", *missing)
    for epoch, (address, view) in enumerate(views.items(), start=1):
        if len(view.members) == 1 and not view.me.epoch:
            # Distinct epochs only save time, so it is no matter if a handshake forbids this.
            with contextlib.suppress(NodeError):
                network.node(address)("CLUSTER", "SET-CONFIG-EPOCH", epoch)
    survey = _introduce(network, addresses[:1], addresses[1:])
    for shard in shards:
        for replica in shard.replicas:
            _follow(network.node(replica), survey.members[views[shard.master].me.id])
    await_service(survey)
    return survey


def add_node(
    survey: Survey, consent: Consent, address: Address, master_name: str | None, as_replica: bool
) -> None:
    node = survey.network.node(address)
    view = node.view()
    survey.require_owners()
    owners = [master for master in survey.masters if master.slots and master.id != view.me.id]
    if not owners:
        raise ClusterError(
            f"{survey.entry} is not in a cluster: the new node's address comes first"
        )
    master = None
    if master_name:
        master = survey.find_master(master_name)
    elif as_replica:
        master = survey.members.get(view.me.master_id or "") or _neediest(survey, owners, address)
    master_id = master.id if master else None
    _require_unused(node, view, {*survey.members, view.me.id}, master_id=master_id)
    role = f"a replica of {master}" if master else "a master without slots"
    consent.obtain([f"add {address} as {role}"])

    fellows = [survey.members[id].address for id in survey.views if id != view.me.id]
    survey = _introduce(survey.network, fellows, [address])
    if master:
        _follow(node, master)
    await_service(survey)
    survey.show()
    if not master:
        say(f"`russet cluster rebalance {survey.entry}` gives it a share of the slots.")


def remove_node(survey: Survey, consent: Consent, name: str) -> None:
    leaver = survey.find(name)
    stayers = [survey.members[id] for id in survey.views if id != leaver.id]
    if not stayers:
        raise ClusterError(f"{leaver} is the only node")
    if leaver.id == survey.network.node(survey.entry).view().me.id:
        survey.entry = stayers[0].address
    if not (leaver.slots or leaver.importing or leaver.migrating):
        survey.ignored.add(leaver.id)  # It may have been reset by an earlier run.
    prepare(survey, consent)
    leaver = survey.members[leaver.id]
    heirs = [master for master in survey.masters if master.id != leaver.id]
    moves = plan_drain(leaver, heirs)
    plan = [str(move) for move in moves]
    orphans = survey.replicas_of(leaver)
    plan += [f"give {replica} another master" for replica in orphans]
    consent.obtain([*plan, f"reset {leaver}, and have all others forget it"])

    carry_out(survey, moves)
    survey.ignored.add(leaver.id)
    for replica in survey.replicas_of(leaver):
        if replica.id in survey.views:
            heirs = [master for master in survey.masters if master.slots]
            _follow(survey.node(replica), _neediest(survey, heirs, replica.address))
            survey.refresh()
    _expel(survey, leaver)
    survey.wait_for_agreement()
    if orphans:
        await_service(survey)
    survey.show()


def await_service(survey: Survey) -> None:
    say("Waiting for all nodes to serve")
    survey.wait_for_agreement()
    survey.network.wait_until("the cluster to serve", survey.outages)


def _require_unused(
    node: Node,
    view: View,
    fellows: Collection[str],
    *,
    slots: Collection[int] = (),
    master_id: str | None = None,
) -> None:
    """Refuse a node unless it is empty, or on its way to the role that is planned for it."""
    me, way_out = view.me, "use another node, or empty it with FLUSHALL and CLUSTER RESET"
    if not all(id in fellows for id in view.members):
        raise ClusterError(f"{node.address} is in another cluster: {way_out}")
    if not all(slot in slots for slot in me.slots) or me.master_id not in (None, master_id):
        raise ClusterError(f"{node.address} already has other slots or another role: {way_out}")
    if not me.slots and not me.master_id and node.key_counts():
        raise ClusterError(f"{node.address} holds keys: {way_out}")


def _introduce(
    network: Network, fellows: Sequence[Address], newcomers: Sequence[Address]
) -> Survey:
    say("Introducing the nodes")
    ids = {node: node.view().me.id for node in map(network.node, newcomers)}
    host = network.node(fellows[0])
    for number, node in enumerate(ids):
        for other in [*fellows, *newcomers[:number]][:_INTRODUCTIONS]:
            node.meet(network.node(other))

    def strangers() -> Iterator[str]:
        known = host.view().members
        for node, id in ids.items():
            if id not in known:
                yield f"{node.address} has not reached the cluster bus port of {host.address}"

    network.wait_until("the nodes to meet", strangers)
    survey = Survey(network, host.address)
    survey.wait_for_agreement()
    return survey


def _follow(node: Node, master: Member) -> None:
    if node.view().me.master_id != master.id:
        say(f"Making {node.address} a replica of {master}")
        node("CLUSTER", "REPLICATE", master.id)


def _neediest(survey: Survey, masters: Sequence[Member], replica: Address) -> Member:
    """The master with the fewest replicas, on another host if there is a choice."""
    return min(masters, key=lambda m: (len(survey.replicas_of(m)), m.address.host == replica.host))


def _expel(survey: Survey, leaver: Member) -> None:
    """The leaver keeps its ID, and the entry node its memory, to the last: a rerun needs both."""
    say(f"Removing {leaver}")
    is_up = leaver.id in survey.views
    if is_up:
        survey.node(leaver)("CLUSTER", "RESET", "SOFT")
    stayers = [survey.members[id] for id in survey.views if id != leaver.id]
    entry_id = survey.network.node(survey.entry).view().me.id
    for member in sorted(stayers, key=lambda member: member.id == entry_id):
        try:
            survey.node(member)("CLUSTER", "FORGET", leaver.id)
        except NodeError:
            if leaver.id in survey.node(member).view().members:  # Gossip may have been quicker.
                raise
    if is_up:  # A new ID lets it join again at once; the old one is banned for a minute.
        survey.node(leaver)("CLUSTER", "RESET", "HARD")
    for id in survey.silent.keys() - {leaver.id}:
        say(f"Note: {survey.members[id]} is down; later, send it CLUSTER FORGET {leaver.id}")
