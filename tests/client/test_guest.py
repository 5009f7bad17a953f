"""Calls from a process that does not own the store, which skip the pool where they can."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import redis

import russet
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
            client.pipeline().blpop("q", 20).execute() if is_piped else client.blpop("q", 20)
        assert client.echo("mine") == b"mine"


def test_a_forgotten_client_lets_go_of_its_store(open_guest):
    client = open_guest()
    assert client.incr("n") + client.incr("n") == 3
    store = weakref.ref(client.store)
    del client
    gc.collect()
    assert store() is None
