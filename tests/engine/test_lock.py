"""Python can release only the entries that it has made in the engine lock."""

import pytest

from russet._core import ShieldedLock, is_shielded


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
            lock.stand_aside(-1)
        lock.stand_aside(0)
        assert lock.is_mine
    assert not lock.is_mine
