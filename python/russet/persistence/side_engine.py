"""An engine that serves nobody, in which a file is loaded to be looked at or written anew."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.kernel.engine import Engine

MOST_DATABASES = 65536
"""For a file whose writer's `databases` setting is not known."""

_SHARED = ("databases", "rdbchecksum", "hll-sparse-max-bytes", "rdbcompression")


def settings_like(engine: Engine, *more: str) -> Settings:
    """Those of an engine's settings that decide what a file loads as, and is saved as."""
    shared = map(engine.catalog.setting, (*_SHARED, *more))
    return Settings({setting: engine.settings[setting] for setting in shared})


@contextmanager
def side_engine(
    settings: Settings | None = None, clock: Callable[[], float] = float
) -> Iterator[Engine]:
    """It is held throughout. By default its clock stands at zero, so that nothing expires."""
    engine = Engine(
        settings or standard_catalog().parse({"databases": str(MOST_DATABASES)}),
        standard_catalog(),
        clock=clock,
    )
    try:
        with engine.working():
            try:
                yield engine
            finally:
                engine.keyspace.flush(None, True)
    finally:
        engine.close()
