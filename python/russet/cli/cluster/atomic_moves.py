"""Moving slots with CLUSTER MIGRATION, which the nodes carry through by themselves."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from russet.cli.cluster.console import ClusterError
from russet.cli.cluster.node import Node, RefusalError
from russet.cluster.protocol.slots import ranges

_MOST_RETRIES = 10
_SHORTEST_NAP, _LONGEST_NAP = 0.005, 0.1
_UNDER_WAY = (
    "accumulate-buffer",
    "ready-to-stream",
    "streaming-buffer",
    "wait-stream-eof",
    "takeover",
)
"""In these, the nodes have time-outs of their own."""


class Task(NamedTuple):
    id: str
    operation: str
    slots: str
    state: str
    last_error: str
    retries: str


def has_atomic_moves(node: Node) -> bool:
    try:
        _tasks(node, "ID", "none")
    except RefusalError:
        return False
    return True


def open_imports(node: Node) -> list[Task]:
    tasks = _tasks(node, "ALL") if has_atomic_moves(node) else []
    return [
        t for t in tasks if t.operation == "import" and t.state not in ("completed", "canceled")
    ]


def move_atomically(source: Node, target: Node, slots: Sequence[int], patience: float) -> None:
    ends = [end for run in ranges(sum(1 << slot for slot in slots)) for end in run]
    await_import(target, target("CLUSTER", "MIGRATION", "IMPORT", *ends).decode(), patience)
    _await_trim(source, patience)


def await_import(target: Node, id: str, patience: float) -> None:
    """One that gets nowhere is cancelled, which leaves its slots with the source."""
    deadline, nap = time.monotonic() + patience, _SHORTEST_NAP
    while tasks := _tasks(target, "ID", id):
        task = tasks[0]
        if task.state == "completed":
            return
        if task.state in _UNDER_WAY:
            deadline = time.monotonic() + patience
        elif (
            task.state == "canceled"
            or int(task.retries) >= _MOST_RETRIES
            or time.monotonic() > deadline
        ):
            target("CLUSTER", "MIGRATION", "CANCEL", "ID", id)
            cause = task.last_error or f"it stays in the state {task.state}"
            raise ClusterError(f"{target.address} could not import {task.slots[:80]}: {cause}")
        time.sleep(nap)
        nap = min(nap * 1.5, _LONGEST_NAP)
    raise ClusterError(f"{target.address} has restarted during an import: run the command again")


def _await_trim(source: Node, patience: float) -> None:
    """Until it has heard of the move and removed its copy, or has stopped making progress."""
    deadline, last = time.monotonic() + patience, None
    while time.monotonic() < deadline:
        fields = dict(line.partition(b":")[::2] for line in source("CLUSTER", "INFO").split())
        tasks, trims, trimmed = (
            int(fields.get(b"cluster_slot_migration_active_" + name, 0))
            for name in (b"tasks", b"trim_running", b"trim_current_job_trimmed")
        )
        if not (tasks or trims):
            return
        if trimmed != last:
            deadline, last = time.monotonic() + patience, trimmed
        time.sleep(_SHORTEST_NAP * 4)


def _tasks(node: Node, *which: str) -> list[Task]:
    tasks = []
    for row in node("CLUSTER", "MIGRATION", "STATUS", *which):
        words = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in row]
        fields = dict(zip(words[::2], words[1::2], strict=True))
        tasks.append(Task(*(str(fields[name]) for name in Task._fields)))
    return tasks
