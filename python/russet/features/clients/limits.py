"""How much a client may leave unread or send ahead, and how much all clients may hold together."""

import logging
from collections.abc import Sized
from typing import Literal, NamedTuple, TypeAlias

from russet._core import monotonic
from russet.declare.contributions import Fields, reports
from russet.declare.setting_types import Integer, Several, Size, SizeOrPercentage
from russet.declare.settings import Setting
from russet.features.memory.limit import MAXMEMORY
from russet.features.pubsub.channels import PubSub
from russet.kernel.client_list import buffered_bytes
from russet.kernel.engine import Connection, Engine, Part

log = logging.getLogger("russet")

ClientClass: TypeAlias = Literal["normal", "slave", "pubsub"]

_CLASSES: dict[str, ClientClass] = {
    "normal": "normal",
    "slave": "slave",
    "replica": "slave",
    "pubsub": "pubsub",
}
_UNLIMITED = 2**63 - 1
_LEAST_TOTAL_LIMIT = 128 << 10
"""Below it, no client could stay long enough to raise the limit again."""


class Limit(NamedTuple):
    """In bytes, with 0 for none. `soft` may be passed for `seconds`."""

    hard: int
    soft: int
    seconds: int


Limits: TypeAlias = dict[ClientClass, Limit]


class _LimitsType(Several):
    empty_word = "0"

    def parse(self, text: str) -> Limits:
        words = text.split()
        if len(words) % 4:
            raise ValueError("Wrong number of arguments in buffer limit configuration.")
        return dict(self._parse_one(*words[at : at + 4]) for at in range(0, len(words), 4))

    def render(self, value: Limits) -> str:
        return " ".join(word for line in _to_lines(value) for word in line)

    def _parse_one(self, *words: str) -> tuple[ClientClass, Limit]:
        name, hard, soft, seconds = words
        if name.lower() not in _CLASSES:
            raise ValueError("Invalid client class specified in buffer limit configuration.")
        try:
            limit = Limit(Size().parse(hard), Size().parse(soft), Integer().parse(seconds))
        except ValueError:
            raise ValueError(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration."
            ) from None
        return _CLASSES[name.lower()], limit


def _to_lines(limits: Limits) -> list[list[str]]:
    return [[name, *map(str, limit)] for name, limit in limits.items()]


class OutputLimits(Part):
    """The Rust loop enforces the hard limits as output grows; the soft ones are checked here."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._others: set[Connection] = set()
        """The connections that are not of the normal class."""
        self._over_since: dict[Connection, float] = {}
        self._deferred: dict[Connection, Sized] = {}
        self.least_for_replicas = 0
        """A replica's hard limit must leave room for a partial resync."""
        engine.on_connect.append(self.classify)
        engine.part(PubSub).on_mode_change.append(self.classify)

    def classify(self, connection: Connection) -> None:
        """Due whenever a connection's `kind` changes."""
        if connection.kind == "normal" or connection.released:
            self._others.discard(connection)
        else:
            self._others.add(connection)
        hard = 0 if connection in self._deferred else self._limit(connection).hard
        connection.output_limit = hard or _UNLIMITED

    def defer(self, connection: Connection, output: Sized | None) -> None:
        """While a replica is sent a snapshot, its limits apply to the output that waits behind."""
        self._deferred.pop(connection, None)
        if output is not None:
            self._deferred[connection] = output
        self.classify(connection)

    def follow_setting(self) -> None:
        for connection in self.engine.connections.values():
            self.classify(connection)

    def tick(self) -> None:
        watches_all, now = self.engine.settings[OUTPUT_LIMITS]["normal"].soft, monotonic()
        self._over_since = {
            connection: self._over_since.get(connection, now)
            for connection in (self.engine.connections.values() if watches_all else self._others)
            if (size := self._unsent(connection)) and 0 < self._limit(connection).soft <= size
        }
        for connection, since in list(self._over_since.items()):
            if now - since > self._limit(connection).seconds:
                connection.overflow("output")
        for connection, output in list(self._deferred.items()):
            if 0 < self._limit(connection).hard < len(output):
                connection.overflow("output")

    def release_connection(self, connection: Connection) -> None:
        self._others.discard(connection)
        self._deferred.pop(connection, None)

    def _unsent(self, connection: Connection) -> int:
        deferred = self._deferred.get(connection)
        return connection.output_size if deferred is None else len(deferred)

    def _limit(self, connection: Connection) -> Limit:
        limit = self.engine.settings[OUTPUT_LIMITS][_CLASSES.get(connection.kind, "normal")]
        if connection.kind == "replica" and 0 < limit.hard < self.least_for_replicas:
            return limit._replace(hard=self.least_for_replicas)
        return limit


class ClientEviction(Part):
    """Closes the clients with the largest buffers, until the rest fit in `maxmemory-clients`."""

    def tick(self) -> None:
        if not (limit := self._limit()):
            return
        clients = filter(_may_be_evicted, self.engine.connections.values())
        sizes = {client: size for client in clients if (size := buffered_bytes(client))}
        excess = sum(sizes.values()) - limit
        for client in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess <= 0:
                break
            excess -= sizes[client]
            log.warning("Closing client %s (%s) for maxmemory-clients", client.id, client.address)
            self.engine.counters["evicted_clients"] += 1
            client.abort()

    def _limit(self) -> int:
        limit = self.engine.settings[MAXMEMORY_CLIENTS]
        if limit < 0:
            limit = self.engine.settings[MAXMEMORY] * -limit // 100
        return limit and max(limit, _LEAST_TOTAL_LIMIT)


def _may_be_evicted(client: Connection) -> bool:
    return not (client.no_evict or client.peer or client.descriptor < 0)


@reports("stats")
def _report(engine: Engine) -> Fields:
    return {"evicted_clients": engine.counters["evicted_clients"]}


MAXMEMORY_CLIENTS = Setting(
    "maxmemory-clients",
    SizeOrPercentage(),
    0,
    "The most that clients' buffers take together, in bytes or as a share of maxmemory.",
    apply=lambda engine, _: engine.part(ClientEviction),
)
OUTPUT_LIMITS: Setting[Limits] = Setting(
    "client-output-buffer-limit",
    _LimitsType(),
    {
        "normal": Limit(0, 0, 0),
        "slave": Limit(256 << 20, 64 << 20, 60),
        "pubsub": Limit(32 << 20, 8 << 20, 60),
    },
    "For a class of client: the hard limit, the soft limit, and the seconds of the soft one.",
    apply=lambda engine, _: engine.part(OutputLimits).follow_setting(),
    merge=lambda current, new: current | new,
    to_lines=_to_lines,
)
QUERY_BUFFER_LIMIT = Setting(
    "client-query-buffer-limit",
    Size(2**20),
    2**30,
    "The most bytes of requests that a client may have waiting.",
    apply=lambda engine, size: setattr(engine, "query_buffer_limit", size),
)
