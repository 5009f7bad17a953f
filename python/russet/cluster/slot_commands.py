"""Commands that assign slots, move them and look into them, and those that steer routing."""

from collections.abc import Iterator, Sequence

from russet._core import key_slot
from russet.cluster.family import CHANGES, LOOKS, VARIES, subcommand, to_node, to_runs, to_slot
from russet.cluster.member import Member, member_of
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slots import COUNT, lowest, span
from russet.declare.arguments import to_int
from russet.declare.declaration import Family
from russet.declare.replies import (
    OK,
    CommandError,
    Reply,
)
from russet.kernel.engine import Connection

command = Family("cluster", "@connection")

_RANGES = "start-slot end-slot [start-slot end-slot ...]"


@command("fast")
def asking(call: Connection) -> Reply:
    """Let the next request use a slot that this node is importing."""
    member_of(call).router.set_asking(call, True)
    return OK


@command("loading stale fast")
def readonly(call: Connection) -> Reply:
    """Let this connection read from a replica."""
    member_of(call)
    call.reads_replica = True
    return OK


@command("loading stale fast")
def readwrite(call: Connection) -> Reply:
    """Undo READONLY."""
    member_of(call)
    call.reads_replica = False
    return OK


# Owning.


def _singles(words: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    yield from [(slot, slot) for slot in map(to_slot, words)]


def _assign(call: Connection, runs: Iterator[tuple[int, int]], *, to_myself: bool) -> Reply:
    member, chosen = member_of(call), 0
    topology = member.topology
    unfit = topology.assigned if to_myself else ~topology.assigned
    for first, last in runs:
        if faults := span(first, last) & (unfit | chosen):
            slot, state = lowest(faults), "busy" if to_myself else "unassigned"
            fault = "specified multiple times" if chosen >> slot & 1 else f"is already {state}"
            raise CommandError(f"ERR Slot {slot} {fault}")
        chosen |= span(first, last)
    if to_myself and topology.myself.is_replica:
        raise CommandError("ERR Please use ADDSLOTS only with masters.")
    with member.changing():
        topology.assign(chosen, topology.myself if to_myself else None)
        for slot in [slot for slot in topology.importing if chosen >> slot & 1]:
            del topology.importing[slot]
    return OK


@subcommand(CHANGES, arity=-3)
def cluster_addslots(call: Connection, *slots: bytes) -> Reply:
    """Take slots that have no owner."""
    return _assign(call, _singles(slots), to_myself=True)


@subcommand(CHANGES, arity=-4, syntax=_RANGES)
def cluster_addslotsrange(call: Connection, *words: bytes) -> Reply:
    """Take ranges of slots that have no owner."""
    return _assign(call, to_runs(words, "cluster|addslotsrange"), to_myself=True)


@subcommand(CHANGES, arity=-3)
def cluster_delslots(call: Connection, *slots: bytes) -> Reply:
    """Forget who owns some slots."""
    return _assign(call, _singles(slots), to_myself=False)


@subcommand(CHANGES, arity=-4, syntax=_RANGES)
def cluster_delslotsrange(call: Connection, *words: bytes) -> Reply:
    """Forget who owns ranges of slots."""
    return _assign(call, to_runs(words, "cluster|delslotsrange"), to_myself=False)


@subcommand(CHANGES)
def cluster_flushslots(call: Connection) -> Reply:
    """Give up all of this node's slots."""
    member = member_of(call)
    if member.strays.count_lasting_keys():
        raise CommandError("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
    with member.changing():
        member.topology.assign(member.topology.myself.slots, None)
    return OK


# Moving.


@subcommand(CHANGES, syntax="slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>")
def cluster_setslot(call: Connection, slot: bytes, action: bytes, *rest: bytes) -> Reply:
    """Start, finish or abandon the move of a slot."""
    if call.replaying:  # Valkey passes it on. A replica here learns of owners from the bus alone.
        return OK
    member = member_of(call)
    topology = member.topology
    if topology.myself.is_replica:
        raise CommandError("ERR Please use SETSLOT only with masters.")
    number = to_slot(slot)
    _refuse_if_moving(member, number)
    is_mine = topology.owners[number] is topology.myself
    match action.lower(), *rest:
        case b"migrating", node:
            if not is_mine:
                raise CommandError(f"ERR I'm not the owner of hash slot {number}")
            topology.migrating[number] = _to_master(member, node, "I don't know about node")
        case b"importing", node:
            if is_mine:
                raise CommandError(f"ERR I'm already the owner of hash slot {number}")
            topology.importing[number] = _to_master(member, node, "I don't know about node")
        case b"node", node:
            owner = _to_master(member, node, "Unknown node")
            if is_mine and owner is not topology.myself and call.db.count_in_slot(number):
                raise CommandError(
                    f"ERR Can't assign hashslot {number} to a different node while I still "
                    "hold keys for this hash slot."
                )
            member.machine.ownership.give(number, owner)
        case (b"stable",):
            topology.migrating.pop(number, None)
            topology.importing.pop(number, None)
        case _:
            raise CommandError(
                "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP"
            )
    member.save_soon()
    return OK


def _refuse_if_moving(member: Member, slot: int) -> None:
    if (task := member.machine.slot_migrations.task) and task.slots >> slot & 1:
        raise CommandError(
            f"ERR Slot {slot} is currently in an active atomic slot migration. CLUSTER SETSLOT "
            "cannot be used at this time. To perform a legacy slot migration instead, first cancel "
            "the ongoing task with CLUSTER MIGRATION CANCEL"
        )
    if member.strays.doomed >> slot & 1:
        raise CommandError(
            f"ERR There is a pending trim job for slot {slot}. Most probably, this is due to a "
            "failed atomic slot migration. CLUSTER SETSLOT cannot be used at this time. Please "
            "retry later once the trim job is completed."
        )


def _to_master(member: Member, word: bytes, complaint: str) -> Node:
    node = to_node(member, word, complaint)
    if node.is_replica or node.handshake_since:
        raise CommandError("ERR Target node is not a master")
    return node


# Looking.


@subcommand(LOOKS)
def cluster_keyslot(call: Connection, key: bytes) -> int:
    """Give the slot of a key."""
    member_of(call)
    return key_slot(key)


@subcommand("stale")
def cluster_countkeysinslot(call: Connection, slot: bytes) -> int:
    """Count this node's keys in a slot."""
    kept = member_of(call).topology.kept
    if not 0 <= (number := to_int(slot)) < COUNT:
        raise CommandError("ERR Invalid slot")
    return call.db.count_in_slot(number) if kept >> number & 1 else 0


@subcommand("stale", tips=VARIES)
def cluster_getkeysinslot(call: Connection, slot: bytes, count: bytes) -> list[bytes]:
    """List some of this node's keys in a slot."""
    kept = member_of(call).topology.kept
    number, most = to_int(slot), to_int(count)
    if not 0 <= number < COUNT or most < 0:
        raise CommandError("ERR Invalid slot or number of keys")
    return call.db.keys_in_slot(number, most) if kept >> number & 1 else []
