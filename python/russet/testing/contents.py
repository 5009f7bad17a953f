"""What a store in memory holds, as a value that can be compared and put back."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeAlias

from russet._core import Db, Decoder, Reply
from russet.declare.replies import CommandError
from russet.declare.settings import Setting
from russet.features.acl.access import Access
from russet.features.acl.user import User
from russet.features.pubsub.notifications import NOTIFY_KEYSPACE_EVENTS
from russet.features.scripting.cache import ScriptCache
from russet.features.scripting.libraries import Libraries, library_sources, replace_libraries
from russet.kernel.engine import Connection, Engine
from russet.replication.failover import Failover
from russet.replication.role import Replication
from russet.replication.settings import REPLICAOF
from russet.store.store import Store
from russet.types.hash import native as hashes

Place: TypeAlias = tuple[int, bytes]
"""A database and the name of a key."""

_CLEARINGS = (
    *(b"CLIENT UNPAUSE", b"CONFIG RESETSTAT", b"SLOWLOG RESET"),
    *(b"LATENCY RESET", b"ACL LOG RESET"),
)


@dataclass(frozen=True, slots=True)
class Key:
    """What was left of its time to live, and of its fields', starts again when it is put back."""

    dumped: bytes
    deadline: int
    """Negative for none."""
    taken_at: int = field(compare=False)
    hash_fields: tuple[tuple[bytes, bytes, int], ...] = field(compare=False)
    """Names, values and deadlines, if any field has one. A dump's deadlines cannot be moved."""

    @classmethod
    def of(cls, engine: Engine, db: Db, name: bytes) -> Self | None:
        if not (dumped := db.dump(name, False)):
            return None
        return cls(dumped, db.deadline(name), engine.keyspace.now, _timed_fields(engine, db, name))

    def has_lapsed(self, now: int) -> bool:
        """Whether it, or a field of it, has expired since."""
        return any(0 <= each < now for each in (self.deadline, *(f[2] for f in self.hash_fields)))

    def put_into(self, engine: Engine, db: Db, name: bytes) -> None:
        delay = engine.keyspace.now - self.taken_at
        if not self.hash_fields:
            db.restore(name, self.dumped, None if self.deadline < 0 else self.deadline + delay)
            return
        hashes.set(db, name, [word for each in self.hash_fields for word in each[:2]])
        for field_name, _, deadline in self.hash_fields:
            if deadline >= 0:
                hashes.expire(db, name, [field_name], deadline + delay, b"")
        if self.deadline >= 0:
            db.expire(name, self.deadline + delay, False, False, False, False)


@dataclass(slots=True)
class Contents:
    """Or a change to them, in which `None` stands for what was removed."""

    keys: dict[Place, Key | None] = field(default_factory=dict)
    settings: dict[Setting[Any], object] = field(default_factory=dict)
    users: dict[bytes, User | None] = field(default_factory=dict)
    libraries: dict[bytes, bytes | None] = field(default_factory=dict)
    scripts: dict[bytes, bytes | None] = field(default_factory=dict)

    @classmethod
    def of(cls, store: Store) -> Self:
        engine = engine_of(store)
        with engine.working():
            libraries, scripts = engine.existing(Libraries), engine.existing(ScriptCache)
            return cls(
                _keys(engine),
                engine.settings.given(),
                dict(engine.part(Access).users),
                {name: each.source for name, each in libraries.libraries.items()}
                if libraries
                else {},
                dict(scripts.sources) if scripts else {},
            )

    def since(self, earlier: Self) -> Self:
        """The change that leads from `earlier` to these."""
        return type(self)(
            *(
                {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
                for old, new in zip(earlier._tables(), self._tables(), strict=True)
            )
        )

    def __or__(self, change: Self) -> Self:
        return type(self)(*map(dict.__or__, self._tables(), change._tables()))

    def put_into(self, store: Store, put_keys: Callable[[Engine], object]) -> None:
        """In place of what it holds. Clients stay, as do scripts, whose digests code may keep."""
        engine = engine_of(store)
        with engine.working():
            master: Any = self.settings.get(REPLICAOF, ())
            _stop_following(engine, unless=master)
            self._put_settings(engine)
            engine.sweeps_expired = True
            janitor = Connection(engine)
            if engine.role == "master":  # A replica's data is its master's.
                self._put_code(engine)
                if any(engine.databases):
                    janitor.call([b"FLUSHALL"])
                _put_unannounced(engine, put_keys)
                if master:
                    engine.part(Replication).follow(master[0], int(master[1]))
            for request in _CLEARINGS:
                janitor.call(request.split())

    def _put_settings(self, engine: Engine) -> None:
        defaults = {setting: setting.default for setting in engine.settings.given()}
        wanted = [each for each in (defaults | self.settings).items() if each[0] is not REPLICAOF]
        engine.settings.change(engine, {s: v for s, v in wanted if engine.settings[s] != v})
        access = engine.part(Access)
        users = {name: user for name, user in self.users.items() if user}
        if users != access.users:
            access.change(users.values(), removed=access.users.keys() - users.keys())

    def _put_code(self, engine: Engine) -> None:
        if (sources := list(filter(None, self.libraries.values()))) != library_sources(engine):
            replace_libraries(engine, sources)
        for digest, source in self.scripts.items():
            if source is not None and digest not in engine.part(ScriptCache).scripts:
                engine.part(ScriptCache).load(source, evictable=False)

    def _tables(self) -> list[dict[Any, Any]]:
        return [getattr(self, each.name) for each in fields(self)]


def engine_of(store: Store) -> Engine:
    if (owner := store._open_backend().owner) is None:
        raise OSError(f"only the process that made {store!r} can empty it between tests")
    return owner.engine


def _stop_following(engine: Engine, unless: tuple[str, ...]) -> None:
    if (failover := engine.existing(Failover)) and failover.is_running:
        failover.end("the test has ended")
    if engine.settings[REPLICAOF] != unless:
        engine.part(Replication).promote()


def _put_unannounced(engine: Engine, put_keys: Callable[[Engine], object]) -> None:
    """A subscriber has heard of these writes once already."""
    classes = engine.settings[NOTIFY_KEYSPACE_EVENTS]
    engine.settings.change(engine, {NOTIFY_KEYSPACE_EVENTS: frozenset()})
    try:
        put_keys(engine)
    finally:
        engine.settings.change(engine, {NOTIFY_KEYSPACE_EVENTS: classes})


def _keys(engine: Engine) -> dict[Place, Key | None]:
    return {
        (db.index, name): key
        for db in filter(None, engine.databases)
        for name in _words(engine, db.keys(b"*"))
        if (key := Key.of(engine, db, name))
    }


def _timed_fields(engine: Engine, db: Db, name: bytes) -> tuple[tuple[bytes, bytes, int], ...]:
    if db.type_of(name, False) != "hash":
        return ()
    words = _words(engine, hashes.contents(db, name, True, True))
    deadlines = hashes.deadlines(db, name, words[::2], 0, 1)
    is_timed = max(deadlines, default=-1) >= 0
    return tuple(zip(words[::2], words[1::2], deadlines, strict=True)) if is_timed else ()


def _words(engine: Engine, reply: Reply) -> list[bytes]:
    reader = Connection(engine)
    reader.send(reply)
    return list(Decoder(None, CommandError).decode(reader.take_output(), True))
