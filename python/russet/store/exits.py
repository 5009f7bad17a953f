"""Stores close when the program ends, under any daemon threads that still use them."""

import atexit
import sys
import threading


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
