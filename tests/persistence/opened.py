"""An engine with a data directory, in this process."""

import shutil
from pathlib import Path

from russet.assembly.standard import standard_catalog
from russet.kernel.engine import Engine
from russet.persistence.data import Persistence, ignore_annotation
from tests.support.waiting import eventually
from tests.support.wire import EngineClient, info_fields

PEER_FILES = Path(__file__).with_name("peer_files")
_BUSY = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")


class Opened(EngineClient):
    """It is a client of its engine too. Keywords are settings, with `_` for `-`."""

    def __init__(self, directory, clock=None, on_annotation=ignore_annotation, **settings):
        settings = {"dir": directory, "save": "", "enable_debug_command": "yes", **settings}
        texts = {name.replace("_", "-"): str(value) for name, value in settings.items()}
        self.engine = Engine(
            standard_catalog().parse(texts), standard_catalog(), clock=clock, seed=7
        )
        self.engine.part(Persistence).open(on_annotation=on_annotation)
        super().__init__(self.engine)

    def info(self, name):
        """A field of INFO, after a turn of background work."""
        self.engine.run_timers()
        self.engine.tick()
        return info_fields(self, "persistence")[name]

    def finish_jobs(self):
        eventually(lambda: all(self.info(name) == "0" for name in _BUSY))

    def close(self):
        self.engine.close()


def finish_jobs(client):
    """Wait until a server in another process is neither saving nor rewriting."""
    eventually(lambda: {*map(info_fields(client, "persistence").get, _BUSY)} == {"0"})


def files_in(directory):
    """The bytes of each file but the locks, by its path within the directory."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(directory)): path.read_bytes() for path in sorted(paths)}


def copy_of(directory, name="copy"):
    """What a server that was killed at this instant would leave."""
    copy = directory.with_name(name)
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(directory, copy)
