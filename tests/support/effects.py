"""What an engine hands to its log and its replicas."""

import io

from tests.support.wire import read_reply


class Effects:
    """Listens from the moment that it is made."""

    def __init__(self, engine):
        self._engine = engine
        self._chunks = []
        engine.set_effect_sink(self._chunks.append, True)

    def take(self):
        """The effects since the last call, a line for each, leaving out SELECT."""
        self._engine.flush_effects()
        data = b"".join(self._chunks)
        self._chunks.clear()
        stream, lines = io.BytesIO(data), []
        while stream.tell() < len(data):
            lines.append(b" ".join(read_reply(stream)).decode("latin-1"))
        return [line for line in lines if not line.startswith("SELECT ")]
