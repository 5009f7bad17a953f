"""Other programs that have a store open."""

import contextlib
import os

from benches.harness.servers import CLIENT_CORE, SERVER_CORE
from tests.support.programs import Program


def on_both_cores():
    os.sched_setaffinity(0, {CLIENT_CORE, SERVER_CORE})


@contextlib.contextmanager
def unpinned():
    """For a measure of several processes, which the kernel is left to place."""
    before = os.sched_getaffinity(0)
    on_both_cores()
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def opener(path, then="sys.stdin.read()", **settings):
    """It opens the store, and runs `then`. A keeper that it starts has the servers' core."""
    source = f"r = russet.Redis(sys.argv[1], **{settings})\nprint('open')\n{then}"
    with Program(
        source, path, preexec_fn=lambda: os.sched_setaffinity(0, {SERVER_CORE})
    ) as program:
        assert program.line() == "open"
        yield program
