"""Python can release only the entries that it has made in the engine lock."""

import contextlib

import pytest

from russet._core import Keyspace, LuaVm, ShieldedLock, is_shielded, uninterrupted
from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.kernel.engine import Connection, Engine


@pytest.mark.parametrize(
    "hold",
    [ShieldedLock.run_for_host, lambda lock, work: lock.run_within(1, work)],
    ids=["run_for_host", "run_within"],
)
def test_exit_cannot_release_what_rust_holds(hold):
    lock, seen = ShieldedLock(), []

    def try_to_release():
        with lock:
            pass
        with pytest.raises(RuntimeError, match="not taken by `__enter__`"):
            lock.__exit__()
        seen.append((lock.is_mine, is_shielded()))

    hold(lock, try_to_release)
    assert seen == [(True, True)]
    assert (lock.is_mine, is_shielded()) == (False, False)


def test_an_invalid_pause_leaves_the_lock_held():
    lock = ShieldedLock()
    with lock:
        with pytest.raises(ValueError, match="negative"):
            lock.yield_to_waiters(-1)
        lock.yield_to_waiters(0)
        assert lock.is_mine
    assert not lock.is_mine


def test_a_panic_lowers_the_shield_and_releases_the_lock():
    lock, vm = ShieldedLock(), LuaVm(Keyspace(1, 7), 1 << 24, (8, 8, 0))
    script, engine = vm.compile_script(b"return 1"), Engine(Settings(), standard_catalog())

    def panic():
        script.run(b"name", 1, [], None, Connection(engine), 0)  # More keys than words.

    @contextlib.contextmanager
    def panicking():
        yield panic()

    for attempt in (lambda: uninterrupted(panic), lock.around(panicking()).__enter__):
        with pytest.raises(BaseException, match="mid > len"):
            attempt()
        assert (lock.is_mine, is_shielded()) == (False, False)
    engine.close()
