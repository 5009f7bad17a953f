"""Servers pinned to a core of their own, and what the kernel knows of their cost. Linux only."""

import contextlib
import ctypes
import os
import shutil
import tempfile
import time
from itertools import islice
from pathlib import Path

import psutil

from tests.support.modules import module_path
from tests.support.servers import ServerProcess
from tests.support.wire import Error

SERVERS = ("russet", "redis", "valkey")
CLIENT_CORE, SERVER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
BATCH = 1000
FILL_BYTES = 16_000


def pin_to(core):
    return lambda: os.sched_setaffinity(0, {core})


def cpu_seconds(pid):
    """User and system time of all a process's threads, and of its children that have ended."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    times = psutil.Process(pid).cpu_times()
    return time.clock_gettime(clock.value) + times.children_user + times.children_system


def resident_bytes(pid, field="VmRSS"):
    """`VmHWM` gives the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) << 10


class Server(ServerProcess):
    """A server on the server's core, in a directory that goes when its `with` block ends."""

    def __init__(self, kind, *arguments, **settings):
        self._top = tempfile.mkdtemp(prefix="russet-bench-")
        super().__init__(kind, Path(self._top, "data"), *arguments, **settings)

    def launch(self, **popen):
        return super().launch(**{"preexec_fn": pin_to(SERVER_CORE), **popen})

    def __exit__(self, *exception):
        super().__exit__(*exception)
        shutil.rmtree(self._top, ignore_errors=True)

    def __call__(self, *words):
        """Run one command on a new connection."""
        return self.run_all([words])

    def run_all(self, requests):
        """Pipeline any number of commands, none of which may fail, and give the last reply."""
        requests, replies = iter(requests), [None]
        with self.client() as client:
            client.socket.settimeout(600)
            while batch := list(islice(requests, BATCH)):
                replies = client.pipeline(batch)
                failures = [reply for reply in replies if isinstance(reply, Error)]
                assert not failures, f"{self.kind} answered {failures[0].text}"
        return replies[-1]

    def fill(self, words, stop, start=0):
        """Run a command whose reply is one line for each number, far faster than `run_all`.

        A word may hold the number at a fixed width, as `key:%07d` does.
        """
        words = [str(word).encode() for word in words]
        lengths = (len(word % 0 if b"%" in word else word) for word in words)
        bulks = (b"$%d\r\n%b\r\n" % pair for pair in zip(lengths, words, strict=True))
        template = b"*%d\r\n" % len(words) + b"".join(bulks)
        places, step = template.count(b"%"), max(FILL_BYTES // len(template), 1)
        with self.client() as client:
            for first in range(start, stop, step):
                numbers = range(first, min(first + step, stop))
                client.write(b"".join([template % ((n,) * places) for n in numbers]))
                replies = b""
                while replies.count(b"\n") < len(numbers):
                    replies += (more := client.stream.read1(1 << 16))
                    assert more, f"{self.kind} closed the connection"
                assert b"-" not in replies, f"{self.kind} answered {replies[:200]}"

    def cpu_seconds(self):
        return cpu_seconds(self.process.pid)

    def resident_bytes(self, field="VmRSS"):
        return resident_bytes(self.process.pid, field)


@contextlib.contextmanager
def running(kinds=SERVERS, **settings):
    """One server of each kind, by kind. Keywords are settings, with `_` for `-`."""
    with contextlib.ExitStack() as stack:
        yield {kind: stack.enter_context(Server(kind, **settings)) for kind in kinds}


def beside_module(name, **settings):
    """russet, and Redis with one of its modules, as `running` gives them."""
    return running(("russet", "redis"), loadmodule=module_path(name), **settings)
