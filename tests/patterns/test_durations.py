"""A timedelta means the same as its seconds, wherever those go."""

from datetime import timedelta

import pytest

import russet
from russet.patterns import (
    Cache,
    DelayQueue,
    FixedWindow,
    Invalidator,
    Lock,
    MajorityLock,
    SlidingWindow,
    TokenBucket,
)


def use_every_pattern(r, span):
    for lock in (
        Lock(r, "a", span(70), timeout=span(1), watchdog=False),
        MajorityLock([r], "b", span(80), timeout=span(1), watchdog=False),
    ):
        assert lock.acquire(timeout=span(1))
        lock.extend(span(90))
    for limiter_type in FixedWindow, SlidingWindow, TokenBucket:
        assert limiter_type(r, "a", 5, span(100)).hit()
    times = {"stale_for": span(7), "missing_ttl": span(8), "lease": span(9), "timeout": span(1)}
    cache = Cache(r, "a", span(110), jitter=0, **times)
    cache.get_many([1, 2], lambda keys: {1: "row"})
    cache.set(3, "row", span(120))
    queue = DelayQueue(r, "a", span(130))
    for id, delay in ("a", 0), ("b", 0), ("c", 140):
        queue.put("mail", span(delay), id=id)
    queue.take(span(1))
    queue.retry(queue.take(span(1)), span(150))
    Invalidator(r, "a", delay=span(160), backoff=span(1)).invalidate("key")
    return {
        key: (r.pttl(key), r.type(key) == b"zset" and due_times(r, key))
        for key in r.keys("*")
        if b":sent:" not in key
    }


def due_times(r, key):
    return [due for _, due in r.zrange(key, 0, -1, withscores=True)]


def test_timedelta_leaves_the_same_times(clock):
    with russet.Redis(clock=clock) as one, russet.Redis(clock=clock) as two:
        expected = use_every_pattern(one, float)
        assert use_every_pattern(two, lambda seconds: timedelta(seconds=seconds)) == expected


def test_timedelta_ends_a_wait(target, r, name):
    brief = timedelta(milliseconds=1)
    assert DelayQueue(r, name).take(brief) is None
    cache = Cache(r, name, timeout=brief)
    with pytest.raises(TimeoutError, match=r"within 0\.001 s"):
        cache.get(1, lambda: cache.get(1, dict))
    with Lock(r, name), target.connect() as other:
        assert not Lock(other, name, timeout=brief).acquire()


def test_negative_timedelta_is_refused():
    with pytest.raises(ValueError, match="ttl must be"):
        Cache(None, "a", timedelta(seconds=-1))
