"""A node's atomic slot migrations: one at a time, as the source or as the destination.

A failed import starts again after a second, with whichever master has the slots by then, until it
is cancelled. A master tells its replicas of each start and end, so that one that is promoted
knows which keys to remove.
"""

import logging
from collections import deque

from russet.cluster.protocol.actions import DropKeys, TellReplicas
from russet.cluster.protocol.context import Context, new_id
from russet.cluster.protocol.liveness import Liveness
from russet.cluster.protocol.migration_task import Channel, Task
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slot_export import Export
from russet.cluster.protocol.slot_import import Import
from russet.cluster.protocol.slots import Slots, lowest, ranges, span

log = logging.getLogger("russet")

_PAUSE_BEFORE_RETRY = 1000
_OWNERS_CHANGED = "slots configuration updated"


class RefusedError(Exception):
    """Its text is the error reply."""


class SlotMigrations:
    def __init__(self, context: Context, liveness: Liveness) -> None:
        self.task: Task | None = None
        """The one that is waiting, running or has failed."""
        self.attempt: Import | Export | None = None
        self.archive = deque[Task]()
        """Those that were completed or cancelled, latest first."""
        self.masters_task: Task | None = None
        """On a replica, until it is sure to leave no keys behind."""
        self._context = context
        self._topology = context.topology
        self._liveness = liveness
        self._failed_at = self._seen_version = 0

    @property
    def incoming(self) -> Slots:
        return self.attempt.task.slots if isinstance(self.attempt, Import) else 0

    # What operators and other nodes ask for.

    def request_import(self, slots: Slots) -> Task:
        context, myself = self._context, self._topology.myself
        if (source := self._source_of(slots, self.task)) is myself:
            raise RefusedError("ERR this node is already the owner of the slot range")
        if self.task and self.task.state != "failed":
            raise RefusedError("ERR another ASM task is already in progress")
        self._cancel("new import requested")
        self.task = Task(new_id(context.random), "import", slots, source.id, myself.id)
        self.task.created = context.unix_time(context.now)
        return self.task

    def request_export(self, id: str, slots: Slots, destination: str, main: Channel) -> None:
        context, myself = self._context, self._topology.myself
        if self._source_of(slots, self.task) is not myself:
            raise RefusedError("ERR This node is not the owner of the slots")
        if not (taker := self._topology.nodes.get(destination)) or taker.is_replica:
            raise RefusedError(f"ERR Destination node {destination} is not a master")
        self._make_way(slots, destination)
        task = self.task
        if task and (task.id, task.slots, task.destination) == (id, slots, destination):
            task.retries += 1
        else:
            self._cancel("new migration requested")
            task = self.task = Task(id, "migrate", slots, myself.id, destination)
            task.created = task.started = context.unix_time(context.now)
        self._begin(Export(context, self._liveness, task, main))

    def request_snapshot(self, id: str, channel: Channel) -> None:
        if not isinstance(export := self.attempt, Export):
            raise RefusedError("ERR No slot migration task in progress")
        if export.task.id != id or export.task.state != "wait-rdbchannel":
            raise RefusedError("ERR Another migration task is already in progress")
        export.start_snapshot(channel)

    def cancel(self, reason: str) -> bool:
        """Say whether there was a task to cancel. A source that has paused has given its word."""
        if not self.task or (isinstance(self.attempt, Export) and self.attempt.paused_at):
            return False
        self._cancel(reason)
        return True

    # Time, and what the rest of the machine has done.

    def tick(self) -> None:
        task, may_retry = self.task, self._context.now - self._failed_at >= _PAUSE_BEFORE_RETRY
        if self.attempt:
            self.attempt.tick()
        elif may_retry and task and (task.operation, task.state) == ("import", "failed"):
            task.state, task.snapshot_state = "none", "none"
            task.retries += 1
        if self.masters_task and not self._may_leave_keys(self.masters_task):
            self.masters_task = None
        while len(self.archive) > self._context.config.archive_size:
            self.archive.pop()

    def review(self) -> None:
        """Due after every input."""
        if self.masters_task and not self._topology.myself.is_replica:
            self._inherit(self.masters_task)
        if self.task and self._seen_version != self._topology.version:
            self._seen_version = self._topology.version
            self._follow_topology(self.task)
        attempt = self.attempt
        if attempt and attempt.failure:
            self._fail(attempt.task, attempt.failure)
        elif isinstance(attempt, Import) and attempt.may_take_over:
            self._take_over(attempt.task)
        elif self.task and self.task.state == "none" and self._may_start():
            self._start_import(self.task)

    def _may_start(self) -> bool:
        return not self._context.is_occupied and self._context.data.is_at_ease()

    def _source_of(self, slots: Slots, rival: Task | None) -> Node:
        topology = self._topology
        if topology.myself.is_replica:
            raise RefusedError("ERR slot migration not allowed on replica.")
        if topology.migrating or topology.importing:
            raise RefusedError("ERR all slot states must be STABLE to start a slot migration task.")
        if rival and rival.operation == "import" and rival.slots & slots:
            first, last = next(run for run in ranges(slots) if span(*run) & rival.slots)
            raise RefusedError(f"ERR overlapping import exists for slot range: {first}-{last}")
        if unowned := slots & ~topology.assigned:
            raise RefusedError(f"ERR slot has no owner: {lowest(unowned)}")
        source, *others = topology.owners_of(slots)
        if others:
            raise RefusedError("ERR slots belong to different source nodes")
        return source

    def _make_way(self, slots: Slots, destination: str) -> None:
        task, not_ready = self.task, "NOTREADY Cluster is not ready to migrate slots"
        if task and isinstance(self.attempt, Export):
            if task.destination == destination and task.slots & slots:
                self._fail(task, "The destination has started again")
            elif self.attempt.paused_at:
                raise RefusedError(not_ready)
        if task and task.state != "failed":
            raise RefusedError("ERR Another ASM task is already in progress")
        if not self._may_start():
            raise RefusedError(not_ready)

    def _follow_topology(self, task: Task) -> None:
        topology, myself = self._topology, self._topology.myself
        source = topology.nodes.get(task.source)
        has_left = not task.slots & (myself.slots | ~topology.assigned)
        if task.state == "stream-eof" and has_left:
            self._complete(task)
        elif myself.is_replica:
            self._cancel("switching to replica")
        elif source is None or task.destination not in topology.nodes:
            self._cancel("node deleted")
        elif task.slots & ~source.slots:
            owners = list(topology.owners_of(task.slots))
            has_new_source = len(owners) == 1 and not task.slots & ~owners[0].slots
            if task.operation == "migrate" or not has_new_source:
                self._cancel(_OWNERS_CHANGED)
            elif self.attempt:
                self._fail(task, "The slots have another owner")

    def _may_leave_keys(self, task: Task) -> bool:
        if task.is_running:
            return True
        is_kept = (task.operation == "import") == (task.state == "completed")
        return not is_kept and bool(task.slots & self._context.data.occupied_slots())

    def _inherit(self, task: Task) -> None:
        """On promotion: remove what an import had brought so far, or what an export has left."""
        self.masters_task = None
        if not self._may_leave_keys(task):
            return
        if task.operation == "import" and task.is_running:
            task.state = "failed"
            self._tell_replicas(task)
        self._drop_foreign_keys(task.slots)

    # Starts and ends.

    def _start_import(self, task: Task) -> None:
        context = self._context
        try:
            source = self._source_of(task.slots, None)
        except RefusedError as error:
            self._cancel(str(error).removeprefix("ERR "))
            return
        if source is self._topology.myself:
            self._cancel("slots owned by myself now")
        elif context.data.occupied_slots() & task.slots:
            self._drop_foreign_keys(task.slots)
        else:
            task.source, task.started = source.id, context.unix_time(context.now)
            self._liveness.ping(source)  # The two must agree on the secret and on epochs.
            self._begin(Import(context, task, source))

    def _begin(self, attempt: Import | Export) -> None:
        self.attempt = attempt
        log.info("Starting the slot migration %s", attempt.task)
        self._tell_replicas(attempt.task)

    def _take_over(self, task: Task) -> None:
        topology = self._topology
        topology.assign(task.slots, topology.myself)
        topology.outrank_everyone()
        self._complete(task)
        self._context.announce(topology.peers)

    def _complete(self, task: Task) -> None:
        if isinstance(self.attempt, Export):
            task.pause = self._context.now - self.attempt.paused_at
        task.error = ""
        self._end_attempt(task, "completed")
        self._archive(task)
        log.info("Completed the slot migration %s", task)

    def _fail(self, task: Task, cause: str) -> None:
        task.error = f"{cause} (state: {task.state}, rdb_channel_state: {task.snapshot_state})"
        log.warning("The slot migration %s has stopped: %s", task, task.error)
        self._failed_at = self._context.now
        self._end_attempt(task, "failed")

    def _cancel(self, reason: str) -> None:
        if task := self.task:
            self._fail(task, f"Cancelled due to {reason}")
            task.state = "canceled"
            self._archive(task)

    def _end_attempt(self, task: Task, state: str) -> None:
        attempt, self.attempt, task.state = self.attempt, None, state
        if attempt:
            attempt.end(has_failed=state == "failed")
            self._tell_replicas(task)
        if isinstance(attempt, Import):
            self._drop_foreign_keys(task.slots)

    def _archive(self, task: Task) -> None:
        self.task, task.ended = None, self._context.unix_time(self._context.now)
        self.archive.appendleft(task)

    def _tell_replicas(self, task: Task) -> None:
        if not self._topology.myself.is_replica:
            self._context.actions.append(TellReplicas(task.summary()))

    def _drop_foreign_keys(self, slots: Slots) -> None:
        topology = self._topology
        foreign = slots & ~topology.kept
        if foreign and not topology.myself.is_replica:
            self._context.actions.append(DropKeys(foreign))
