"""The CLUSTER command, and the arguments that its subcommands share."""

from russet._core import parse_int
from russet.cluster.member import Member
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slots import COUNT
from russet.declare.declaration import Family
from russet.declare.replies import CommandError, text

subcommand = Family("cluster").container("cluster", "Look at the cluster, or change it.")

CHANGES = "admin stale no_async_loading"
LOOKS = "loading stale"
VARIES = "nondeterministic_output"


def to_slot(word: bytes) -> int:
    if (slot := parse_int(word)) is None or not 0 <= slot < COUNT:
        raise CommandError("ERR Invalid or out of range slot")
    return slot


def to_node(member: Member, word: bytes, complaint: str = "Unknown node") -> Node:
    if node := member.topology.nodes.get(text(word)):
        return node
    raise CommandError(f"ERR {complaint} {text(word)}")
