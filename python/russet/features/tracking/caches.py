"""Client-side caching: which clients have read which keys, and telling them of changes."""

import sys
from bisect import insort
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

from russet.declare.command import Command
from russet.declare.contributions import Fields, reports
from russet.declare.flags import Flag
from russet.declare.replies import Reply
from russet.declare.setting_types import Integer
from russet.declare.settings import Setting
from russet.features.blocking.waits import WAIT
from russet.kernel.engine import Connection, Engine, Invalidation, Part
from russet.kernel.hooks import Observer

_CHANNEL = b"__redis__:invalidate"
_COMPOUND = int(Flag.COMPOUND)
_Writers: TypeAlias = dict[bytes, Connection | None]
"""Changed keys, each with the client that alone changed it."""


@dataclass(slots=True)
class Cache:
    """How one client wants to hear of changes."""

    mode: Literal["bcast", "optin", "optout"] | None = None
    redirect: int = 0
    """The ID of the client that hears in its place."""
    no_loop: bool = False
    prefixes: list[bytes] = field(default_factory=list)
    """In order."""
    exempt: bool = False
    """CLIENT CACHING has reversed the mode for the next command."""
    redirect_is_broken: bool = False

    @property
    def tracks_reads(self) -> bool:
        return self.mode is None or self.exempt == (self.mode == "optin")


class _Prefixes:
    """The listeners of each prefix. A key costs one lookup for each length that prefixes have."""

    def __init__(self) -> None:
        self.listeners: dict[bytes, dict[Connection, Cache]] = {}
        self._counts = Counter[int]()
        self._lengths: list[int] = []

    def add(self, prefix: bytes, connection: Connection, cache: Cache) -> None:
        if prefix not in self.listeners:
            self.listeners[prefix] = {}
            if not self._counts[len(prefix)]:
                insort(self._lengths, len(prefix))
            self._counts[len(prefix)] += 1
        self.listeners[prefix][connection] = cache

    def remove(self, prefix: bytes, connection: Connection) -> None:
        del self.listeners[prefix][connection]
        if not self.listeners[prefix]:
            del self.listeners[prefix]
            self._counts[len(prefix)] -= 1
            if not self._counts[len(prefix)]:
                self._lengths.remove(len(prefix))

    def of(self, key: bytes) -> Iterator[bytes]:
        for length in self._lengths:
            if length > len(key):
                return
            if (prefix := key[:length]) in self.listeners:
                yield prefix


class Tracking(Part):
    """The keyspace holds the IDs of each key's readers. Some of those clients may have gone."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.caches: dict[Connection, Cache] = {}
        self.prefixes = _Prefixes()
        self._keyspace = engine.keyspace
        self._most_keys = 0
        self._unheard: dict[bytes, _Writers] = {}
        """By prefix, the changes that its listeners have yet to hear of."""
        self._reads = Observer(Flag.READONLY, self._remember)
        self._next_command = Observer(Flag.ANY, self._end_exemption)
        self._command_end = Observer(Flag.ANY, self._broadcast_when_done)
        self.set_limit(engine.settings[TRACKING_TABLE_MAX_KEYS])
        engine.on_invalidations.append(self._invalidate)

    def enable(self, connection: Connection, cache: Cache, prefixes: Iterable[bytes]) -> None:
        """`prefixes` are added to those that the cache has."""
        self.caches[connection] = cache
        for prefix in sorted(prefixes):
            if connection not in self.prefixes.listeners.get(prefix, ()):
                insort(cache.prefixes, prefix)
                self.prefixes.add(prefix, connection, cache)
        connection.observers.set(self._reads, cache.mode != "bcast")
        self._keyspace.set_tracking(True, bool(self.prefixes.listeners))

    def disable(self, connection: Connection) -> None:
        if (cache := self.caches.pop(connection, None)) is None:
            return
        for prefix in cache.prefixes:
            self.prefixes.remove(prefix, connection)
        connection.observers.set(self._reads, False)
        connection.observers.set(self._next_command, False)
        self._keyspace.set_tracking(bool(self.caches), bool(self.prefixes.listeners))
        if not self.caches:
            self._keyspace.forget_readers()

    def exempt_next_command(self, connection: Connection) -> None:
        self.caches[connection].exempt = True
        connection.observers.set(self._next_command, True)

    def set_limit(self, most_keys: int) -> None:
        self._most_keys = most_keys or sys.maxsize
        self._enforce_limit()

    def reset_connection(self, connection: Connection) -> None:
        self.disable(connection)

    def describe(self, connection: Connection) -> Fields:
        if (cache := self.caches.get(connection)) is None:
            return {}
        flags = "t" + "R" * cache.redirect_is_broken + "B" * (cache.mode == "bcast")
        return {"flags": flags, "redir": cache.redirect}

    def _enforce_limit(self) -> None:
        """Have clients drop the keys that were read first, until the table fits."""
        while (key := self._keyspace.surplus_read_key(self._most_keys)) is not None:
            self._tell_readers(key, None)

    def _remember(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        client = connection.caller or connection
        cache = self.caches.get(client)
        # A script's keys are those that its commands read, not those that it declares.
        if cache is None or not cache.tracks_reads or command.bits & _COMPOUND:
            return
        if self._keyspace.add_reader(command.key_names(argv), client.id) > self._most_keys:
            self._enforce_limit()

    def _end_exemption(self, connection: Connection, command: Command, argv: list[bytes]) -> None:
        # A whole transaction or script counts as one command.
        if self.engine.is_nested or connection.in_transaction or command.name.startswith("client|"):
            return
        if cache := self.caches.get(connection):
            cache.exempt = False
        connection.observers.set(self._next_command, False)

    def _invalidate(self, invalidations: list[Invalidation]) -> None:
        for key, cause in invalidations:
            if key is None:
                self._keyspace.forget_readers()
                for connection in list(self.caches):
                    self._send(connection, None)
                continue
            writer = cause and (cause.caller or cause)
            self._tell_readers(key, writer)
            for prefix in self.prefixes.of(key) if self.prefixes.listeners else ():
                writers = self._unheard.setdefault(prefix, {})
                writers[key] = writer if writers.get(key, writer) is writer else None
        if not self._unheard:
            return
        # All the keys that one transaction or script changes go in one message.
        if self.engine.in_command:
            self.engine.observers.set(self._command_end, True)
        else:
            self._broadcast()

    def _tell_readers(self, key: bytes, writer: Connection | None) -> None:
        for reader in self._keyspace.take_readers(key):
            connection = self.engine.connections.get(reader)
            if connection is None or (cache := self.caches.get(connection)) is None:
                continue
            if cache.mode == "bcast" or (cache.no_loop and connection is writer):
                continue
            if connection is writer and WAIT.of(connection):
                # Its blocked command is being served, and the reply goes first.
                self.engine.timers.call_later(0, partial(self._send, connection, [key]))
            else:
                self._send(connection, [key])

    def _broadcast_when_done(
        self, connection: Connection, command: Command, argv: list[bytes]
    ) -> None:
        if not self.engine.is_nested:
            self.engine.observers.set(self._command_end, False)
            self._broadcast()

    def _broadcast(self) -> None:
        unheard, self._unheard = self._unheard, {}
        for prefix, writers in sorted(unheard.items()):
            keys, wrote, ordinary = sorted(writers), set(writers.values()), []
            for listener, cache in list(self.prefixes.listeners.get(prefix, {}).items()):
                if cache.no_loop and listener in wrote:
                    if others := [key for key in keys if writers[key] is not listener]:
                        self._send(listener, others)
                elif cache.redirect:
                    self._send(listener, keys)
                elif listener.protocol == 3:
                    ordinary.append(listener)
            Connection.broadcast(ordinary, Reply.push((b"invalidate", keys)))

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
        elif cache.redirect and target.is_subscriber:
            target.send(Reply.push((b"message", _CHANNEL, keys)))


def _apply_limit(engine: Engine, most: int) -> None:
    if tracking := engine.existing(Tracking):
        tracking.set_limit(most)


TRACKING_TABLE_MAX_KEYS = Setting(
    "tracking-table-max-keys",
    Integer(),
    1_000_000,
    "The most keys whose readers are remembered for client-side caching; 0 sets no limit.",
    apply=_apply_limit,
)


@reports("clients")
def _client_fields(engine: Engine) -> Fields:
    return {"tracking_clients": len(engine.part(Tracking).caches)}


@reports("stats")
def _stats_fields(engine: Engine) -> Fields:
    keys, items = engine.keyspace.count_readers()
    return {
        "tracking_total_keys": keys,
        "tracking_total_items": items,
        "tracking_total_prefixes": len(engine.part(Tracking).prefixes.listeners),
    }
