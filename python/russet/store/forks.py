"""Carrying open stores across a fork. The child becomes a guest of its parent."""

import contextlib
import os
import threading

from russet._core import restore_signal_handlers
from russet.store.home import ADMISSION, HOMES
from russet.store.socket_link import drop_inherited_sockets

_forking = threading.local()


def _before() -> None:
    # With these held, no descriptor is opened that the child would not know to drop.
    _forking.locks = locks = contextlib.ExitStack()
    ADMISSION.acquire()
    for home in sorted(HOMES, key=id):
        home.prepare_for_fork()
        locks.enter_context(home.lock)
        if home.host:
            locks.enter_context(home.host.engine.lock)


def _in_parent() -> None:
    _forking.locks.close()
    ADMISSION.release()


def _in_child() -> None:
    ADMISSION.release()
    restore_signal_handlers()
    drop_inherited_sockets()
    for home in HOMES:
        home.continue_in_child()


def follow_forks() -> None:
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
