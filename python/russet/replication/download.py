"""Receiving a master's snapshot and reading it on the side, while the old data is still served."""

import io

from russet._core import LoadedSnapshot
from russet.kernel.engine import Engine
from russet.replication.channel import Channel
from russet.replication.scratch import has_directory, scratch_file
from russet.replication.settings import DISKLESS_LOAD
from russet.replication.threads import Background


class Download:
    """Made with the engine held. `run` is for the link's thread, and needs no hold."""

    def __init__(self, engine: Engine, channel: Channel) -> None:
        self.size = 0
        """That of the whole snapshot, if the master has said."""
        self.received = 0
        self._engine = engine
        self._channel = channel
        policy, is_empty = engine.settings[DISKLESS_LOAD], not any(map(len, engine.databases))
        wants_file = policy == "disabled" or (policy == "on-empty-db" and not is_empty)
        self._uses_file = wants_file and has_directory(engine)

    def run(self) -> LoadedSnapshot:
        with scratch_file(self._engine) if self._uses_file else io.BytesIO() as file:
            self.size, pieces = self._channel.read_snapshot()
            for piece in pieces:
                file.write(piece)
                self.received += len(piece)
            file.flush()
            content = file.getvalue() if isinstance(file, io.BytesIO) else file
            loading = Background(lambda: LoadedSnapshot(self._engine.keyspace, content))
            return loading.result(self._channel.show_life)
