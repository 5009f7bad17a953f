"""Turning what a master does into its stream."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable

from russet._core import encode_request, strip_annotations
from russet.features.pubsub.channels import PubSub
from russet.kernel.engine import Connection, Engine
from russet.persistence.data import Persistence
from russet.replication.history import History

_MARKS_KEPT = 1024


class Recorder:
    def __init__(self, engine: Engine, history: History, send: Callable[[bytes], object]) -> None:
        self.is_on = False
        self._engine = engine
        self._history = history
        self._send = send
        self._log = engine.part(Persistence).log
        self._messages: list[bytes] = []
        self._marks = deque[tuple[int, int]](maxlen=_MARKS_KEPT)
        """The same instants as offsets in the effects and in the stream, which has other bytes."""

    def start(self) -> None:
        if not self.is_on:
            self._engine.set_effect_sink(self._pass_on, True)
            self._engine.part(PubSub).on_publish.append(self._pass_on_message)
            self.is_on = True
            self._marks.clear()
            self.mark()

    def stop(self) -> None:
        if self.is_on:
            self.flush()
            self._engine.set_effect_sink(self._pass_on, False)
            self._engine.part(PubSub).on_publish.remove(self._pass_on_message)
            self.is_on = False

    def flush(self) -> None:
        """Bring the stream, and its offset, up to the last command that has ended."""
        self._engine.flush_effects()
        if self._messages and not self._engine.is_nested:
            messages, self._messages = self._messages, []
            self._send(b"".join(messages))

    def insert(self, *words: bytes) -> None:
        """Add a command that is for replicas alone."""
        if self.is_on:
            self.flush()
            self._send(encode_request(words))

    def mark(self) -> None:
        self.flush()
        effects = self._engine.keyspace.effect_offset
        if not self._marks or self._marks[-1][0] != effects:
            self._marks.append((effects, self._history.offset))

    def offset_after(self, connection: Connection) -> int:
        """An offset at which a replica has all of a connection's writes."""
        if not connection.effect_offset:
            return 0
        self.mark()
        return self._marks[bisect_left(self._marks, (connection.effect_offset, 0))][1]

    def _pass_on(self, effects: bytes) -> None:
        self._send(strip_annotations(effects))

    def _pass_on_message(
        self, publisher: Connection, channel: bytes, message: bytes, is_sharded: bool
    ) -> None:
        if self._engine.mode == "cluster":  # The bus carries it.
            return
        if not self._engine.replicates_command:
            return
        words = (b"SPUBLISH" if is_sharded else b"PUBLISH", channel, message)
        if not self._log.writer:
            publisher.record_as(*words)
            return
        # As an effect it would be written to disk, so it follows the effects instead.
        if not self._messages:
            self._engine.timers.post(self.flush)
        self._messages.append(encode_request(words))
