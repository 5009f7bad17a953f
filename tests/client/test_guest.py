"""Calls from a process that does not own the store, which skip the pool where they can."""

import asyncio
import gc
import inspect
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import redis

import russet
import russet.asyncio
from russet.client.connection import EmbeddedConnection
from tests.support.waiting import eventually


@pytest.fixture
def open_guest(tmp_path, start_owner):
    start_owner(tmp_path)
    return lambda **options: russet.Redis(tmp_path, **options)


def test_calls_and_pipelines_share_one_connection(open_guest):
    with open_guest(max_connections=1, decode_responses=True) as client:
        first = client.client_id()
        assert client.select(3)
        assert client.set("k", 1.5)
        assert client.pipeline().get("k").client_id().execute() == ["1.5", first]
        with pytest.raises(redis.ResponseError, match="not an integer"):
            client.incr("k")
        assert (client.get("k"), client.client_id()) == ("1.5", first)


def test_threads_get_their_own_replies_while_one_is_blocked(open_guest):
    with open_guest() as client, ThreadPoolExecutor(5) as threads:
        client.ping()
        popped = threads.submit(client.blpop, "q", 60)
        eventually(lambda: client.info()["blocked_clients"])
        assert list(threads.map(client.echo, range(500))) == [b"%d" % n for n in range(500)]
        client.rpush("q", "job")
        assert popped.result(30) == (b"q", b"job")


def test_a_connection_that_was_closed_while_idle_is_replaced(open_guest):
    with open_guest() as client, open_guest() as other:
        first = client.client_id()
        assert other.client_kill_filter(_id=first) == 1
        assert client.incr("n") == 1
        second = client.client_id()
        client.connection_pool.disconnect(inuse_connections=False)
        assert len({first, second, client.client_id()}) == 3


def test_a_call_that_timed_out_leaves_its_reply_to_nobody(open_guest):
    with open_guest(
        socket_timeout=0.5, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0)
    ) as client:
        client.ping()
        with pytest.raises(redis.TimeoutError):
            client.blpop("q", 20)
        assert client.echo("mine") == b"mine"


@pytest.mark.parametrize("is_piped", [False, True])
def test_an_interrupted_call_leaves_its_reply_to_nobody(open_guest, is_piped):
    with open_guest() as client:
        client.ping()
        with (
            mock.patch.object(EmbeddedConnection, "read_response", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            client.pipeline(False).blpop("q", 20).execute() if is_piped else client.blpop("q", 20)
        assert client.echo("mine") == b"mine"


def test_a_forgotten_client_lets_go_of_its_store(open_guest):
    client = open_guest()
    assert client.incr("n") + client.incr("n") == 3
    store = weakref.ref(client.store)
    del client
    gc.collect()
    assert store() is None


def test_a_signal_in_the_native_wait_leaves_its_reply_to_nobody(
    tmp_path, start_owner, start_program
):
    start_owner(tmp_path, keeper=False)
    source = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        r = russet.Redis(sys.argv[1], max_connections=1)
        for n in range(20):
            r.ping()
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                r.blpop("q", 30)
            except KeyboardInterrupt:
                print(r.echo(n) == b"%d" % n)
    """
    assert start_program(source, tmp_path).finish() == ["True"] * 20


@pytest.mark.parametrize("is_awaited", [False, True])
def test_a_slow_call_gives_what_a_quick_one_does(open_guest, monkeypatch, is_awaited):
    async def outcomes(r):
        async def outcome(call):
            try:
                return await result if inspect.isawaitable(result := call()) else result
            except redis.ResponseError as error:
                return repr(error)

        calls = [
            r.flushall,
            lambda: r.set("k", "x" * 1_000_000),
            lambda: r.zadd("z", {"m": 1.5}),
            lambda: r.zrange("z", 0, -1, withscores=True),
            lambda: r.incr("z"),
            lambda: r.pipeline().incr("n").zscore("z", "m").execute(),
            lambda: r.pipeline().incr("z").execute(),
            lambda: r.pipeline().incr("n").execute_command("GET").execute(),
            lambda: r.pipeline(False).incr("n").strlen("k").execute(),
        ]
        return [await outcome(call) for call in calls]

    with open_guest() as client:
        kind = russet.asyncio.Redis if is_awaited else russet.Redis
        library = redis.asyncio if is_awaited else redis  # In 5.0 they word an error differently.
        expected = asyncio.run(outcomes(library.Redis.from_url(client.store.url)))
        for patience in (5, 0):
            monkeypatch.setattr("russet.client.relay._PATIENCE_OF_A_TASK", patience)
            monkeypatch.setattr("russet.client.relay._PATIENCE_OF_A_THREAD", patience)
            assert asyncio.run(outcomes(kind(store=client.store))) == expected


def test_each_of_many_channels_is_confirmed_once_across_a_takeover(tmp_path, start_owner):
    owner, channels = start_owner(tmp_path, keeper=False), [b"%d" % n for n in range(20_000)]
    with russet.Redis(tmp_path) as client, client.pubsub() as listener:
        listener.subscribe(*channels)
        confirmed = [listener.get_message(timeout=30)["channel"] for _ in range(100)]
        owner.crash()
        confirmed += [listener.get_message(timeout=30)["channel"] for _ in channels[100:]]
        assert (confirmed, client.publish("7", "hello")) == (channels, 1)
        assert listener.get_message(timeout=30)["data"] == b"hello"
