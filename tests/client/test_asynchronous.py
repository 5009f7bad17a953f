import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis.asyncio

import russet


@pytest.fixture(params=["owner", "guest"])
def store(request, tmp_path, start_owner):
    if request.param == "guest":
        start_owner(tmp_path)
    with russet.Store(tmp_path) as store:
        yield store


@pytest.fixture
def client(store):
    return russet.asyncio.Redis(store=store)


async def blocked(client):
    async with asyncio.timeout(30):
        while not (await client.info())["blocked_clients"]:
            await asyncio.sleep(0.001)


def test_it_has_pipelines_messages_and_locks(client):
    async def use():
        async with client.pipeline() as pipe:
            assert await pipe.incr("n").incr("n").execute() == [1, 2]
        async with client.pubsub() as listener:
            await listener.subscribe("news")
            assert (await listener.get_message(timeout=30))["type"] == "subscribe"
            assert await listener.get_message(timeout=0.01) is None
            await client.publish("news", "x")
            assert (await listener.get_message(timeout=30))["data"] == b"x"
        async with client.lock("lock", timeout=60):
            assert not await client.lock("lock").acquire(blocking=False)
        assert not await client.exists("lock")

    assert isinstance(client, redis.asyncio.Redis)
    asyncio.run(use())


def test_a_wait_leaves_the_loop_free_and_is_served_by_a_sync_client(store, client):
    async def use():
        pop = asyncio.create_task(client.blpop("q"))
        await blocked(client)
        await asyncio.to_thread(russet.Redis(store=store).rpush, "q", "job")
        return await pop

    assert asyncio.run(use()) == (b"q", b"job")


@pytest.mark.parametrize("is_served", [False, True], ids=["waiting", "just served"])
@pytest.mark.parametrize(
    ("pop", "push"),
    [
        (("blpop", "q"), ("rpush", "q", "a", "b")),
        (("brpop", "q"), ("rpush", "q", "a", "b")),
        (("blmpop", 0, 1, "q"), ("rpush", "q", "a", "b")),
        (("bzpopmin", "q"), ("zadd", "q", {"a": 1.5, "b": 2})),
        (("bzmpop", 0, 1, ["q"], True, False, 2), ("zadd", "q", {"a": 1.5, "b": 2})),
    ],
    ids=lambda call: call[0],
)
def test_a_cancelled_pop_takes_nothing(store, client, pop, push, is_served):
    other = russet.Redis(store=store)
    options = {"direction": "LEFT", "count": 2} if pop[0] == "blmpop" else {}

    async def use():
        task = asyncio.create_task(getattr(client, pop[0])(*pop[1:], **options))
        await blocked(client)
        if is_served:
            getattr(other, push[0])(*push[1:])
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        if not is_served:
            getattr(other, push[0])(*push[1:])

    asyncio.run(use())
    if push[0] == "zadd":
        assert [other.zscore("q", member) for member in "ab"] == [1.5, 2]
    else:
        assert other.lrange("q", 0, -1) == [b"a", b"b"]


def test_a_tight_loop_lets_other_tasks_run(client):
    async def use():
        other = asyncio.create_task(asyncio.sleep(0.005))
        for _ in range(1_000_000):
            await client.incr("n")
            if other.done():
                break
        return other.done()

    assert asyncio.run(use())


def test_loops_on_many_threads_share_a_store(store):
    async def count():
        client = russet.asyncio.Redis(store=store)
        await asyncio.gather(*(client.incr("n") for _ in range(50)))
        await client.aclose()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: asyncio.run(count()), range(3)))
    assert russet.Redis(store=store).get("n") == b"150"


def test_one_client_serves_loops_in_turn(client):
    assert [asyncio.run(client.incr("n")) for _ in range(3)] == [1, 2, 3]


def test_the_loop_does_not_wait_for_the_disk(disk, start_program):
    source = """
        import asyncio, russet.asyncio

        async def use():
            client = russet.asyncio.Redis(sys.argv[1], appendfsync="always")
            await client.set("k", 0)
            print("ready")
            input()
            write = asyncio.create_task(client.set("k", 1))
            await asyncio.sleep(0.05)
            print(write.done())
            print(await write)

        asyncio.run(use())
    """
    program, released = start_program(source, disk.root, env=disk.environment), threading.Event()
    assert program.line() == "ready"
    disk.before = lambda step: step.kind == "sync" and released.wait(60)
    program.tell()
    assert program.line() == "False"
    released.set()
    assert program.finish() == ["True"]


@pytest.mark.parametrize("is_piped", [False, True])
def test_a_pop_that_is_cancelled_again_and_again_takes_nothing(store, client, is_piped):
    other = russet.Redis(store=store)
    pipe = client.pipeline(transaction=False).get("k").blpop("q").blpop("q")

    async def use():
        task = asyncio.create_task(
            pipe.execute() if is_piped else client.execute_command(b"blpop", "q", 0)
        )
        await blocked(client)
        other.rpush("q", "a", "b")
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled()
        assert await client.ping()

    asyncio.run(use())
    assert other.lrange("q", 0, -1) == [b"a", b"b"]
