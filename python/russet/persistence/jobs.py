"""Writing a snapshot in the background, and the record of how that went."""

from collections.abc import Callable
from dataclasses import dataclass

from russet._core import Snapshot, monotonic
from russet.kernel.engine import Engine
from russet.kernel.threads import Thread


class Job:
    """Runs `work` on a thread, and then `on_end` with the engine held."""

    def __init__(
        self,
        engine: Engine,
        snapshot: Snapshot,
        work: Callable[[], object],
        on_end: Callable[["Job"], object],
    ) -> None:
        self.snapshot = snapshot
        self.started = monotonic()
        self.error: Exception | None = None
        self.is_cancelled = False
        self._engine = engine
        self._work = work
        self._on_end: Callable[[Job], object] | None = on_end
        self._thread: Thread | None = None

    def start(self) -> None:
        try:
            self._thread = Thread("russet-save", self._work_and_report)
        except RuntimeError:  # The system has no thread to spare, and the data still needs saving.
            self.run()

    def run(self) -> None:
        """Do the work on this thread instead."""
        self._attempt()
        self.wait()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()
        on_end, self._on_end = self._on_end, None
        if on_end:
            on_end(self)

    def cancel(self) -> None:
        """Stop it, unless it is about to succeed."""
        self.is_cancelled = True
        self.snapshot.cancel()
        self.wait()

    def disown(self) -> None:
        self._thread = self._on_end = None

    def _attempt(self) -> None:
        try:
            self._work()
        except Exception as error:
            self.error = error

    def _work_and_report(self) -> None:
        self._attempt()
        self._engine.timers.post(self.wait)


@dataclass(slots=True)
class Track:
    """How the jobs of one kind have gone."""

    started: int = 0
    failures: int = 0
    """Since the last success."""
    last_seconds: int = -1
    last_ended: float = 0.0
    last_bytes_copied: int = 0

    def note_failure(self) -> None:
        self.failures += 1
        self.last_ended = monotonic()

    def note_success(self, job: Job) -> None:
        self.failures = 0
        self.last_ended = monotonic()
        self.last_seconds = int(self.last_ended - job.started)
        self.last_bytes_copied = job.snapshot.bytes_copied

    def may_try(self, longest_pause: float) -> bool:
        """The pause after a failure doubles from half a second."""
        pause: float = min(2 ** min(self.failures, 20) / 4, longest_pause)
        return not self.failures or monotonic() - self.last_ended >= pause
