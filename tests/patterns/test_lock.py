import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis.exceptions import ConnectionError, LockNotOwnedError

from russet.patterns import Lock, LockLostError
from tests.patterns import workers
from tests.patterns.targets import count_commands, impatient
from tests.support.waiting import eventually


def key_of(name):
    return f"russet:{{lock:{name}/}}"


def in_another_thread(function):
    with ThreadPoolExecutor() as pool:
        return pool.submit(function).result()


def test_processes_lose_no_update_and_see_rising_tokens(target, r, name, race):
    race(workers.add_under_lock, target, name, 25)
    tokens = [int(token) for token in r.lrange(f"{name}:tokens", 0, -1)]
    assert r.get(f"{name}:count") == b"100"
    assert tokens == sorted(set(tokens))


def test_only_the_holder_can_release_or_extend(r, name):
    with Lock(r, name) as lock:
        assert not in_another_thread(lambda: lock.acquire(blocking=False))
        for action in lock.release, lock.extend:
            with pytest.raises(LockNotOwnedError, match="not held"):
                in_another_thread(action)
        assert in_another_thread(lambda: (lock.token, lock.lost)) == (lock.token, False)
    with pytest.raises(LockNotOwnedError, match="not held"):
        lock.release()


def test_holder_enters_again_through_any_lock_object(r, name):
    with Lock(r, name) as outer:
        with outer, Lock(r, name) as inner:
            assert inner.token == outer.token
        assert r.exists(key_of(name))
    assert not r.exists(key_of(name))
    assert not outer.lost


def test_inner_lock_has_its_own_lease(r, name):
    with Lock(r, name, lease=60, watchdog=False), Lock(r, name, lease=6000, watchdog=False):
        assert r.ttl(key_of(name)) > 5000


def test_inner_lock_has_its_own_watchdog(clocked, clock, watchdog_periods):
    told = threading.Event()
    outer = Lock(clocked, "a", lease=600, watchdog=False)
    inner = Lock(clocked, "a", lease=600, on_lost=told.set)
    assert all(lock.acquire() for lock in (outer, inner, inner))
    clock.advance(400)
    eventually(lambda: clocked.ttl(key_of("a")) == 600)
    clocked.delete(key_of("a"))
    assert told.wait(30)
    assert watchdog_periods == [200]
    for lock in inner, inner, outer:
        with pytest.raises(LockLostError):
            lock.release()


def test_waiting_ends_at_the_timeout(target, r, name):
    with Lock(r, name), target.connect() as other:
        assert not Lock(other, name).acquire(timeout=0.01)
        with pytest.raises(TimeoutError, match=name), Lock(other, name, timeout=0):
            pass


def test_waiter_blocks_and_is_woken_by_the_release(target, r, name, monkeypatch):
    monkeypatch.setattr("russet.patterns._caller._LONGEST_BLOCK", 600)
    with target.connect(socket_timeout=None) as other, ThreadPoolExecutor() as pool:
        with Lock(r, name, lease=100):
            sent = count_commands(other)
            waiter = pool.submit(Lock(other, name).acquire)
            eventually(lambda: "BLPOP" in sent)
            time.sleep(0.05)
        assert waiter.result(30)
        assert sent.count("BLPOP") == 1


def test_waiter_outlasts_the_timeout_of_its_socket(shared_redis, name):
    r, other = impatient(shared_redis.port), impatient(shared_redis.port)
    other.connection_pool.connection_kwargs["socket_timeout"] = 1
    with Lock(r, name):
        assert not Lock(other, name).acquire(timeout=1.2)


def test_watchdog_lets_work_outlast_the_lease(clocked, clock, watchdog_periods):
    with Lock(clocked, "a", lease=600) as lock:
        for _ in range(3):
            clock.advance(400)
            eventually(lambda: clocked.ttl(key_of("a")) == 600)
        assert not lock.lost
    assert watchdog_periods == [200]


def test_extension_is_never_shortened(r, name):
    with Lock(r, name) as lock:
        lock.extend(1000)
        lock.extend()
        assert r.ttl(key_of(name)) > 800


def test_killed_holder_frees_the_lock(target, r, name, spawn):
    holder = spawn(workers.hold_until_told_of_loss, target, name, 0.3)
    token = int(eventually(lambda: r.get(f"{name}:token")))
    holder.kill()
    assert r.pttl(key_of(name)) <= 300
    with Lock(r, name, timeout=30) as lock:
        assert lock.token > token


def test_paused_holder_is_told_and_harms_nobody(target, r, name, spawn):
    holder = spawn(workers.hold_until_told_of_loss, target, name, 0.3)
    token = int(eventually(lambda: r.get(f"{name}:token")))
    os.kill(holder.pid, signal.SIGSTOP)
    with Lock(r, name, timeout=30) as lock:
        os.kill(holder.pid, signal.SIGCONT)
        assert eventually(lambda: r.get(f"{name}:told")) == b"1"
        assert lock.token > token
        lock.extend()


def test_thread_that_ends_without_releasing_frees_the_lock(r, name):
    assert in_another_thread(Lock(r, name, lease=0.2).acquire)
    with Lock(r, name, timeout=30) as lock:
        assert not lock.lost


@pytest.mark.parametrize("action", ["extend", "release"])
def test_holder_whose_key_was_taken_leaves_it_alone(r, name, action):
    lock = Lock(r, name, watchdog=False)
    lock.acquire()
    r.set(key_of(name), "another")
    with pytest.raises(LockLostError):
        getattr(lock, action)()
    assert lock.lost
    assert (r.get(key_of(name)), r.ttl(key_of(name))) == (b"another", -1)


def test_loss_does_not_hide_the_error_of_the_work(r, name):
    def work():
        with Lock(r, name):
            r.delete(key_of(name))
            raise KeyError("work")

    with pytest.raises(KeyError) as caught:
        work()
    assert "was lost" in caught.value.__notes__[0]


def test_tokens_rise_after_the_server_forgets_them(r, name):
    with Lock(r, name) as lock:
        first = lock.token
    assert r.delete(f"{key_of(name)}:token")
    time.sleep(0.002)
    with Lock(r, name) as lock:
        assert lock.token > first


@pytest.mark.parametrize("odd", ["", "}", "{}", "a{b}c", "a b\r\n", "é"])
def test_any_name_keeps_its_keys_in_one_slot(r, odd):
    with Lock(r, odd) as lock:
        assert lock.token


def test_holder_is_told_when_its_server_is_gone(start_server):
    server, told = start_server("redis"), threading.Event()
    lock = Lock(impatient(server.port), "a", lease=0.3, on_lost=told.set)
    lock.acquire()
    server.kill()
    assert told.wait(30)
    with pytest.raises(LockLostError):
        lock.release()
    with pytest.raises(ConnectionError):
        lock.acquire()


@pytest.mark.parametrize("lease", [0, -1, 0.002, float("nan"), float("inf")])
def test_senseless_lease_is_refused(lease):
    with pytest.raises(ValueError, match="lease must be"):
        Lock(None, "a", lease)
