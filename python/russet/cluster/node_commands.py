"""Commands that change who is in the cluster, and in what role."""

import ipaddress

from russet._core import parse_int
from russet.cluster.family import CHANGES, VARIES, subcommand, to_node
from russet.cluster.member import member_of
from russet.cluster.protocol.nodes_file import BUS_PORT_OFFSET
from russet.cluster.protocol.packets import Place
from russet.declare.arguments import one_of, to_int
from russet.declare.replies import OK, CommandError, Reply, text, unknown_subcommand
from russet.kernel.engine import Connection

_to_urgency, _to_depth = one_of("force", "takeover"), one_of("hard", "soft")


def _surplus(name: bytes) -> str:
    return str(unknown_subcommand("cluster", name))


@subcommand(CHANGES, surplus=_surplus(b"MEET"))
def cluster_meet(call: Connection, ip: bytes, port: bytes, bus_port: bytes | None = None) -> Reply:
    """Bring another node into this node's cluster."""
    member = member_of(call)
    if (number := parse_int(port)) is None:
        raise CommandError(f"ERR Invalid base port specified: {text(port)}")
    if (bus := number + BUS_PORT_OFFSET if bus_port is None else parse_int(bus_port)) is None:
        raise CommandError(f"ERR Invalid bus port specified: {text(bus_port or b'')}")
    try:
        address = str(ipaddress.ip_address(text(ip)))
    except ValueError:
        address = ""
    if not address or "%" in address or not (0 < number < 65536 and 0 < bus < 65536):
        raise CommandError(f"ERR Invalid node address specified: {text(ip)}:{text(port)}")
    with member.acting() as machine:
        machine.membership.meet(Place(address, number, 0, bus), invite=True)
    return OK


@subcommand(CHANGES)
def cluster_forget(call: Connection, node_id: bytes) -> Reply:
    """Remove a node from the cluster."""
    member = member_of(call)
    if text(node_id) in member.context.banned.keys() - member.topology.nodes.keys():
        return OK  # Gossip brought the same order first.
    node = to_node(member, node_id)
    if node is member.topology.myself:
        raise CommandError("ERR I tried hard but I can't forget myself...")
    if node is member.topology.myself.master:
        raise CommandError("ERR Can't forget my master!")
    with member.changing() as machine:
        machine.membership.forget(node, ban=member.context.config.ban_length)
    return OK


@subcommand(CHANGES)
def cluster_replicate(call: Connection, node_id: bytes) -> Reply:
    """Become a replica of a master."""
    member = member_of(call)
    master, myself = to_node(member, node_id), member.topology.myself
    if master is myself:
        raise CommandError("ERR Can't replicate myself")
    if master.is_replica or master.handshake_since:
        raise CommandError("ERR I can only replicate a master, not a replica.")
    if not myself.is_replica and (myself.slots or member.strays.count_lasting_keys()):
        raise CommandError("ERR To set a master the node must be empty and without assigned slots.")
    with member.changing() as machine:
        machine.ownership.follow(master)
    return OK


@subcommand(CHANGES, syntax="[FORCE | TAKEOVER]", surplus=_surplus(b"FAILOVER"))
def cluster_failover(call: Connection, option: bytes | None = None) -> Reply:
    """Replace this replica's master.

    FORCE does not wait for the master, and TAKEOVER does not ask the other masters either.
    """
    member = member_of(call)
    urgency, myself = None if option is None else _to_urgency(option), member.topology.myself
    if not myself.is_replica:
        raise CommandError("ERR You should send CLUSTER FAILOVER to a replica")
    if (master := myself.master) is None:
        raise CommandError("ERR I'm a replica but my master is unknown to me")
    if not urgency and (master.failed_since or not master.link):
        raise CommandError("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
    with member.changing() as machine:
        if urgency == "takeover":
            machine.candidacy.take_over(master)
        else:
            machine.candidacy.request(master, force=urgency == "force")
    return OK


@subcommand("admin noscript stale", syntax="[HARD | SOFT]", surplus=_surplus(b"RESET"))
def cluster_reset(call: Connection, option: bytes = b"soft") -> Reply:
    """Forget every other node and all slots. HARD also takes a new ID."""
    member = member_of(call)
    is_hard, was_replica = _to_depth(option) == "hard", member.topology.myself.is_replica
    if not was_replica and member.strays.count_lasting_keys():
        raise CommandError("ERR CLUSTER RESET can't be called with master nodes containing keys")
    with member.changing() as machine:
        machine.reset(hard=is_hard)
    if was_replica or len(call.db):
        call.engine.keyspace.flush(None, True)
        call.record_as(b"FLUSHALL")
        member.strays.forget()
    return OK


@subcommand(CHANGES)
def cluster_set_config_epoch(call: Connection, epoch: bytes) -> Reply:
    """Give a new node its first epoch."""
    member = member_of(call)
    topology = member.topology
    if (number := to_int(epoch)) < 0:
        raise CommandError(f"ERR Invalid config epoch specified: {number}")
    if topology.peers:
        raise CommandError(
            "ERR The user can assign a config epoch only when the node does not know any other "
            "node."
        )
    if topology.myself.config_epoch:
        raise CommandError("ERR Node config epoch is already non-zero")
    with member.changing():
        topology.myself.config_epoch = number
        topology.current_epoch = max(topology.current_epoch, number)
    return OK


@subcommand(CHANGES, tips=VARIES)
def cluster_bumpepoch(call: Connection) -> Reply:
    """Take an epoch above all others, with no vote."""
    member = member_of(call)
    with member.changing():
        outcome = "BUMPED" if member.topology.outrank_everyone() else "STILL"
    return Reply.status(f"{outcome} {member.topology.myself.config_epoch}")


@subcommand(CHANGES)
def cluster_saveconfig(call: Connection) -> Reply:
    """Write the node's view of the cluster to its file."""
    with member_of(call).changing():
        return OK
