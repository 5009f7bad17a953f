"""Simulated nodes that hold data and migrate it. A key is a slot's number, and its value a count.

Data outlives a crash, as with an append-only log. Every write checks that it finds the last one.
"""

from functools import partial

from russet._core import encode_request, split_requests
from russet.cluster.protocol import actions
from russet.cluster.protocol.context import new_id
from russet.cluster.protocol.migration_task import Channel, Task
from russet.cluster.protocol.slot_export import Export
from russet.cluster.protocol.slot_import import Import
from russet.cluster.protocol.slot_migrations import RefusedError
from russet.cluster.protocol.slots import span
from tests.cluster.simulated import SimulatedCluster, SimulatedNode

KEYS = range(0, 16384, 400)


def request(*words):
    return encode_request([str(word).encode() for word in words])


class MigratingNode(SimulatedNode):
    def __init__(self, cluster, name, /, **config):
        self.keys = {}
        self.settling_time = 5
        super().__init__(cluster, name, **config)

    def start(self):
        self.channels, self.stream, self.told, self.holds_writes = {}, None, None, False
        super().start()
        self.machine.context.secret = new_id(self.network.random)
        self.migrations = self.machine.slot_migrations
        if not self.myself.is_replica:
            self._drop(~self.topology.kept)

    @property
    def state(self):
        task = self.migrations.task or next(iter(self.migrations.archive), None)
        return task and task.state

    def occupied_slots(self):
        return sum(1 << key for key in self.keys)

    def is_at_ease(self):
        return not (self.is_paused or self.holds_writes)

    def takes_writes(self, slot):
        is_awake = not self.network.is_frozen(self.name)
        return super().takes_writes(slot) and is_awake and not self.holds_writes

    def write(self, key, value):
        self.keys[key] = value
        self.written += 1
        if self.stream and self.stream.slots >> key & 1:
            self.migrations.attempt.offset += len(frame := request("SET", key, value))
            self.channels[self.stream.main].send(frame)

    def _drop(self, slots):
        self.keys = {key: value for key, value in self.keys.items() if not slots >> key & 1}

    def _tick(self):
        master = self.following
        if master and master.is_up and self.network.reaches(master.name, self.name):
            self.keys = dict(master.keys)
            self.migrations.masters_task = master.told and Task.from_summary(master.told)
        super()._tick()

    def _perform(self, action):
        attempt = self.machine.slot_migrations.attempt
        match action:
            case actions.Connect(channel, source):
                hear = partial(self._hear_source, attempt, channel)
                lose = partial(self.step, attempt.lose, channel, "closed")
                self.channels[channel] = self.network.connect(self.name, source.ip, hear, lose)
                self.network.after(1, partial(self.step, attempt.connected, channel), self.name)
            case actions.Write(channel, data):
                self.channels[channel].send(data)
            case actions.Close(channel) if channel in self.channels:
                self.channels.pop(channel).close()
            case actions.StartStream(_, channel, slots):
                self.stream = action
                keys = [item for item in self.keys.items() if slots >> item[0] & 1]
                self._upload(attempt, channel, keys)
            case actions.StopStream():
                self.stream = None
            case actions.HoldWrites(is_held):
                self.holds_writes = is_held
            case actions.Settle():
                self.network.after(self.settling_time, partial(self._settle, attempt), self.name)
            case actions.TellReplicas(summary):
                self.told = summary
            case actions.DropKeys(slots):
                self._drop(slots)
            case _:
                super()._perform(action)

    # As the destination.

    def _hear_source(self, attempt, channel, data):
        self.step(attempt.receive, channel, data)
        self._run(attempt)

    def _settle(self, attempt):
        if attempt is self.migrations.attempt:
            self.step(attempt.settled)
            self._run(attempt)

    def _run(self, attempt):
        while attempt is self.migrations.attempt and (taken := attempt.take_piece()):
            channel, piece = taken
            ending = None
            for (name, first, second), _ in split_requests(piece):
                if name == b"SET":
                    self.keys[int(first)] = int(second)
                else:
                    ending = second.decode().lower()
            self.step(attempt.note_run, channel, ending, None)

    # As the source.

    def _accept(self, end):
        super()._accept(end)
        on_the_bus, caller = end.on_message, {}

        def sort(message):
            if not message.startswith(b"*"):
                return on_the_bus(message)
            end.on_close = partial(self._lose_caller, caller)
            [(words, _)] = split_requests(message)
            try:
                self.step(self._serve, end, caller, [word.decode() for word in words])
            except RefusedError as error:
                end.send(f"-{error}\r\n".encode())

        end.on_message = sort

    def _serve(self, end, caller, words):
        export, now = self.migrations.attempt, self.now
        is_main = isinstance(export, Export) and caller.get("channel") is export.main
        match words:
            case "AUTH", _, secret:
                end.send(b"+OK\r\n" if secret == self.machine.context.secret else b"-WRONG\r\n")
            case _, _, "CONF", "NODE-ID", node:
                caller["node"] = node
                end.send(b"+OK\r\n")
            case _, _, "SYNC", id, *ends:
                slots = sum(map(span, map(int, ends[::2]), map(int, ends[1::2])))
                self.migrations.request_export(
                    id, slots, caller["node"], main := Channel("Main", now)
                )
                caller["channel"], self.channels[main] = main, end
            case _, _, "RDBCHANNEL", id:
                self.migrations.request_snapshot(id, channel := Channel("RDB", now))
                self.channels[channel] = end
            case _, _, "ACK", state, offset if is_main:
                export.acknowledge(state, int(offset))
            case _, _, "FAIL", cause if is_main:
                export.fail(cause)

    def _lose_caller(self, caller):
        if isinstance(export := self.migrations.attempt, Export) and "channel" in caller:
            self.step(export.lose, caller["channel"])

    def _upload(self, export, channel, keys):
        if export is not self.migrations.attempt:
            return
        if keys:
            self.channels[channel].send(request("SET", *keys.pop()))
            self.network.after(20, partial(self._upload, export, channel, keys), self.name)
        else:
            self.channels[channel].send(request("CLUSTER", "SYNCSLOTS", "SNAPSHOT-EOF"))
            export.end_snapshot(channel, None)


class MigratingCluster(SimulatedCluster):
    node_class = MigratingNode

    def __init__(self, **options):
        super().__init__(**options)
        self.model = {}
        for key in KEYS:
            self.increment(key)
        self.run_until(lambda: len({node.machine.context.secret for node in self.running}) == 1)

    def increment(self, key):
        for name in self.writers(key):
            assert self[name].keys.get(key) == self.model.get(key), f"{name} lost a write to {key}"
            self.model[key] = self.model.get(key, 0) + 1
            self[name].write(key, self.model[key])

    def keep_writing(self):
        self.network.every(3, lambda: self.increment(self.network.random.choice(KEYS)))

    def migrate(self, first, last, to):
        self[to].step(self[to].migrations.request_import, span(first, last))

    def is_idle(self):
        return self.is_settled() and not any(
            isinstance(node.migrations.attempt, Import | Export) for node in self.running
        )

    def check_data(self):
        """Each key is with its owner and no other master."""
        for node in self.running:
            if not node.myself.is_replica:
                slots = node.myself.slots
                assert node.keys == {k: v for k, v in self.model.items() if slots >> k & 1}, node
