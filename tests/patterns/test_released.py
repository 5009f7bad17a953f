"""What the patterns of each release stored is still found.

`released/VERSION.rdb` holds what `write_snapshot` left when that release ran it. None is changed.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

import russet
from russet.patterns import (
    Cache,
    DelayQueue,
    FixedWindow,
    Invalidator,
    Job,
    Lock,
    SlidingWindow,
    TokenBucket,
)

RELEASED = Path(__file__).with_name("released")
WRITTEN_AT = 1_800_000_000.0
LIMITERS = [FixedWindow, SlidingWindow, TokenBucket]


def price(item, currency="EUR", *extras, **options):
    return "computed now"


def write_snapshot():
    with (
        tempfile.TemporaryDirectory() as directory,
        russet.Redis(directory, clock=lambda: WRITTEN_AT) as r,
    ):
        queue = DelayQueue(r, "mail", lease=60)
        for id in "1 buried", "2 taken", "3 due":
            queue.put({"to": id}, id=id)
        queue.put("later", 600, id="4 later")
        queue.bury(queue.take(0))
        queue.take(0)
        Invalidator(r, delay=60).invalidate("user:1")
        r.set("user:1", "stored by a slow reader")
        lock = Lock(r, "report", lease=60, watchdog=False)
        lock.acquire()
        r.set("token", lock.token)
        for limiter_type in LIMITERS:
            limiter_type(r, "api", 10, 3600).hit("ann", cost=7)
        users = Cache(r, "users", ttl=600, missing_ttl=600, bloom_capacity=100)
        users.fill_bloom([1, 2, 3])
        users.get(1, lambda: {"name": "Ann"})
        users.get(2, lambda: None)
        prices = Cache(r, "prices")
        key = prices.cached()(price).redis_key("é", "USD", 1.5, [None], sizes={"b": 1, "a": True})
        prices.get(key.partition("/")[2][:-1], lambda: "computed then")
        r.save()
        shutil.copy(Path(directory, "dump.rdb"), RELEASED / f"{russet.__version__}.rdb")


@pytest.fixture(params=sorted(RELEASED.glob("*.rdb")), ids=lambda path: path.stem)
def old(request, tmp_path, clock):
    shutil.copy(request.param, tmp_path / "dump.rdb")
    clock.seconds = WRITTEN_AT + 1
    with russet.Redis(tmp_path, clock=clock) as r:
        yield r


def test_the_present_version_has_a_snapshot():
    assert (RELEASED / f"{russet.__version__}.rdb").exists()


def test_jobs_are_delivered_when_due(old, clock):
    queue = DelayQueue(old, "mail", lease=6000)
    assert queue.buried() == [Job("1 buried", {"to": "1 buried"}, attempts=1)]
    assert [queue.take(0), queue.take(0)] == [Job("3 due", {"to": "3 due"}, attempts=1), None]
    clock.advance(60)
    assert [queue.take(0), queue.take(0)] == [Job("2 taken", {"to": "2 taken"}, attempts=2), None]
    clock.advance(600)
    assert queue.ack(queue.take(0))
    assert queue.pending() == 2


def test_second_delete_is_made(old, clock):
    assert old.exists("user:1")
    clock.advance(60)
    Invalidator(old).run_pending()
    assert not old.exists("user:1")


def test_lock_is_held_until_its_lease_ends(old, clock):
    lock = Lock(old, "report")
    assert not lock.acquire(blocking=False)
    clock.advance(60)
    with lock:
        assert lock.token > int(old.get("token"))


@pytest.mark.parametrize("limiter_type", LIMITERS)
def test_hits_still_count(old, clock, limiter_type):
    limiter = limiter_type(old, "api", 10, 3600)
    assert limiter_type(old, "api", 2, 1).hit("ann").remaining == 1
    assert [limiter.hit("ann").remaining for _ in range(3)] == [2, 1, 0]
    assert not limiter.hit("ann")
    limiter.reset("ann")
    assert limiter.hit("ann").remaining == 9


def test_cached_values_are_served_until_they_are_cleared(old):
    users = Cache(old, "users", ttl=600, missing_ttl=600, bloom_capacity=100)
    found = users.get_many([1, 2, 3, 4], lambda keys: dict.fromkeys(keys, "loaded"))
    assert found == {1: {"name": "Ann"}, 2: None, 3: "loaded", 4: None}
    users.clear()
    assert users.get(1, lambda: "loaded") == "loaded"


def test_plain_function_finds_its_results(old):
    cached = Cache(old, "prices").cached()(price)
    assert cached("é", "USD", 1.5, [None], sizes={"a": True, "b": 1}) == "computed then"
