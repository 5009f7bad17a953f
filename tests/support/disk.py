"""A disk that a test can watch, stall and break, for programs in processes of their own.

A program that is started with `disk.environment` has disk.c preloaded, and asks before each step
that it takes under `disk.root`, in Python or in Rust. `disk.before` is called with the step, on a
thread of its own. It may wait, and may raise `OSError` to make the step fail with that errno:

    def before(step):
        if step.kind == "sync" and step.path.name.endswith(".incr.aof"):
            raise OSError(errno.EIO, "")

    disk.before = before
    ServerProcess("russet", disk.root, appendonly="yes").start(env=disk.environment)
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.servers import system_program


class Step(NamedTuple):
    kind: str
    """One of write, sync, truncate, rename and remove."""
    path: Path
    """For a rename, the new one."""


def compile_library(directory):
    if sys.platform != "linux":
        pytest.skip("the test disk needs LD_PRELOAD and /proc")
    library, source = directory / "disk.so", Path(__file__).with_suffix(".c")
    flags = ["-shared", "-fPIC", "-Wall", "-o", library, source, "-ldl"]
    subprocess.run([system_program("cc", "gcc"), *flags], check=True)
    return library


class Disk:
    def __init__(self, library, root):
        self.root = root.resolve()
        self.before = lambda step: None
        self._library = library
        self._answers = []

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            address = f"{stack.enter_context(tempfile.TemporaryDirectory(dir='/tmp'))}/disk"
            listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            listener.bind(address)
            listener.listen()
            threads = stack.enter_context(ThreadPoolExecutor(32))
            acceptor = threading.Thread(target=self._accept, args=(listener, threads))
            acceptor.start()
            stack.callback(acceptor.join)
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            self._stack = stack.pop_all()
        self.environment = os.environ | {
            "LD_PRELOAD": str(self._library),
            "TEST_DISK_ROOT": str(self.root),
            "TEST_DISK_SOCKET": address,
        }
        return self

    def __exit__(self, *exception):
        self._stack.close()
        for answer in self._answers:
            answer.result()  # A mistake in `before` fails the test.

    def _accept(self, listener, threads):
        with contextlib.suppress(OSError):
            while True:
                self._answers.append(threads.submit(self._answer, listener.accept()[0]))

    def _answer(self, line):
        with line, contextlib.suppress(ConnectionError):  # The program may have been killed.
            kind, _, path = os.fsdecode(line.recv(8192)).partition(" ")
            try:
                if kind:
                    self.before(Step(kind, Path(path)))
            except OSError as error:
                line.send(bytes([error.errno]))
            else:
                line.send(b"\0")
