"""The CLUSTER command, and the arguments that its subcommands share."""

from collections.abc import Iterator, Sequence

from russet._core import parse_int
from russet.cluster.member import Member
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slots import COUNT, Slots, lowest, span
from russet.declare.declaration import Family
from russet.declare.replies import CommandError, text, wrong_arity

subcommand = Family("cluster").container("cluster", "Look at the cluster, or change it.")

CHANGES = "admin stale no_async_loading"
LOOKS = "loading stale"
VARIES = "nondeterministic_output"


def to_slot(word: bytes) -> int:
    if (slot := parse_int(word)) is None or not 0 <= slot < COUNT:
        raise CommandError("ERR Invalid or out of range slot")
    return slot


def to_runs(words: Sequence[bytes], command: str) -> Iterator[tuple[int, int]]:
    """Each first and last slot."""
    if len(words) % 2:
        raise wrong_arity(command)
    for at in range(0, len(words), 2):
        first, last = to_slot(words[at]), to_slot(words[at + 1])
        if first > last:
            raise CommandError(
                f"ERR start slot number {first} is greater than end slot number {last}"
            )
        yield first, last


def to_slots(words: Sequence[bytes], command: str) -> Slots:
    """Ranges that do not overlap."""
    slots = 0
    for first, last in to_runs(words, command):
        if repeated := slots & span(first, last):
            raise CommandError(f"ERR Slot {lowest(repeated)} specified multiple times")
        slots |= span(first, last)
    return slots


def to_node(member: Member, word: bytes, complaint: str = "Unknown node") -> Node:
    if node := member.topology.nodes.get(text(word)):
        return node
    raise CommandError(f"ERR {complaint} {text(word)}")
