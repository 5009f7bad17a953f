"""Carrying open stores across a fork. The child becomes a guest of its parent."""

import os

from russet._core import ShieldedLock, forget_other_threads
from russet.kernel.unpatched import thread
from russet.store.backend import ADMISSION, BACKENDS
from russet.store.inheritance import NO_FORK, close_inherited

_forking = thread._local()


def _before() -> None:
    # With these held, no descriptor is opened that the child would not know to drop.
    _forking.locks = []
    _hold(ADMISSION)
    for backend in sorted(BACKENDS, key=id):
        backend.prepare_for_fork()
        _hold(backend.lock)
        if owner := backend.owner:
            _hold(owner.engine.lock)
    _hold(NO_FORK)


def _hold(lock: ShieldedLock) -> None:
    lock.__enter__()
    _forking.locks.append(lock)


def _in_parent() -> None:
    for lock in reversed(_forking.locks):
        lock.__exit__()


def _in_child() -> None:
    forget_other_threads()
    close_inherited()
    for backend in BACKENDS:
        backend.continue_in_child()
    for lock in _forking.locks:
        lock.forget_other_threads()
        lock.__exit__()


def follow_forks() -> None:
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
