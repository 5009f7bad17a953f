"""What a pipeline that runs in one call keeps of redis-py's. `test_results` has the values."""

import asyncio
from unittest import mock

import pytest
import redis

import russet


@pytest.fixture
def r():
    with russet.Redis() as r:
        r.ping()
        yield r


@pytest.mark.parametrize("transaction", [False, True])
def test_it_takes_no_connection_from_the_pool(r, transaction):
    with mock.patch.object(r.connection_pool, "get_connection", side_effect=AssertionError):
        pipe = r.pipeline(transaction).set("k", 1).hset("h", "f", 1.5).incr("k").hgetall("h")
        assert isinstance(pipe, redis.client.Pipeline)
        assert len(pipe) == 4
        assert pipe.execute() == [True, 1, 2, {b"f": b"1.5"}]
        assert (len(pipe), pipe.execute(), pipe.get("k").execute()) == (0, [], [b"2"])


def test_multi_makes_one_transaction_of_a_plain_pipeline(r):
    pipe = r.pipeline(transaction=False)
    pipe.multi()
    with pytest.raises(redis.ResponseError, match="wrong number"):
        pipe.incr("n").execute_command("GET").execute()
    with pytest.raises(redis.ResponseError, match="wrong number"):
        pipe.incr("n").execute_command("GET").execute()
    assert r.get("n") == b"1"


def test_it_has_the_state_of_the_connection_that_it_would_take(r):
    r.select(2), r.acl_setuser("reader", enabled=True, nopass=True, keys="*", commands=["+@all"])
    r.execute_command("ACL", "SETUSER", "reader", "-set"), r.auth("any", "reader")
    with pytest.raises(redis.exceptions.NoPermissionError, match=r"Command # 2 \(SET k 1\)"):
        r.pipeline().incr("n").set("k", 1).execute()
    assert r.pipeline().incr("n").execute() == [1]
    assert r.info("keyspace").keys() == {"db2"}


def test_a_transaction_past_the_limit_of_the_queue_is_a_lost_connection(r):
    r.config_set("client-query-buffer-limit", "1mb")
    with pytest.raises(redis.ConnectionError):
        r.pipeline().incr("n").set("k", b"x" * 2_000_000).execute()
    assert r.dbsize() == 0


def test_a_wrapper_around_redis_pys_execute_sees_it(r):
    with mock.patch.object(redis.client.Pipeline, "execute", return_value="seen"):
        assert r.pipeline().incr("n").execute() == "seen"


@pytest.mark.parametrize("transaction", [False, True])
def test_with_always_an_awaited_one_is_on_disk_when_it_returns(tmp_path, transaction):
    async def use():
        async with russet.asyncio.Redis(tmp_path, appendfsync="always") as r:
            await r.ping()
            assert await r.pipeline(transaction).incr("n").get("n").execute() == [1, b"1"]
            with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
                await r.pipeline(transaction).incr("n").lpop("n").execute()
            assert await r.execute_command("WAITAOF", 0, 0, 1) == [1, 0]

    asyncio.run(use())
