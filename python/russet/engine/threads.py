"""Waiting for an engine's own threads, on which the collector may run a host's finalizers."""

import threading
from collections.abc import Callable
from typing import TypeVar

from russet._core import await_thread

T = TypeVar("T")


def wait_for(thread: threading.Thread, wait: Callable[[], T]) -> T:
    """If that thread asks meanwhile for a lock that this one holds, it is refused."""
    return await_thread(thread.ident or 0, wait)


def join(thread: threading.Thread) -> None:
    wait_for(thread, thread.join)
