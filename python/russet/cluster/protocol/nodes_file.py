"""The lines of nodes.conf, which CLUSTER NODES shows too. Redis and russet read each other's.

id ip:port@bus[,hostname[,name=value...]] flags master ping pong epoch link [slots...]
vars currentEpoch 7 lastVoteEpoch 5
"""

import re
from collections.abc import Iterator

from russet.cluster.protocol.context import Context
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.packets import HOST, NODE_ID, NODE_NAME, Place
from russet.cluster.protocol.slots import COUNT, ranges, span
from russet.cluster.protocol.topology import Topology

BUS_PORT_OFFSET = 10_000

_ADDRESS = re.compile(r"(?P<ip>[^@,]*):(?P<port>[0-9]+)(?:@(?P<bus>[0-9]+))?(?:,(?P<rest>.*))?")
_MIGRATION = re.compile(r"\[([0-9]+)(->-|-<-)(.*)\]")
_FLAGS = {"myself", "master", "slave", "fail?", "fail", "handshake", "noaddr", "nofailover"}


def client_ports(place: Place, bus_uses_tls: bool) -> tuple[int, int]:
    """The plain port and the TLS one."""
    return (place.other_port, place.port) if bus_uses_tls else (place.port, place.other_port)


def describe(context: Context, node: Node, port: int, details: str = "") -> str:
    topology = context.topology
    is_myself = node is topology.myself
    hostname = f",{node.hostname}" if node.hostname or details else ""
    is_connected = is_myself or (node.link and node.link.has_answered)
    fields = [
        node.id,
        f"{node.place.ip}:{port}@{node.place.bus_port}{hostname}{details}",
        ",".join(_flag_names(node, is_myself)),
        node.master.id if node.master else "-",
        f"{context.unix_time(node.ping_sent)} {context.unix_time(node.pong_received)}",
        str(node.head.config_epoch),
        "connected" if is_connected else "disconnected",
        *(str(first) if first == last else f"{first}-{last}" for first, last in ranges(node.slots)),
    ]
    if is_myself:
        marks = [(slot, "->-", other.id) for slot, other in topology.migrating.items()]
        marks += [(slot, "-<-", other.id) for slot, other in topology.importing.items()]
        fields += [f"[{slot}{arrow}{other}]" for slot, arrow, other in sorted(marks)]
    return " ".join(fields)


def _flag_names(node: Node, is_myself: bool) -> Iterator[str]:
    flags = {
        "myself": is_myself,
        "master": not (node.is_replica or node.handshake_since),
        "slave": node.is_replica,
        "fail?": node.is_suspected,
        "fail": node.failed_since,
        "handshake": node.handshake_since,
        "noaddr": not (node.place.bus_port or is_myself),
        "nofailover": node.never_fails_over,
    }
    return (name for name, is_set in flags.items() if is_set)


def render(context: Context, bus_uses_tls: bool) -> str:
    topology, lines = context.topology, []
    for node in topology.nodes.values():
        if not node.handshake_since:
            port, tls_port = client_ports(node.place, bus_uses_tls)
            name = f",nodename={node.name}" if node.name else ""
            details = f",tls-port={tls_port}{name},shard-id={node.shard}"
            lines.append(describe(context, node, port, details))
    epochs = f"currentEpoch {topology.current_epoch} lastVoteEpoch {topology.last_vote_epoch}"
    return "\n".join([*lines, f"vars {epochs}", ""])


def parse(text: str, bus_uses_tls: bool, now: int) -> Topology:
    """Raises a `ValueError` that names the line."""
    lines = {at: words for at, line in enumerate(text.splitlines(), 1) if (words := line.split())}
    nodes: dict[int, Node] = {}
    at = 0
    try:
        for at, words in lines.items():
            if words[0].lower() != "vars":
                nodes[at] = _read_node(words, bus_uses_tls, now)
        mine = [node for at, node in nodes.items() if "myself" in lines[at][2].lower().split(",")]
        if len(mine) != 1:
            raise ValueError("one node, and only one, must have the flag 'myself'")
        topology = Topology(mine[0])
        for at in nodes:
            _admit(topology, nodes[at])
        for at, words in lines.items():
            if at in nodes:
                _read_relations(topology, nodes[at], words)
            else:
                _read_epochs(topology, words)
    except ValueError as error:
        raise ValueError(f"line {at}: {error}") from None
    topology.current_epoch = max(topology.current_epoch, *(n.config_epoch for n in nodes.values()))
    return topology


def _read_node(words: list[str], bus_uses_tls: bool, now: int) -> Node:
    if len(words) < 8:
        raise ValueError("a node needs at least eight fields")
    address, flags = _ADDRESS.fullmatch(words[1]), set(words[2].lower().split(","))
    if not address:
        raise ValueError(f"{words[1][:100]!r} is not an address")
    if unknown := flags - _FLAGS - {"noflags"}:
        raise ValueError(f"unknown flag {min(unknown)[:100]!r}")
    hostname, *pairs = (address["rest"] or "").split(",")
    details = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
    # The address has whichever port the details leave out; with neither, that of the bus's kind.
    port, other_port = address["port"], details.get("tls-port", details.get("tcp-port", "0"))
    if ("tls-port" if bus_uses_tls else "tcp-port") in details:
        port, other_port = other_port, details.get("tcp-port" if bus_uses_tls else "tls-port", port)
    bus_port = address["bus"] or str(int(address["port"]) + BUS_PORT_OFFSET)
    ports = (_number(each, 65535) for each in (port, other_port, bus_port))
    return Node(
        _checked(words[0].lower(), NODE_ID, "a node's ID"),
        _checked(details.get("shard-id", words[0]).lower(), NODE_ID, "a shard's ID"),
        Place(_checked(address["ip"], HOST, "an IP address"), *ports),
        _checked(hostname, HOST, "a hostname"),
        name if NODE_NAME.fullmatch(name := details.get("nodename", "")) else "",
        is_replica="slave" in flags,
        config_epoch=0 if "slave" in flags else _number(words[6]),
        never_fails_over="nofailover" in flags,
        is_remembered="myself" not in flags,
        failed_since=now if "fail" in flags and "myself" not in flags else 0,
    )


def _admit(topology: Topology, node: Node) -> None:
    if node is not topology.myself:
        if node.id in topology.nodes:
            raise ValueError(f"the node {node.id} is listed twice")
        topology.add(node)


def _read_relations(topology: Topology, node: Node, words: list[str]) -> None:
    if node.is_replica:
        master = topology.nodes.get(words[3].lower())
        if master is node or (master is None and node is topology.myself):
            raise ValueError("the replica's master is not listed")
        topology.make_replica(node, master)
        return
    slots = 0
    for word in words[8:]:
        if migration := _MIGRATION.fullmatch(word):
            marks = topology.migrating if migration[2] == "->-" else topology.importing
            if other := topology.nodes.get(migration[3].lower()):
                marks[_number(migration[1], COUNT - 1)] = other
            continue
        first, last = (_number(end, COUNT - 1) for end in (word.split("-", 1) * 2)[:2])
        if first > last or span(first, last) & topology.assigned:
            raise ValueError(f"the slots {word} are backwards, or have another owner")
        slots |= span(first, last)
    topology.assign(slots, node)


def _read_epochs(topology: Topology, words: list[str]) -> None:
    if len(words) % 2 == 0:
        raise ValueError("a variable has no value")
    values = dict(zip(map(str.lower, words[1::2]), words[2::2], strict=True))
    topology.current_epoch = _number(values.get("currentepoch", "0"))
    topology.last_vote_epoch = _number(values.get("lastvoteepoch", "0"))


def _number(word: str, most: int = 2**63 - 1) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", word) or int(word) > most:
        raise ValueError(f"{word[:100]!r} is not a number from 0 to {most}")
    return int(word)


def _checked(word: str, form: re.Pattern[str], what: str) -> str:
    if not form.fullmatch(word):
        raise ValueError(f"{word[:100]!r} is not {what}")
    return word
