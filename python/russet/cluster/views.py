"""Commands that describe the cluster as this node sees it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from russet.cluster import settings
from russet.cluster.endpoints import endpoint_for, port_for
from russet.cluster.family import LOOKS, VARIES, subcommand, to_node
from russet.cluster.member import Member, member_of
from russet.cluster.protocol.node import BusLink, Node
from russet.cluster.protocol.nodes_file import client_ports, describe
from russet.cluster.protocol.packets import Kind
from russet.cluster.protocol.slots import ranges
from russet.declare.contributions import ONLY_METRICS, Fields, reports
from russet.declare.replies import CommandError, Reply, Value
from russet.kernel.engine import Connection, Engine


@subcommand(LOOKS)
def cluster_myid(call: Connection) -> str:
    """Give this node's ID."""
    return member_of(call).topology.myself.id


@subcommand(LOOKS, tips=VARIES)
def cluster_myshardid(call: Connection) -> str:
    """Give the ID that this node shares with its master or its replicas."""
    return member_of(call).topology.myself.shard


@subcommand(LOOKS, tips=VARIES)
def cluster_info(call: Connection) -> Reply:
    """Report the cluster's health and this node's traffic on the bus."""
    fields = _report(member_of(call))
    return Reply.verbatim("".join(f"{name}:{value}\r\n" for name, value in fields.items()))


@reports(ONLY_METRICS, when="cluster-enabled")
def _report_if_a_member(engine: Engine) -> Fields:
    member = engine.existing(Member)
    return _report(member) if member else {}


def _report(member: Member) -> Fields:
    topology = member.topology
    assigned = topology.assigned.bit_count()
    suspected = sum(node.slots.bit_count() for node in topology.voters if node.is_suspected)
    failed = sum(node.slots.bit_count() for node in topology.voters if node.failed_since)
    task = member.machine.slot_migrations.task
    is_active = task is not None and (task.operation == "import" or task.is_running)
    return {
        "cluster_state": "ok" if member.context.is_healthy else "fail",
        "cluster_slots_assigned": assigned,
        "cluster_slots_ok": assigned - suspected - failed,
        "cluster_slots_pfail": suspected,
        "cluster_slots_fail": failed,
        "cluster_known_nodes": len(topology.nodes),
        "cluster_size": len(topology.voters),
        "cluster_current_epoch": topology.current_epoch,
        "cluster_my_epoch": topology.myself.head.config_epoch,
        **dict(_traffic(member.context.sent, "sent")),
        **dict(_traffic(member.machine.received, "received")),
        "total_cluster_links_buffer_limit_exceeded": member.overflowed_links,
        "cluster_slot_migration_active_tasks": int(is_active),
        **member.strays.report(),
    }


def _traffic(counts: Counter[Kind], way: str) -> Iterator[tuple[str, int]]:
    for kind in sorted(counts):
        yield f"cluster_stats_messages_{kind.name.lower().replace('_', '-')}_{way}", counts[kind]
    yield f"cluster_stats_messages_{way}", counts.total()


@subcommand(LOOKS, tips=VARIES)
def cluster_nodes(call: Connection) -> Reply:
    """Describe every node, one a line."""
    nodes = member_of(call).topology.nodes.values()
    return Reply.verbatim("".join(f"{_line(call, node)}\n" for node in nodes))


@subcommand(f"admin {LOOKS}", tips=VARIES, name="slaves")
@subcommand(f"admin {LOOKS}", tips=VARIES)
def cluster_replicas(call: Connection, node_id: bytes) -> list[str]:
    """Describe the replicas of a master."""
    master = to_node(member_of(call), node_id)
    if master.is_replica:
        raise CommandError("ERR The specified node is not a master")
    return [_line(call, replica) for replica in master.replicas]


def _line(call: Connection, node: Node) -> str:
    return describe(member_of(call).context, node, port_for(call, node))


@subcommand(f"admin {LOOKS}", tips=VARIES)
def cluster_count_failure_reports(call: Connection, node_id: bytes) -> int:
    """Count the other masters that have lately reported a node as unreachable."""
    member = member_of(call)
    return member.machine.liveness.count_accusers(to_node(member, node_id))


@subcommand(LOOKS, tips=VARIES)
def cluster_slots(call: Connection) -> Value:
    """List each range of slots with its master and its working replicas."""
    member, rows = member_of(call), dict[int, Value]()
    for master in member.topology.voters:
        working = [each for each in master.replicas if _health(member, each) == "online"]
        servers = [_contact(call, node) for node in (master, *working)]
        rows |= {first: [first, last, *servers] for first, last in ranges(master.slots)}
    return [rows[first] for first in sorted(rows)]


def _contact(call: Connection, node: Node) -> Value:
    preferred = call.engine.settings[settings.ENDPOINT_TYPE]
    names = {"ip": node.place.ip, **({"hostname": node.hostname} if node.hostname else {})}
    names.pop(preferred, None)
    endpoint = None if preferred == "unknown-endpoint" else endpoint_for(call, node)
    return [endpoint, port_for(call, node), node.id, names]


@subcommand(LOOKS, tips=VARIES)
def cluster_shards(call: Connection) -> Value:
    """List each shard with its slots and its nodes."""
    member, shards = member_of(call), defaultdict[str, list[Node]](list)
    for node in member.topology.nodes.values():
        if not node.handshake_since:
            shards[node.head.shard].append(node)
    return [
        {
            "slots": [end for node in nodes for run in ranges(node.slots) for end in run],
            "nodes": [_details(call, member, node) for node in nodes],
        }
        for nodes in shards.values()
    ]


def _details(call: Connection, member: Member, node: Node) -> Value:
    plain, secure = client_ports(node.place, call.engine.settings[settings.TLS])
    return {
        "id": node.id,
        **({"port": plain} if plain else {}),
        **({"tls-port": secure} if secure else {}),
        "ip": node.place.ip,
        "endpoint": endpoint_for(call, node),
        **({"hostname": node.hostname} if node.hostname else {}),
        "role": "replica" if node.is_replica else "master",
        "replication-offset": _offset(member, node),
        "health": _health(member, node),
    }


def _offset(member: Member, node: Node) -> int:
    return member.data.offset() if node is member.topology.myself else node.offset


def _health(member: Member, node: Node) -> str:
    if node.failed_since:
        return "fail"
    return "loading" if node.is_replica and not _offset(member, node) else "online"


@subcommand(LOOKS, tips=VARIES)
def cluster_links(call: Connection) -> Value:
    """List this node's connections on the bus."""
    member = member_of(call)
    return [
        {
            "direction": "from" if link.is_inbound else "to",
            "node": node.id,
            "create-time": member.context.unix_time(link.created),
            "events": "rw" if (unsent := member.transport.unsent(link)) else "r",
            "send-buffer-allocated": unsent,
            "send-buffer-used": unsent,
        }
        for node, link in _links(member)
    ]


def _links(member: Member | None) -> list[tuple[Node, BusLink]]:
    peers = member.topology.peers if member else []
    return [(node, link) for node in peers for link in (node.link, node.inbound_link) if link]


@reports("clients", when="cluster-enabled")
def _connections(engine: Engine) -> Fields:
    return {"cluster_connections": len(_links(engine.existing(Member)))}


@reports("memory", when="cluster-enabled")
def _buffers(engine: Engine) -> Fields:
    member = engine.existing(Member)
    unsent = sum(member.transport.unsent(link) for _, link in _links(member)) if member else 0
    prefix = "mem_cluster_slot_migration"
    return {
        "mem_cluster_links": unsent,
        f"{prefix}_output_buffer": member.exporter.unsent if member else 0,
        f"{prefix}_input_buffer": member.importer.buffered if member else 0,
        f"{prefix}_input_buffer_peak": member.importer.peak_buffer if member else 0,
    }
