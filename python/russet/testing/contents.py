"""What a store in memory holds, as a value that can be compared and put back."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from russet._core import Decoder
from russet.declare.replies import CommandError
from russet.declare.settings import Setting
from russet.features.acl.access import Access
from russet.features.acl.user import User
from russet.features.scripting.cache import ScriptCache
from russet.features.scripting.libraries import Libraries, library_sources, replace_libraries
from russet.kernel.engine import Connection, Engine
from russet.store.store import Store


@dataclass(frozen=True, slots=True)
class _Key:
    dumped: bytes
    deadline: int
    """Negative for none."""
    lifetime: int = field(compare=False)
    """What was left of it, in milliseconds. It starts again each time that the key is put back."""


@dataclass(slots=True)
class Contents:
    """Or a change to them, in which `None` stands for what was removed."""

    keys: dict[tuple[int, bytes], _Key | None] = field(default_factory=dict)
    settings: dict[Setting[Any], object] = field(default_factory=dict)
    users: dict[bytes, User | None] = field(default_factory=dict)
    libraries: dict[bytes, bytes | None] = field(default_factory=dict)
    scripts: dict[bytes, bytes | None] = field(default_factory=dict)

    @classmethod
    def of(cls, store: Store) -> Self:
        engine = _engine_of(store)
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

    def put_into(self, store: Store) -> None:
        """In place of what it holds. Clients stay, as do scripts, whose digests code may keep."""
        engine = _engine_of(store)
        with engine.working():
            self._put_settings(engine)
            self._put_code(engine)
            janitor = Connection(engine)
            if any(engine.databases):
                janitor.call([b"FLUSHALL"])
            now = engine.microseconds() // 1000
            for (index, name), key in self.keys.items():
                if key:
                    deadline = None if key.deadline < 0 else now + key.lifetime
                    engine.databases[index].restore(name, key.dumped, deadline)
            for request in (b"CLIENT UNPAUSE", b"CONFIG RESETSTAT", b"SLOWLOG RESET"):
                janitor.call(request.split())

    def _put_settings(self, engine: Engine) -> None:
        defaults = {setting: setting.default for setting in engine.settings.given()}
        wanted = (defaults | self.settings).items()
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


def _engine_of(store: Store) -> Engine:
    if (host := store._open_home().host) is None:
        raise OSError(f"only the process that made {store!r} can empty it between tests")
    return host.engine


def _keys(engine: Engine) -> dict[tuple[int, bytes], _Key | None]:
    found: dict[tuple[int, bytes], _Key | None] = {}
    reader, now = Connection(engine), engine.microseconds() // 1000
    for db in filter(None, engine.databases):
        reader.send(db.keys(b"*"))
        for name in Decoder(None, CommandError).decode(reader.take_output(), True):
            if dumped := db.dump(name, False):
                deadline = db.deadline(name)
                found[db.index, name] = _Key(dumped, deadline, deadline - now)
    return found
