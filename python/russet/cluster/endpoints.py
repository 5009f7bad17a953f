"""How a node is named to a client."""

from russet.cluster import settings
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.nodes_file import client_ports
from russet.features.network.settings import TLS_PORT
from russet.kernel.engine import Connection


def port_for(client: Connection, node: Node) -> int:
    """The TLS port for a client that came by TLS, and the plain one for another."""
    values = client.engine.settings
    plain, secure = client_ports(node.place, values[settings.TLS])
    came_by_tls = (client.caller or client).local_address.endswith(f":{values[TLS_PORT]}")
    return (secure or plain) if came_by_tls and values[TLS_PORT] else (plain or secure)


def endpoint_for(client: Connection, node: Node) -> str:
    """Empty means the host that the client is already talking to."""
    match client.engine.settings[settings.ENDPOINT_TYPE]:
        case "ip":
            return node.place.ip
        case "hostname":
            return node.hostname or "?"
    return ""
