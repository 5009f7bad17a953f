"""Running the operator's notification and reconfiguration scripts.

Status 1, or death by a signal, asks for another try, after a delay that doubles each time.
"""

import asyncio
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from logging import DEBUG, WARNING
from pathlib import Path

from russet._core import monotonic
from russet.sentinel.options import Timing

_MOST_QUEUED = 256
_MOST_RUNNING = 16
_MOST_TRIES = 10
_TRY_AGAIN = 1
_NOT_RUN = 2
_POLL_SECONDS = 0.02


def is_runnable(directory: Path, path: str) -> bool:
    return (directory / path).is_file() and os.access(directory / path, os.X_OK)


async def _exit_status(process: subprocess.Popen[bytes]) -> int:
    while process.poll() is None:
        await asyncio.sleep(_POLL_SECONDS)
    return process.returncode


@dataclass(eq=False)
class Job:
    words: tuple[str, ...]
    starts_at: float
    """When its next try is due or, while it has a `pid`, when this one began."""
    pid: int = 0
    tries: int = 0


class Scripts:
    def __init__(
        self, directory: Path, timing: Timing, report: Callable[[int, str, str], object]
    ) -> None:
        self._directory, self._timing, self._report = directory, timing, report
        self.jobs: dict[Job, asyncio.Task[None]] = {}
        self._places = asyncio.Semaphore(_MOST_RUNNING)

    def run(self, words: tuple[str, ...]) -> None:
        if len(self.jobs) >= _MOST_QUEUED:
            self.jobs.pop(next(job for job in self.jobs if not job.pid)).cancel()
        job = Job(words, monotonic())
        self.jobs[job] = asyncio.create_task(self._see_through(job))

    def close(self) -> None:
        for task in self.jobs.values():
            task.cancel()

    async def _see_through(self, job: Job) -> None:
        while True:
            async with self._places:
                status = await self._try(job)
            if (status >= 0 and status != _TRY_AGAIN) or job.tries == _MOST_TRIES:
                break
            delay = (self._timing.script_retry_delay << (job.tries - 1)) / 1000
            job.starts_at = monotonic() + delay
            await asyncio.sleep(delay)
        del self.jobs[job]
        if status:
            signal, code = max(-status, 0), max(status, 0)
            self._report(WARNING, "-script-error", f"{job.words[0]} {signal} {code}")

    async def _try(self, job: Job) -> int:
        """Give the exit status, or a signal's number negated."""
        job.tries += 1
        path, *arguments = job.words
        try:
            # uvloop's own way to start a process leaves it one of the server's descriptors.
            process = subprocess.Popen([self._directory / path, *arguments], cwd=self._directory)
        except (OSError, ValueError):
            return _NOT_RUN
        job.pid, job.starts_at = process.pid, monotonic()
        self._report(DEBUG, "+script-child", str(job.pid))
        try:
            await asyncio.wait_for(_exit_status(process), self._timing.script_max_runtime / 1000)
        except TimeoutError:
            self._report(WARNING, "-script-timeout", f"{path} {job.pid}")
            process.kill()
        status, job.pid = await _exit_status(process), 0
        self._report(DEBUG, "-script-child", f"{process.pid} {max(status, 0)} {max(-status, 0)}")
        return status
