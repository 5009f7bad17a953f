import asyncio
import contextlib
import functools
import inspect
from dataclasses import dataclass

import pytest
import redis.asyncio

from russet import patterns
from russet.patterns import Decision, Job, LockLostError
from russet.patterns.asyncio import (
    Cache,
    DelayQueue,
    FixedWindow,
    Invalidator,
    Lock,
    SlidingWindow,
    TokenBucket,
)


@pytest.fixture
def connected(target):
    return lambda: contextlib.aclosing(target.connect_async())


def in_event_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@in_event_loop
async def test_tasks_that_share_a_lock_object_exclude_one_another(connected, name):
    async with connected() as a:
        lock, tokens = Lock(a, name), []

        async def add():
            async with lock, lock:
                tokens.append(lock.token)
                await a.set(name, int(await a.get(name) or 0) + 1)

        await asyncio.gather(*(add() for _ in range(10)))
        assert await a.get(name) == b"10"
        assert tokens == sorted(set(tokens))


@in_event_loop
async def test_lock_is_shared_with_blocking_clients(connected, r, name):
    async with connected() as a:
        lock = Lock(a, name)
        with patterns.Lock(r, name), pytest.raises(TimeoutError):
            await asyncio.wait_for(lock.acquire(), 0.05)
        assert await asyncio.wait_for(lock.acquire(), 60)
        assert not patterns.Lock(r, name).acquire(blocking=False)
        await lock.extend()
        await lock.release()


@in_event_loop
async def test_cancelled_holder_releases(connected, name):
    async with connected() as a:
        held = asyncio.Event()

        async def hold():
            async with Lock(a, name):
                held.set()
                await asyncio.sleep(600)

        holder = asyncio.create_task(hold())
        await held.wait()
        holder.cancel()
        await asyncio.wait([holder])
        assert holder.cancelled()
        assert await Lock(a, name, watchdog=False).acquire(blocking=False)


@in_event_loop
async def test_watchdog_tells_of_a_loss(connected, name):
    async with connected() as a:
        told = asyncio.Event()
        lock = Lock(a, name, lease=0.3, on_lost=told.set)
        await lock.acquire()
        await a.delete(f"russet:{{lock:{name}/}}")
        await asyncio.wait_for(told.wait(), 30)
        with pytest.raises(LockLostError):
            await lock.release()


@pytest.mark.parametrize("limiter_type", [FixedWindow, SlidingWindow, TokenBucket])
@in_event_loop
async def test_limiter_is_exact(connected, name, limiter_type):
    async with connected() as a:
        limiter = limiter_type(a, name, 5, 10**6)
        assert sum(map(bool, await asyncio.gather(*(limiter.hit() for _ in range(12))))) == 5
        await limiter.reset()
        assert await limiter.hit() == Decision(allowed=True, remaining=4, retry_after=0)


@in_event_loop
async def test_cache_loads_once_for_many_tasks(connected, name):
    async with connected() as a:
        cache, loads = Cache(a, name, bloom_capacity=100, lease=60), []

        @cache.cached(key=lambda item: item)
        async def price(item):
            loads.append(item)
            await asyncio.sleep(0.02)
            return item * 2

        await cache.fill_bloom([4])
        assert await asyncio.gather(*(price(4) for _ in range(10))) == [8] * 10
        assert await price(5) is None
        await cache.add_to_bloom(5)
        await price.delete(4)
        assert [await price(5), await price(4), loads] == [10, 8, [4, 5, 4]]


@in_event_loop
async def test_cache_sets_reads_many_and_clears(connected, name):
    async with connected() as a:
        cache = Cache(a, name)
        await cache.set(1, "set")
        found = await cache.get_many([1, 2, 3], lambda keys: asyncio.sleep(0, {2: keys}))
        assert found == {1: "set", 2: [2, 3], 3: None}
        await cache.clear()
        assert await cache.get_many([1, 2, 3]) == {}


@in_event_loop
async def test_cached_method_is_a_coroutine_function(connected, name):
    async with connected() as a:
        loads = []

        @dataclass
        class Shop:
            rate: int

            @Cache(a, name).cached()
            async def price(self, amount):
                loads.append(self.rate)
                return self.rate * amount

        assert inspect.iscoroutinefunction(Shop(2).price)
        assert [await Shop(rate).price(50) for rate in (2, 7, 2)] == [100, 350, 100]
        await Shop(2).price.delete(50)
        assert (await Shop(2).price(50), loads) == (100, [2, 7, 2])


@in_event_loop
async def test_cancelled_loader_makes_way_at_once(connected, name):
    async with connected() as a:
        cache, began = Cache(a, name, lease=600, timeout=0), asyncio.Event()
        loading = asyncio.create_task(cache.get(1, lambda: began.set() or asyncio.sleep(600)))
        await began.wait()
        loading.cancel()
        await asyncio.wait([loading])
        assert await cache.get(1, lambda: asyncio.sleep(0, "mine")) == "mine"


@in_event_loop
async def test_queue_is_shared_with_blocking_clients(connected, r, name):
    async with connected() as a:
        queue = DelayQueue(a, name)
        waiting = asyncio.create_task(queue.take())
        id = patterns.DelayQueue(r, name).put("mail", delay=0.02)
        job = await asyncio.wait_for(waiting, 60)
        assert job == Job(id, "mail", attempts=1)
        assert await queue.retry(job)
        again = await queue.take(0)
        assert [await queue.ack(job), await queue.bury(again)] == [False, True]
        assert await queue.buried() == [Job(id, "mail", attempts=2)]
        assert await queue.cancel(id)
        await queue.put("next")
        assert await queue.pending() == 1
        assert await queue.ack(await queue.take(0))
        assert await queue.take(0.01) is None


@in_event_loop
async def test_cancelled_take_leaves_the_job_due(connected, name):
    async with connected() as a:
        queue, send, taken = DelayQueue(a, name, lease=600), a.execute_command, asyncio.Event()
        id = await queue.put("mail")

        async def withhold_the_reply(*words, **options):
            await send(*words, **options)
            a.execute_command = send
            taken.set()
            await asyncio.sleep(600)

        a.execute_command = withhold_the_reply
        taking = asyncio.create_task(queue.take())
        await taken.wait()
        taking.cancel()
        await asyncio.wait([taking])
        assert await queue.take(0) == Job(id, "mail", attempts=1)


@in_event_loop
async def test_invalidator_deletes_twice(connected, r, name):
    async with connected() as a, asyncio.timeout(60):
        invalidator, stop = Invalidator(a, name, delay=0.02), asyncio.Event()
        async with invalidator.changing(name, f"{name}:other"):
            r.set(name, "old")
        assert not r.exists(name)
        r.set(name, "stored by a slow reader")
        worker = asyncio.create_task(invalidator.run(stop))
        while r.exists(name):
            await asyncio.sleep(0.005)
        stop.set()
        await invalidator.invalidate(name)  # This wakes the worker.
        await worker


@in_event_loop
async def test_invalidator_reports_a_delete_that_fails(start_server, name):
    server, reports = start_server("redis"), []

    async def report(keys, error):
        reports.append((keys, type(error)))

    async with redis.asyncio.Redis(host="127.0.0.1", port=server.port) as a, asyncio.timeout(60):
        invalidator = Invalidator(a, delay=0.001, attempts=2, backoff=0.001, on_failure=report)
        await a.set(name, "old")
        await a.execute_command("ACL SETUSER", "default", "-del")
        await invalidator.invalidate(name)
        while not reports:
            await invalidator.run_pending()
        assert reports == [([name], redis.exceptions.NoPermissionError)]
        assert await invalidator.failures() == [name]
        await a.execute_command("ACL SETUSER", "default", "+del")
        await invalidator.retry_failures()
        await invalidator.run_pending()
        assert (await a.get(name), await invalidator.failures()) == (None, [])


def test_wrong_kind_of_client_is_named():
    with pytest.raises(TypeError, match=r"use russet\.patterns with"):
        Lock(redis.Redis(), "a")
    with pytest.raises(TypeError, match=r"use russet\.patterns\.asyncio"):
        patterns.Lock(redis.asyncio.Redis(), "a")
