"""What one node believes: its reply to CLUSTER NODES."""

import functools
import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from russet.cli.cluster.slots import parse_slots


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:redis://)?\[?([^\s/@\[\]]+?)\]?:(\d{1,5})/?", text.strip())
        if not match or not 0 < int(match[2]) < 65536:
            raise ValueError(f"{text!r} is not host:port")
        return cls(match[1], int(match[2]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass
class Member:
    id: str
    address: Address
    bus_port: int
    flags: frozenset[str]
    master_id: str | None
    epoch: int
    slots: frozenset[int] = frozenset()
    # A node tells these only of itself. Each gives the ID of the other party by slot.
    importing: dict[int, str] = field(default_factory=dict)
    migrating: dict[int, str] = field(default_factory=dict)

    @property
    def is_master(self) -> bool:
        return "master" in self.flags

    def __str__(self) -> str:
        return str(self.address) if self.address.port else self.id


@dataclass
class View:
    me: Member
    members: dict[str, Member]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Nodes in their handshake are left out, since their IDs are made up."""
        listed = [_member(line) for line in text.splitlines() if line]
        [me] = [member for member in listed if "myself" in member.flags]
        return cls(me, {member.id: member for member in listed if "handshake" not in member.flags})

    def layout(self) -> dict[str, object]:
        """What all nodes must agree on."""
        return {
            id: (member.master_id, member.slots, member.epoch if member.slots else None)
            for id, member in self.members.items()
        }


def _member(line: str) -> Member:
    id, endpoint, flags, master_id, _, _, epoch, _, *slots = line.split()
    address, _, bus_port = endpoint.partition(",")[0].partition("@")
    host, _, port = address.rpartition(":")
    member = Member(
        id,
        Address(host, int(port)),
        int(bus_port),
        frozenset(flags.split(",")),
        None if master_id == "-" else master_id,
        int(epoch),
        _owned_slots(",".join(word for word in slots if not word.startswith("["))),
    )
    for word in slots:
        if move := re.fullmatch(r"\[(\d+)-([<>])-(\w+)\]", word):
            (member.importing if move[2] == "<" else member.migrating)[int(move[1])] = move[3]
    return member


@functools.lru_cache(maxsize=1024)
def _owned_slots(text: str) -> frozenset[int]:
    """All nodes list the same ranges, so their views can share the sets."""
    return frozenset(parse_slots(text) if text else ())
