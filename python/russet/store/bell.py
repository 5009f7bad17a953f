"""Waking one thread from anywhere."""

import contextlib
import queue


class Bell:
    """For `threading.Event`, which a KeyboardInterrupt or a finalizer can leave locked."""

    def __init__(self) -> None:
        self._rings: queue.SimpleQueue[None] = queue.SimpleQueue()

    @property
    def has_rung(self) -> bool:
        return not self._rings.empty()

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)

    def wait(self, seconds: float | None) -> None:
        """Return once it has rung, or the time is up. That ring is then forgotten."""
        with contextlib.suppress(queue.Empty):
            self._rings.get(timeout=None if seconds is None else max(seconds, 0))

    def forget(self) -> None:
        if self.has_rung:
            self.wait(0)
