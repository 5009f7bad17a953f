"""Client-side caching: which clients have read which keys, and telling them of changes."""

from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from russet.engine.client_list import describes
from russet.engine.connection import Connection
from russet.engine.declaration import Command
from russet.engine.flags import Flag
from russet.engine.info import Fields, reports
from russet.engine.part import Part
from russet.engine.policy import Observer
from russet.engine.replies import Reply
from russet.engine.setting_types import Integer
from russet.engine.settings import Setting

if TYPE_CHECKING:
    from russet.engine.engine import Engine, Invalidation

_CHANNEL = b"__redis__:invalidate"
_COMPOUND = int(Flag.COMPOUND)


@dataclass(slots=True)
class Cache:
    """How one client wants to hear of changes."""

    mode: Literal["bcast", "optin", "optout"] | None = None
    redirect: int = 0
    """The ID of the client that hears in its place."""
    no_loop: bool = False
    prefixes: set[bytes] = field(default_factory=set)
    exempt: bool = False
    """CLIENT CACHING has reversed the mode for the next command."""
    redirect_is_broken: bool = False

    @property
    def tracks_reads(self) -> bool:
        return self.mode is None or self.exempt == (self.mode == "optin")


@dataclass(slots=True)
class _Broadcast:
    """The listeners of one prefix."""

    listeners: dict[Connection, None] = field(default_factory=dict)
    changed: dict[bytes, Connection | None] = field(default_factory=dict)
    """The keys that they have yet to hear of, each with the client that alone changed it."""


class Tracking(Part):
    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self.caches: dict[Connection, Cache] = {}
        self.readers = OrderedDict[bytes, set[int]]()
        """By key, oldest first, the IDs of the clients that may hold a copy. Some may have gone."""
        self.reader_count = 0
        self.broadcasts: dict[bytes, _Broadcast] = {}
        self._reads = Observer(Flag.READONLY, self._remember)
        self._next_command = Observer(Flag.ANY, self._end_exemption)
        self._command_end = Observer(Flag.ANY, self._broadcast_when_done)
        engine.on_invalidations.append(self._invalidate)

    def enable(self, connection: Connection, cache: Cache) -> None:
        self.caches[connection] = cache
        for prefix in cache.prefixes:
            self.broadcasts.setdefault(prefix, _Broadcast()).listeners[connection] = None
        connection.observers.set(self._reads, cache.mode != "bcast")
        self.engine.keyspace.set_tracking(True)

    def disable(self, connection: Connection) -> None:
        if (cache := self.caches.pop(connection, None)) is None:
            return
        for prefix in cache.prefixes:
            del self.broadcasts[prefix].listeners[connection]
            if not self.broadcasts[prefix].listeners:
                del self.broadcasts[prefix]
        connection.observers.set(self._reads, False)
        connection.observers.set(self._next_command, False)
        if not self.caches:
            self.engine.keyspace.set_tracking(False)
            self._forget_readers()

    def exempt_next_command(self, connection: Connection) -> None:
        self.caches[connection].exempt = True
        connection.observers.set(self._next_command, True)

    def enforce_limit(self) -> None:
        """Have clients drop the keys that were read first, until the table fits."""
        most = self.engine.settings[TRACKING_TABLE_MAX_KEYS]
        while 0 < most < len(self.readers):
            self._tell_readers(next(iter(self.readers)), None)

    def reset_connection(self, connection: Connection) -> None:
        self.disable(connection)

    def _remember(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        client = connection.caller or connection
        cache = self.caches.get(client)
        # A script's keys are those that its commands read, not those that it declares.
        if cache is None or not cache.tracks_reads or command.bits & _COMPOUND:
            return
        for position, _ in command.find_keys(argv):
            readers = self.readers.setdefault(argv[position], set())
            self.reader_count += client.id not in readers
            readers.add(client.id)
        self.enforce_limit()

    def _end_exemption(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        # A whole transaction or script counts as one command.
        if self.engine.depth > 1 or connection.transaction or command.name.startswith("client|"):
            return
        if cache := self.caches.get(connection):
            cache.exempt = False
        connection.observers.set(self._next_command, False)

    def _invalidate(self, invalidations: list["Invalidation"]) -> None:
        for key, cause in invalidations:
            if key is None:
                self._forget_readers()
                for connection in list(self.caches):
                    self._send(connection, None)
                continue
            writer = cause and (cause.caller or cause)
            if key in self.readers:
                self._tell_readers(key, writer)
            for prefix, broadcast in self.broadcasts.items():
                if key.startswith(prefix):
                    is_alone = broadcast.changed.get(key, writer) is writer
                    broadcast.changed[key] = writer if is_alone else None
        if not self.broadcasts:
            return
        # All the keys that one transaction or script changes go in one message.
        if self.engine.depth:
            self.engine.observers.set(self._command_end, True)
        else:
            self._broadcast()

    def _tell_readers(self, key: bytes, writer: Connection | None) -> None:
        readers = self.readers.pop(key)
        self.reader_count -= len(readers)
        for reader in sorted(readers):
            connection = self.engine.connections.get(reader)
            if connection is None or (cache := self.caches.get(connection)) is None:
                continue
            if cache.mode == "bcast" or (cache.no_loop and connection is writer):
                continue
            if connection is writer and connection.wait:
                # Its blocked command is being served, and the reply goes first.
                self.engine.timers.call_later(0, partial(self._send, connection, [key]))
            else:
                self._send(connection, [key])

    def _forget_readers(self) -> None:
        self.readers.clear()
        self.reader_count = 0

    def _broadcast_when_done(
        self, connection: Connection, command: Command, argv: list[bytes]
    ) -> None:
        if self.engine.depth == 1:
            self.engine.observers.set(self._command_end, False)
            self._broadcast()

    def _broadcast(self) -> None:
        for _, broadcast in sorted(row for row in self.broadcasts.items() if row[1].changed):
            changed, broadcast.changed = sorted(broadcast.changed.items()), {}
            for listener in list(broadcast.listeners):
                hears_own = not self.caches.get(listener, Cache()).no_loop
                if keys := [key for key, writer in changed if hears_own or writer is not listener]:
                    self._send(listener, keys)

    def _send(self, connection: Connection, keys: list[bytes] | None) -> None:
        """`None` stands for every key."""
        if (cache := self.caches.get(connection)) is None:
            return
        target = self.engine.connections.get(cache.redirect) if cache.redirect else connection
        if target is None:
            cache.redirect_is_broken = True
            if connection.protocol == 3:
                connection.send(Reply.push((b"tracking-redir-broken", cache.redirect)))
        elif target.protocol == 3:
            target.send(Reply.push((b"invalidate", keys)))
        elif cache.redirect and target.subscriptions:
            target.send(Reply.push((b"message", _CHANNEL, keys)))


def _apply_limit(engine: "Engine", most: int) -> None:
    if tracking := engine.existing(Tracking):
        tracking.enforce_limit()


TRACKING_TABLE_MAX_KEYS = Setting(
    "tracking-table-max-keys",
    Integer(),
    1_000_000,
    "The most keys whose readers are remembered for client-side caching; 0 sets no limit.",
    apply=_apply_limit,
)


@describes
def _describe(connection: Connection) -> Fields:
    if (cache := connection.engine.part(Tracking).caches.get(connection)) is None:
        return {}
    flags = "t" + "R" * cache.redirect_is_broken + "B" * (cache.mode == "bcast")
    return {"flags": flags, "redir": cache.redirect}


@reports("clients")
def _client_fields(engine: "Engine") -> Fields:
    return {"tracking_clients": len(engine.part(Tracking).caches)}


@reports("stats")
def _stats_fields(engine: "Engine") -> Fields:
    tracking = engine.part(Tracking)
    return {
        "tracking_total_keys": len(tracking.readers),
        "tracking_total_items": tracking.reader_count,
        "tracking_total_prefixes": len(tracking.broadcasts),
    }
