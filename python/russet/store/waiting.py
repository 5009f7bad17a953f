"""How a caller waits. Under gevent or eventlet, that blocks only the caller's greenlet.

Both patch the standard modules, so going through those is all that it takes to cooperate.
"""

import os
import select
import selectors
import time
from types import BuiltinFunctionType

from russet._core import is_shielded
from russet.kernel import unpatched
from russet.kernel.threads import is_own_thread


def is_among_greenlets() -> bool:
    """Behind a shield it is not: another greenlet would run inside this one's work."""
    is_patched = not isinstance(select.select, BuiltinFunctionType)
    return is_patched and not (is_shielded() or is_own_thread())


def pause(seconds: float) -> None:
    (time.sleep if is_among_greenlets() else unpatched.time.sleep)(seconds)


def wait_for_descriptor(descriptor: int, seconds: float | None, *, writes: bool = False) -> None:
    """Until it can be read or, with `writes`, written to. It may be closed meanwhile."""
    if not is_among_greenlets():
        poll_descriptor(descriptor, seconds, writes=writes)
        return
    # The hub watches a duplicate, which nobody else can close under it.
    duplicate = os.dup(descriptor)
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(duplicate, selectors.EVENT_READ | selectors.EVENT_WRITE * writes)
            selector.select(seconds)
    finally:
        os.close(duplicate)


def poll_descriptor(descriptor: int, seconds: float | None, *, writes: bool = False) -> int:
    """Block the thread, and give the events."""
    poll = unpatched.select.poll()
    poll.register(descriptor, unpatched.select.POLLIN | unpatched.select.POLLOUT * writes)
    found = poll.poll(None if seconds is None else min(seconds * 1000, 2**31 - 1))
    return found[0][1] if found else 0
