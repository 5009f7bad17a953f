"""Taking a snapshot of an engine, and loading one into it. The caller holds the engine."""

from collections.abc import Mapping

from russet._core import LoadedSnapshot, Snapshot, __version__
from russet.declare.replies import raw
from russet.features.scripting.libraries import library_sources, replace_libraries
from russet.kernel.directory import Entry
from russet.kernel.engine import Engine
from russet.kernel.info import REDIS_VERSION
from russet.persistence.errors import explained
from russet.persistence.files import whole_file
from russet.persistence.settings import RDB_KEY_SAVE_DELAY, RDBCHECKSUM, RDBCOMPRESSION


def take_snapshot(engine: Engine, aux: Mapping[str, object]) -> Snapshot:
    """The data as it is now, which any thread may write once."""
    keyspace, settings = engine.keyspace, engine.settings
    fields = {
        "redis-ver": REDIS_VERSION,
        "redis-bits": 64,
        "russet-ver": __version__,
        "ctime": engine.microseconds() // 1_000_000,
        "used-mem": keyspace.used_memory,
        **aux,
    }
    return Snapshot(
        keyspace,
        [(raw(name), raw(str(value))) for name, value in fields.items()],
        library_sources(engine),
        compresses=settings[RDBCOMPRESSION],
        has_checksum=settings[RDBCHECKSUM],
        key_delay=max(settings[RDB_KEY_SAVE_DELAY], 0),
    )


def write_draft(snapshot: Snapshot, path: Entry, *, syncs: bool = True) -> None:
    """A file that is whole and on disk, or absent. Any thread may do this, with no hold."""
    with whole_file(path) as file:
        snapshot.write(file, syncs=syncs)


def write_base(snapshot: Snapshot, path: Entry) -> None:
    """The same for the start of a log, which Redis and Valkey both load."""
    with whole_file(path) as file:
        file.write(snapshot.write(file, portable=True, syncs=True))


def read_snapshot(engine: Engine, path: Entry, *, keeps_expired: bool) -> LoadedSnapshot:
    """Read a file on the side. This alone needs no hold on the engine, and suits any thread."""
    with explained("load", path), path.open("rb") as file:
        return LoadedSnapshot(
            engine.keyspace,
            file,
            keeps_expired=keeps_expired,
            verifies=engine.settings[RDBCHECKSUM],
        )


def adopt_snapshot(engine: Engine, loaded: LoadedSnapshot) -> None:
    """Replace the keys and the functions, or raise `CommandError` and replace neither."""
    replace_libraries(engine, loaded.libraries)
    loaded.adopt()
