"""redis-py sends a command again when its reply is lost. Here every script is sent twice."""

import asyncio
import contextlib

import pytest
import redis.asyncio
from redis.backoff import NoBackoff

from russet.patterns import (
    Cache,
    Decision,
    DelayQueue,
    FixedWindow,
    Invalidator,
    Job,
    Lock,
    LockLostError,
    MajorityLock,
    SlidingWindow,
    TokenBucket,
    _bloom,
    _cache_entry,
    _claim,
    _delay_queue,
    _generation,
    _limiters,
)
from russet.patterns import asyncio as async_patterns
from russet.patterns._caller import Script
from tests.patterns.lossy_proxy import LossyProxy
from tests.patterns.targets import Target
from tests.support.clusters import form_cluster, start_node
from tests.support.servers import ServerProcess, free_port
from tests.support.waiting import eventually


def scripts_of(*holders):
    found = {each.sha for it in holders for each in vars(it).values() if isinstance(each, Script)}
    assert found
    return found


@pytest.fixture(scope="module", params=["russet", "redis", "valkey", "cluster"])
def route(request, tmp_path_factory):
    """A server, and a proxy that leads to it. A cluster's node announces the proxy's port."""
    kind, port = request.param, free_port()
    with contextlib.ExitStack() as stack:

        def start(kind, **settings):
            directory = tmp_path_factory.mktemp(kind)
            return stack.enter_context(ServerProcess(kind, directory, port=port, **settings))

        proxy = stack.enter_context(LossyProxy(port))
        if kind == "cluster":
            announced = {"cluster_announce_ip": "127.0.0.1", "cluster_announce_port": proxy.port}
            form_cluster([start_node(start, "redis", **announced)])
        else:
            start(kind)
        yield Target(kind, proxy.port), proxy


@pytest.fixture
def proxy(route):
    _, proxy = route
    proxy.lost.clear()
    yield proxy
    assert not proxy.meanwhile


@pytest.fixture
def lossy(route):
    with route[0].connect(retry=redis.retry.Retry(NoBackoff(), 10)) as client:
        yield client


@pytest.fixture
def direct(proxy):
    with redis.Redis("127.0.0.1", proxy.target_port) as client:
        yield client


def test_lock_that_was_held_throughout_is_not_lost(lossy, direct, proxy, name):
    rival = Lock(direct, name, watchdog=False)
    with Lock(lossy, name) as lock:
        lock.extend()
        assert not rival.acquire(blocking=False)
    assert rival.acquire(blocking=False)
    assert rival.token > lock.token
    assert not Lock(lossy, name).acquire(blocking=False)
    assert proxy.lost == scripts_of(_claim)


@pytest.mark.parametrize("rival_releases", [False, True])
def test_release_is_true_though_another_has_had_the_lock_since(
    lossy, direct, proxy, name, rival_releases
):
    rival = Lock(direct, name, watchdog=False)
    proxy.meanwhile[_claim._DROP.sha] = lambda: (
        rival.acquire() and rival_releases and rival.release()
    )
    with Lock(lossy, name) as lock:
        pass
    assert not lock.lost
    assert direct.exists(f"russet:{{lock:{name}/}}") != rival_releases


def test_lock_that_was_lost_is_still_reported(lossy, direct, name):
    with pytest.raises(LockLostError), Lock(lossy, name):
        direct.delete(f"russet:{{lock:{name}/}}")


def test_majority_lock_counts_a_server_only_if_its_claim_stood(lossy, direct, name):
    with MajorityLock([lossy], name, timeout=30) as lock:
        lock.extend()
    assert lock.acquire()
    direct.delete(f"russet:{{lock:{name}/}}")
    for action in lock.extend, lock.release:
        with pytest.raises(LockLostError):
            action()


def test_reset_acts_once(lossy, direct, proxy, name):
    limiter, other = (FixedWindow(client, name, 1, 10**6) for client in (lossy, direct))
    proxy.meanwhile[_limiters._RESET.sha] = other.hit
    limiter.reset()
    assert not other.hit()


@pytest.mark.parametrize("limiter_type", [FixedWindow, SlidingWindow, TokenBucket])
def test_hit_counts_once(lossy, direct, proxy, name, limiter_type):
    limiter, other = (limiter_type(client, name, 5, 10**6) for client in (lossy, direct))
    proxy.meanwhile[limiter._script.sha] = other.hit
    assert limiter.hit() == Decision(allowed=True, remaining=4, retry_after=0)
    assert limiter.hit(cost=3) == Decision(allowed=True, remaining=0, retry_after=0)
    assert not limiter.hit()
    assert proxy.lost == {limiter._script.sha}


def test_queue_gives_the_answers_of_the_first_run(lossy, proxy, name, monkeypatch):
    queue = DelayQueue(lossy, name, lease=600)
    for id in "abc":
        queue.put(id, id=id)
    a, b = queue.take(0), queue.take(0)
    assert [a, b] == [Job("a", "a", attempts=1), Job("b", "b", attempts=1)]
    assert [queue.ack(a), queue.ack(a), queue.bury(b), queue.bury(b)] == [True, False, True, False]
    assert queue.buried() == [b]
    assert [queue.cancel("b"), queue.cancel("b")] == [True, False]
    assert queue.retry(queue.take(0))

    send = lossy.execute_command

    def send_and_interrupt(*words, **options):
        send(*words, **options)
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(lossy, "execute_command", send_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        queue.take(0)
    assert [queue.take(0), queue.take(0)] == [Job("c", "c", attempts=2), None]
    assert proxy.lost == scripts_of(_delay_queue)


def test_queue_does_not_undo_what_others_did_between_the_runs(lossy, direct, proxy, name):
    queue, other = DelayQueue(lossy, name, lease=600), DelayQueue(direct, name, lease=600)
    proxy.meanwhile[_delay_queue._PUT.sha] = lambda: other.ack(other.take(0))
    queue.put("done at once")
    assert queue.pending() == 0

    other.put("first", id="a")
    proxy.meanwhile[_delay_queue._CANCEL.sha] = lambda: other.put("second", id="a")
    assert queue.cancel("a")
    job = queue.take(0)
    assert job == Job("a", "second", attempts=1)

    proxy.meanwhile[_delay_queue._RETRY.sha] = lambda: other.take(0)
    assert queue.retry(job)
    assert queue.take(0) is None


def test_cache_loads_each_value_once(lossy, proxy, name, watchdog_periods):
    cache, loads = Cache(lossy, name, bloom_capacity=100, lease=600, timeout=0), []

    def load(keys):
        loads.append(keys)
        eventually(lambda: _cache_entry._RENEW.sha in proxy.lost)
        return {key: key * 2 for key in keys}

    cache.fill_bloom([1, 2, 3])
    with pytest.raises(ZeroDivisionError):
        cache.get(1, lambda: 1 / 0)
    cache.set(2, "set")
    for _ in range(2):
        assert cache.get_many([1, 2, 3, 4], load) == {1: 2, 2: "set", 3: 6, 4: None}
    cache.clear()
    assert cache.get_many([1, 2], load) == {1: 2, 2: 4}
    assert loads == [[1, 3], [1, 2]]
    assert proxy.lost == scripts_of(_bloom, _cache_entry, _generation)


def test_value_that_was_deleted_between_the_runs_stays_deleted(lossy, direct, proxy, name):
    cache, other = Cache(lossy, name), Cache(direct, name)
    proxy.meanwhile[_cache_entry._STORE.sha] = lambda: other.delete(1)
    proxy.meanwhile[_cache_entry._SET.sha] = lambda: other.delete(2)
    assert cache.get(1, lambda: "old") == "old"
    cache.set(2, "old")
    assert other.get_many([1, 2]) == {}


def test_clear_brings_back_nothing_that_another_cleared(lossy, direct, proxy, name):
    other = Cache(direct, name)
    proxy.meanwhile[_generation._CURRENT.sha] = lambda: (other.set(1, "old"), other.clear())
    Cache(lossy, name).clear()
    assert other.get_many([1]) == {}


def test_invalidator_makes_its_second_delete(lossy, direct, name):
    invalidator = Invalidator(lossy, name, delay=0.001)
    invalidator.invalidate(name)
    direct.set(name, "stored by a slow reader")
    eventually(lambda: invalidator.run_pending() or not direct.exists(name))
    assert DelayQueue(direct, f"invalidator:{name}").pending() == 0


def test_asyncio_forms_mean_the_same(route, proxy, name):
    async def use():
        retry = redis.asyncio.retry.Retry(NoBackoff(), 10)
        async with route[0].connect_async(retry=retry) as a, async_patterns.Lock(a, name):
            queue, cache = async_patterns.DelayQueue(a, name), async_patterns.Cache(a, name)
            await queue.put("mail")
            assert await queue.ack(await queue.take(0))
            assert (await async_patterns.TokenBucket(a, name, 5, 10**6).hit()).remaining == 4
            assert await cache.get(1, lambda: asyncio.sleep(0, "row")) == "row"
            assert await cache.get_many([1, 2]) == {1: "row"}

    asyncio.run(use())
    assert {_claim._DROP.sha, _delay_queue._ACK.sha, _cache_entry._STORE.sha} < proxy.lost


def test_notes_do_not_pile_up(clocked, clock):
    limiter, queue = FixedWindow(clocked, "a", 1000, 60), DelayQueue(clocked, "a")
    for _ in range(50):
        limiter.hit()
        queue.put("mail")
        queue.ack(queue.take(0))
    assert 2 <= len(clocked.keys("*:sent:*")) < 10
    clock.advance(301)
    assert clocked.keys() == []
