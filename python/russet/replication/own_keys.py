"""Removing the expired keys that clients wrote to a writable replica, as its master never will."""

import heapq

from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.kernel.engine import Connection, Engine, Part
from russet.kernel.hooks import Observer

_MOST_A_TICK = 5000
_MISSING = -2


class OwnKeys(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.tracked: set[tuple[int, bytes]] = set()
        self._by_deadline: list[tuple[int, int, bytes]] = []
        self._observer = Observer(Flag.WRITE, self._notice)

    def watch_writes(self, watches: bool) -> None:
        self.engine.observers.set(self._observer, watches)

    def clear(self) -> None:
        self.tracked.clear()
        self._by_deadline.clear()

    def tick(self) -> None:
        for _ in range(_MOST_A_TICK):
            if not self._by_deadline or self._by_deadline[0][0] >= self.engine.keyspace.now:
                return
            _, index, key = heapq.heappop(self._by_deadline)
            self.tracked.remove((index, key))
            if self._track(index, key) == _MISSING:
                self.engine.databases[index].delete([key])

    def _notice(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        if not (connection.caller or connection).replaying:
            for position, _ in command.find_keys(argv):
                self._track(connection.db_index, argv[position])

    def _track(self, index: int, key: bytes) -> int:
        deadline = self.engine.databases[index].deadline(key)
        if deadline >= 0 and (index, key) not in self.tracked:
            self.tracked.add((index, key))
            heapq.heappush(self._by_deadline, (deadline, index, key))
        return deadline
