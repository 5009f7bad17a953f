"""Atomic slot migration: the operator's commands, and those that nodes send each other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from russet._core import parse_int
from russet.cluster.family import CHANGES, VARIES, subcommand, to_slot, to_slots
from russet.cluster.member import Member, member_of
from russet.cluster.node_access import CALLER, Caller
from russet.cluster.protocol.migration_task import Channel, Task
from russet.cluster.protocol.slot_migrations import RefusedError, SlotMigrations
from russet.cluster.protocol.slots import COUNT, lowest, to_bitmap
from russet.cluster.stray_keys import STEP_SECONDS
from russet.declare.arguments import to_int
from russet.declare.declaration import Family
from russet.declare.replies import (
    NO_REPLY,
    OK,
    SYNTAX,
    CommandError,
    Reply,
    Value,
    text,
    wrong_arity,
)
from russet.kernel.engine import Connection
from russet.replication.role import Replication

command = Family("server", "@keyspace")

_RANGES = "start-slot end-slot [start-slot end-slot ...]"
_ID_LENGTH = 40


@contextmanager
def _migrations(member: Member) -> Iterator[SlotMigrations]:
    try:
        with member.acting() as machine:
            yield machine.slot_migrations
    except RefusedError as error:
        raise CommandError(str(error)) from None


@subcommand(
    CHANGES,
    arity=-4,
    syntax=f"<IMPORT {_RANGES} | CANCEL <ID task-id | ALL> | STATUS <ID task-id | ALL>>",
)
def cluster_migration(call: Connection, action: bytes, *words: bytes) -> Value:
    """Take slots from another master with all their keys at once, or cancel or list such tasks."""
    member = member_of(call)
    migrations = member.machine.slot_migrations
    match action.lower():
        case b"import":
            slots = to_slots(words, "cluster|migration")
            with _migrations(member):
                return migrations.request_import(slots).id
        case b"cancel":
            with _migrations(member):
                is_named = _select([migrations.task], words)
                return int(bool(is_named) and migrations.cancel("user request"))
        case b"status":
            return [
                _status(task) for task in _select([migrations.task, *migrations.archive], words)
            ]
    raise CommandError("ERR unknown argument")


def _select(tasks: Sequence[Task | None], words: Sequence[bytes]) -> list[Task]:
    match words[0].lower(), *words[1:]:
        case (b"all",):
            return [task for task in tasks if task]
        case b"id", id:
            return [task for task in tasks if task and task.id == text(id)][:1]
        case name, *rest if name in (b"all", b"id") or len(rest) > 1:
            raise wrong_arity("cluster|migration")
    raise CommandError("ERR unknown argument")


def _status(task: Task) -> Value:
    return {
        "id": task.id,
        "slots": task.slot_ranges,
        "source": task.source,
        "dest": task.destination,
        "operation": task.operation,
        "state": task.state,
        "last_error": task.error,
        "retries": task.retries,
        "create_time": task.created,
        "start_time": task.started,
        "end_time": task.ended,
        "write_pause_ms": task.pause,
    }


@command("write @dangerous", arity=-5, syntax=f"RANGES numranges {_RANGES}")
def trimslots(call: Connection, keyword: bytes, numranges: bytes, *words: bytes) -> Reply:
    """Remove the keys of slots that this node does not serve."""
    member = None if call.replaying else member_of(call)
    if keyword.lower() != b"ranges":
        raise CommandError("ERR missing ranges argument")
    if not 0 < (count := to_int(numranges)) <= COUNT or len(words) != 2 * count:
        raise CommandError("ERR invalid number of ranges")
    slots = to_slots(words, "trimslots")
    if member and (served := slots & member.topology.kept):
        raise CommandError(f"ERR the slot {lowest(served)} is served by this node")
    if member and not member.topology.myself.is_replica:
        member.strays.drop(slots & ~member.machine.slot_migrations.incoming)
    else:
        _trim_before_going_on(call, to_bitmap(slots))
    return OK


def _trim_before_going_on(call: Connection, slots: bytes) -> None:
    """What follows in a log or a master's stream may write to the same slots."""
    engine, db = call.engine, call.db
    link = engine.part(Replication).link
    if not (link and call is link.connection) or engine.is_nested:
        db.trim(slots, None)
    elif db.trim(slots, STEP_SECONDS):
        link.finish_in_steps(lambda: not db.trim(slots, STEP_SECONDS))
        call.count_wait([b"TRIMSLOTS"], OK)


@subcommand(CHANGES, arity=-3, tips=VARIES, syntax="subcommand [argument ...]")
def cluster_syncslots(call: Connection, action: bytes, *words: bytes) -> Reply:
    """Carry a slot migration between two nodes, or tell a replica of it. Not for clients."""
    if call.replaying:
        if member := call.engine.existing(Member):
            _hear_upstream(member, call, action.lower(), words)
        return OK
    member, caller = member_of(call), CALLER.of(call)
    if caller is None or member.topology.myself.is_replica:
        (call.caller or call).close()
        who = "master" if caller else "internal clients"
        raise CommandError(f"ERR CLUSTER SYNCSLOTS subcommands are only allowed for {who}")
    export = member.exporter.export_of(call)
    match action.lower(), *words:
        case b"ack", state, offset:
            if export and (number := parse_int(offset)) is not None:
                with member.acting():
                    export.acknowledge(text(state.lower()), number)
        case b"fail", cause:
            if export:
                with member.acting():
                    export.fail(f"The destination has failed: {text(cause[:128])}")
        case _ if call.peer:  # A channel has no room for replies.
            call.abort()
        case b"conf", _, _, *_:
            return _configure(member, caller, words)
        case b"sync", id, _, _, *_:
            slots = to_slots(words[1:], "cluster|syncslots")
            with _opening(member, call, "Main") as (migrations, channel):
                migrations.request_export(_to_id(id), slots, caller.node_id, channel)
        case b"rdbchannel", id:
            with _opening(member, call, "RDB") as (migrations, channel):
                migrations.request_snapshot(_to_id(id), channel)
        case _:
            raise CommandError(SYNTAX)
    return NO_REPLY


@contextmanager
def _opening(
    member: Member, call: Connection, name: Literal["Main", "RDB"]
) -> Iterator[tuple[SlotMigrations, Channel]]:
    """Make a connection a channel, unless its request is refused."""
    with _migrations(member) as migrations:
        channel = Channel(name, member.context.now)
        yield migrations, channel
        member.exporter.adopt(channel, call)


def _to_id(word: bytes) -> str:
    if len(word) != _ID_LENGTH or not word.isalnum():
        raise CommandError("ERR Invalid task id")
    return text(word)


def _configure(member: Member, caller: Caller, words: Sequence[bytes]) -> Reply:
    if len(words) % 2:
        raise wrong_arity("cluster|syncslots")
    for option, value in zip(words[::2], words[1::2], strict=True):
        if option.lower() == b"node-id":
            if len(value) != _ID_LENGTH:
                raise CommandError(f"ERR Invalid node id length {len(value)}")
            if text(value) not in member.topology.nodes:
                raise CommandError(f"ERR Node {text(value)} not found in cluster")
            caller.node_id = text(value)
        elif option.lower() != b"capa":
            raise CommandError(f"ERR Unknown option {text(option[:128])}")
    return OK


def _hear_upstream(member: Member, call: Connection, action: bytes, words: Sequence[bytes]) -> None:
    """From a source or a master. The rest, such as sizes and Valkey's words, is passed over."""
    if member.importer.is_runner(call):
        if action in (b"snapshot-eof", b"stream-eof"):
            member.importer.note_ending("stream-eof" if action == b"stream-eof" else "snapshot-eof")
    elif call.peer and action == b"conf" and len(words) == 2 and words[0].lower() == b"asm-task":
        member.machine.slot_migrations.masters_task = Task.from_summary(text(words[1]))


@subcommand("loading stale", unlisted=True)
def cluster_flushslot(call: Connection, *words: bytes) -> Reply:
    """Remove the keys of a slot from every database, as a Valkey master has."""
    if not call.replaying:
        raise CommandError("ERR unknown subcommand 'flushslot'. Try CLUSTER HELP.")
    if not words:
        raise wrong_arity("cluster|flushslot")
    slots = to_bitmap(1 << to_slot(words[0]))
    for db in call.engine.databases:
        db.trim(slots, None)
    return OK
