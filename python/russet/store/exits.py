"""Stores close when the program ends, under any daemon threads that still use them."""

import atexit
import functools
import os
import sys
import threading
from typing import Protocol

from russet.store.weak_group import WeakGroup


class _Restable(Protocol):
    @property
    def _is_closed(self) -> bool: ...
    def _rest(self) -> None: ...


DURABLE = WeakGroup[_Restable]()
"""The stores that have a directory."""


def rest_at_worker_exit() -> None:
    """A forked child of multiprocessing ends by `os._exit`, with only that library's exit hooks."""
    processes = sys.modules.get("multiprocessing.process")
    if processes and processes.parent_process():
        _add_worker_hook(os.getpid())


@functools.cache
def _add_worker_hook(process: int) -> None:
    from multiprocessing.util import Finalize

    Finalize(None, _rest_all, exitpriority=-100)  # After the worker has joined its own children.


def _rest_all() -> None:
    # The worker would wait for its threads only after this, and they may still use a store.
    threading._shutdown()  # type: ignore[attr-defined]
    for store in DURABLE:
        if not store._is_closed:
            store._rest()


def refuse_after_exit() -> None:
    """For a finalizer that opens a store as the interpreter stops, when no thread can start."""
    if sys.is_finalizing():
        raise ConnectionRefusedError("a store cannot be opened once the program has ended")


def spare_daemons_at_exit() -> None:
    """Such a thread ends in silence, as it would if it were waiting for a server.

    One that is printing a traceback when the interpreter stops can even abort the process.
    """
    atexit.register(_ignore_lost_connections)


def _ignore_lost_connections() -> None:
    report = threading.excepthook

    def report_others(failure: threading.ExceptHookArgs) -> None:
        if not (failure.thread and failure.thread.daemon and _is_loss(failure.exc_value)):
            report(failure)

    threading.excepthook = report_others


def _is_loss(error: BaseException | None) -> bool:
    while error and not isinstance(error, ConnectionError):
        error = error.__context__
    return error is not None
