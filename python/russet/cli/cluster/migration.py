"""Moving slots while clients use them: atomically where both nodes can, or else key by key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from russet.cli.cluster.atomic_moves import (
    await_import,
    has_atomic_moves,
    move_atomically,
    open_imports,
)
from russet.cli.cluster.console import ClusterError, Consent, say
from russet.cli.cluster.node import Node, NodeError
from russet.cli.cluster.planning import Move
from russet.cli.cluster.survey import Survey
from russet.cli.cluster.types_held import require_types

# Key by key, slots move in batches, since a node saves its table once for each.
# A batch has few keys, since commands on several keys of an open slot may have to be tried again.
_BATCH_SLOTS = 128
_BATCH_KEYS = 1000
_ATOMIC_BATCH_KEYS = 1_000_000
"""Each costs the source a snapshot, and holds so many keys on both nodes for a while."""
_KEYS_A_MIGRATE = 100
_PROGRESS_LINES = 10


def prepare(survey: Survey, consent: Consent) -> None:
    """Finish the moves that were interrupted, so that a plan starts from a settled cluster."""
    survey.require_owners()
    imports = [(m, task) for m in survey.masters for task in open_imports(survey.node(m))]
    if imports:
        consent.obtain([f"wait for {master} to import {task.slots}" for master, task in imports])
        for master, task in imports:
            await_import(survey.node(master), task.id, survey.network.patience)
        survey.wait_for_agreement()
    if moves := _open_moves(survey):
        consent.obtain([f"go on to {move}" for move in moves])
        for move in moves:
            _move_batch(survey, move, move.slots)
    survey.wait_for_agreement()


def carry_out(survey: Survey, moves: Sequence[Move]) -> None:
    for move in moves:
        require_types(survey, move)
    total, slots, keys = sum(len(move.slots) for move in moves), 0, 0
    for move in moves:
        for slots_moved, keys_moved in _move_in_batches(survey, move):
            before, slots, keys = slots, slots + slots_moved, keys + keys_moved
            if slots * _PROGRESS_LINES // total > before * _PROGRESS_LINES // total:
                say(f"Moved {slots} of {total} slots, with {keys} keys")
        # A target that has not heard of the newest epoch would claim its slots with an older one.
        survey.wait_for_agreement()


def _move_in_batches(survey: Survey, move: Move) -> Iterator[tuple[int, int]]:
    """Gives the slots and the keys of each, once it has moved."""
    source, target = survey.node(move.source), survey.node(move.target)
    if has_atomic_moves(source) and has_atomic_moves(target):
        for batch, keys in _batches(source, move.slots, len(move.slots), _ATOMIC_BATCH_KEYS):
            move_atomically(source, target, batch, survey.network.patience)
            yield len(batch), keys
    else:
        for batch, _ in _batches(source, move.slots, _BATCH_SLOTS, _BATCH_KEYS):
            yield len(batch), _move_batch(survey, move, batch)


def _open_moves(survey: Survey) -> list[Move]:
    target_ids, senders = defaultdict(set), {}
    for master in survey.masters:
        for slot in master.importing:
            target_ids[slot].add(master.id)
        for slot, target_id in master.migrating.items():
            # After a failover, the keys that had arrived are with the target's new master.
            target = survey.members.get(target_id)
            target_ids[slot].add((target and target.master_id) or target_id)
            senders[slot] = master
    moves: dict[tuple[str, str], Move] = {}
    for slot, ids in sorted(target_ids.items()):
        owners = (m for m in survey.masters if slot in m.slots and m.id not in ids)
        source = senders.get(slot) or next(owners, None)
        targets = [master for master in survey.masters if master.id in ids]
        if source is None or len(ids) != 1 or not targets:
            raise ClusterError(
                f"slot {slot} is open, but not between one owner and one live master: start the "
                "nodes that are down, or close it with CLUSTER SETSLOT"
            )
        move = moves.setdefault((source.id, targets[0].id), Move(source, targets[0], []))
        move.slots.append(slot)
    return list(moves.values())


def _batches(
    source: Node, slots: Sequence[int], most_slots: int, most_keys: int
) -> Iterator[tuple[list[int], int]]:
    batch: list[int] = []
    keys = 0
    counts = source.run_all(("CLUSTER", "COUNTKEYSINSLOT", slot) for slot in slots)
    for slot, count in zip(slots, counts, strict=True):
        if batch and (len(batch) == most_slots or keys + count > most_keys):
            yield batch, keys
            batch, keys = [], 0
        batch.append(slot)
        keys += count
    yield batch, keys


def _move_batch(survey: Survey, move: Move, slots: Sequence[int]) -> int:
    """Gives the number of keys moved. Each step can be made again."""
    source, target = survey.node(move.source), survey.node(move.target)

    def set_slots(node: Node, slots: Sequence[int], state: str, id: str) -> None:
        node.run_all(("CLUSTER", "SETSLOT", slot, state, id) for slot in slots)

    owed = [slot for slot in slots if slot not in move.target.slots]
    set_slots(target, owed, "IMPORTING", move.source.id)
    set_slots(source, owed, "MIGRATING", move.target.id)
    # From here on new keys go to the target, so no further database can get one of these slots.
    patience = survey.network.patience
    moved = sum(_move_keys(source, target, owed, db, patience) for db in source.key_counts())
    # The target first: were it the source, each would send clients to the other for a while.
    set_slots(target, owed, "NODE", move.target.id)
    try:
        set_slots(source, slots, "NODE", move.target.id)
    except NodeError:
        if source.view().me.is_master:  # On hearing that its last slot has gone, it may not be.
            raise
    return moved


def _move_keys(source: Node, target: Node, slots: Sequence[int], db: int, patience: float) -> int:
    # While the source has a key it serves it, so any copy at the target is from a failed attempt.
    migrate = ("MIGRATE", *target.address, "", db, round(patience * 1000), "REPLACE")
    moved = 0
    while slots:
        requests = (("CLUSTER", "GETKEYSINSLOT", slot, _KEYS_A_MIGRATE) for slot in slots)
        listed = source.run_all(requests, db=db)
        slots = [slot for slot, keys in zip(slots, listed, strict=True) if keys]
        for keys in filter(None, listed):
            source(*migrate, *target.credentials(), "KEYS", *keys, db=db, is_slow=True)
            moved += len(keys)
    return moved
