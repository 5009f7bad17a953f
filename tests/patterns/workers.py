"""What the tests run in other processes. Each reports through keys that start with `name`."""

import os
import signal
import time

from russet.patterns import Cache, DelayQueue, Invalidator, Lock, LockLostError, MajorityLock


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def _add_under(lock, r, name, times):
    for _ in range(times):
        with lock:
            count = int(r.get(f"{name}:count") or 0)
            r.rpush(f"{name}:tokens", lock.token)
            r.set(f"{name}:count", count + 1)


def add_under_lock(barrier, target, name, times):
    r = target.connect()
    barrier.wait()
    _add_under(Lock(r, name), r, name, times)


def add_under_majority(barrier, targets, name, times):
    clients = [target.connect() for target in targets]
    barrier.wait()
    _add_under(MajorityLock(clients, name), clients[0], name, times)


def hold_until_told_of_loss(target, name, lease):
    r = target.connect()
    told = []
    try:
        with Lock(r, name, lease, on_lost=lambda: told.append(True)) as lock:
            r.set(f"{name}:token", lock.token)
            for _ in range(6000):
                if told and lock.lost:
                    break
                time.sleep(0.01)
    except LockLostError:
        r.set(f"{name}:told", len(told))


def hit_often(barrier, target, name, limiter_type, limit):
    r = target.connect()
    limiter = limiter_type(r, name, limit, 10**7)
    barrier.wait()
    for _ in range(limit // 2):
        if decision := limiter.hit():
            r.rpush(f"{name}:remaining", decision.remaining)


def read_hot_key(barrier, target, name):
    r = target.connect()

    def load():
        r.incr(f"{name}:loads")
        time.sleep(0.1)
        return "value"

    barrier.wait()
    assert Cache(r, name, lease=60).get("hot", load) == "value"


def die_loading(target, name):
    Cache(target.connect(), name, lease=0.2).get("hot", die)


def work_through_queue(barrier, target, name):
    r = target.connect()
    queue = DelayQueue(r, name, lease=600)
    barrier.wait()
    while job := queue.take(0):
        r.rpush(f"{name}:done", job.payload)
        assert queue.ack(job)


def die_with_job(target, name):
    assert DelayQueue(target.connect(), name, lease=0.1).take(0)
    die()


def die_after_commit(target, name, key):
    r = target.connect()
    with Invalidator(r, name, delay=0.05).changing(key):
        r.set(f"{name}:row", "new")
        die()
