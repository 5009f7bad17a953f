"""An embedded client returns what redis-py returns from Redis, types included."""

import asyncio
import inspect
import os
from datetime import timedelta

import pytest
import redis
import redis.asyncio

import russet

LIBRARY = "#!lua name=lib\nredis.register_function('echo', function(k, a) return a end)"


def call(method, *args, **options):
    return method, args, options


CALLS = [
    call("ping"),
    call("echo", "héllo"),
    call("set", "s", "v"),
    call("set", "s", 1.5, get=True),
    call("set", "s", "w", nx=True),
    call("set", b"bytes", memoryview(b"view"), ex=timedelta(days=1)),
    call("set", "big", 2**70),
    call("set", "bad", None),
    call("set", "bad", True),
    call("set", "bad", "\ud800"),
    call("set", "binary", b"\xff\x00"),
    call("get", "binary"),
    call("get", "s"),
    call("get", name="big"),
    call("get", "missing"),
    call("mget", ["s", "missing"], "bytes"),
    call("mget", []),
    call("incrbyfloat", "s", 0.1),
    call("incr", "s"),
    call("incr", "n", 5),
    call("ttl", "n"),
    call("expire", "n", 1000),
    call("persist", "n"),
    call("type", "n"),
    call("exists", "n", "s", "missing"),
    call("object", "encoding", "n"),
    call("dump", "missing"),
    call("hset", "h", "a", 1),
    call("hset", "h", "b", 2, mapping={"c": 3}),
    call("hset", "h", items=["d", 4]),
    call("hset", "h"),
    call("hset", "s", "a", 1),
    call("hgetall", "h"),
    call("hmget", "h", ["a", "z"]),
    call("hincrbyfloat", "h", "a", 0.5),
    call("execute_command", "HEXPIRE", "h", 1000, "FIELDS", 2, "a", "z"),
    call("hscan", "h", match="a"),
    call("lpush", "l", 1, 2.5, "x", b"y"),
    call("lpush", "l"),
    call("lrange", "l", 0, -1),
    call("lpop", "l", 2),
    call("lpop", "missing", 2),
    call("blpop", ["missing", "l"], 1),
    call("blpop", "missing", 0.01),
    call("lmpop", 1, "l", direction="LEFT"),
    call("sadd", "set", 3, 1, 2),
    call("smembers", "set"),
    call("smismember", "set", [1, 9]),
    call("sismember", "set", 1),
    call("sort", "set", desc=True, get=["#", "#"], groups=True),
    call("zadd", "z", {"a": 1}),
    call("zadd", "z", {"b": 2.5, "c": float("inf")}),
    call("zadd", "z", {"a": "nope"}),
    call("zadd", "z", {}),
    call("zadd", "z", {"a": 1}, incr=True),
    call("zscore", "z", "c"),
    call("zrange", "z", 0, -1, withscores=True),
    call("zrange", "z", 0, 0, withscores=True, score_cast_func=str),
    call("zrank", "z", "b", withscore=True),
    call("zmscore", "z", ["a", "none"]),
    call("zpopmin", "z"),
    call("bzpopmax", "z", 1),
    call("zscan", "z"),
    call("geoadd", "g", (13.36, 38.11, "a", 15.08, 37.5, "b")),
    call("geopos", "g", "a", "none"),
    call("geosearch", "g", member="a", radius=200, unit="km", sort="ASC", withdist=True),
    call("pfadd", "p", 1, 2),
    call("pfcount", "p"),
    call("setbit", "b", 9, 1),
    call("xadd", "x", {"f": "v"}, id="1-1"),
    call("xrange", "x"),
    call("xread", {"x": 0}),
    call("xgroup_create", "x", "g", 0),
    call("xgroup_create", "x", "g", 0),
    call("xreadgroup", "g", "c", {"x": ">"}),
    call("xpending", "x", "g"),
    call("xinfo_groups", "x"),
    call("eval", "return {1, 'a', {2}, false, {ok = 'fine'}}", 0),
    call("eval", "redis.setresp(3); return {{double = 1.5}, {map = {a = 1}}, true}", 0),
    call("eval", "return {1, redis.error_reply('inner')}", 0),
    call("evalsha", "0" * 40, 0),
    call("script_load", "return 1"),
    call("script_exists", "0" * 40),
    call("function_load", LIBRARY, replace=True),
    call("fcall", "echo", 0, "a"),
    call("function_delete", "lib"),
    call("publish", "channel", "message"),
    call("pubsub_numsub", "channel"),
    call("config_get", "maxmemory-policy"),
    call("client_getname"),
    call("acl_whoami"),
    call("dbsize"),
    call("execute_command", "get", "n"),
    call("execute_command", b"GET", "n"),
    call("execute_command", "GET n"),
    call("execute_command", "NOPE", 1),
    call("execute_command", "GET"),
    call("execute_command", "EXEC"),
    call("delete", "s", "h"),
    call("flushall"),
]
FLAVOURS = [
    {"decode_responses": decodes, **protocol}
    for decodes in (False, True)
    for protocol in ({}, {"protocol": 2}, {"protocol": 3})
] + [{"decode_responses": True, "encoding": "latin-1", "encoding_errors": "replace"}]


def typed(value):
    match value:
        case list() | tuple():
            return type(value), [typed(item) for item in value]
        case set() if redis.VERSION < (5, 1):
            # In RESP3 its own parser gives a set, where hiredis and the store give a list.
            return typed(sorted(value))
        case dict():
            return dict, {key: typed(item) for key, item in value.items()}
        case UnicodeError():
            return type(value), value.reason
        case Exception():
            return type(value), str(value)
    return type(value), value


async def outcome(method, *args, **options):
    try:
        result = method(*args, **options)
        return typed(await result if inspect.isawaitable(result) else result)
    except (redis.RedisError, UnicodeError) as error:
        return typed(error)


async def one_by_one(client):
    return [(name, await outcome(getattr(client, name), *a, **o)) for name, a, o in CALLS]


async def piped(client, transaction):
    pipe = client.pipeline(transaction=transaction)
    pipe.set("k", "v").incr("k").rpush("l", 1, 2).lrange("l", 0, -1).hgetall("none")
    first = await outcome(pipe.execute, raise_on_error=False)
    raised = await outcome(pipe.incr("k").get("k").execute)
    aborted = await outcome(pipe.set("k", 2).execute_command("GET").execute)
    return [first, raised, aborted, await outcome(client.get, "k"), await outcome(client.flushall)]


async def each_in_a_batch(client, transaction):
    found = []
    for name, args, options in CALLS:
        # These two would end the transaction, or leave its replies unread.
        if args[:1] != ("EXEC",) and args != ("binary",):
            pipe = client.pipeline(transaction=transaction).ping()
            found.append((name, await outcome(stack_and_execute, pipe, name, args, options)))
    return found


async def stack_and_execute(pipe, name, args, options):
    stacked = getattr(pipe, name)(*args, **options)
    if inspect.iscoroutine(stacked):
        await stacked
    results = pipe.execute()
    return await results if inspect.isawaitable(results) else results


async def watched(client):
    pipe, found = client.pipeline(), []
    for is_touched in (False, True):
        found += [await outcome(pipe.watch, "w"), await outcome(pipe.get, "w")]
        if is_touched:
            found.append(await outcome(client.set, "w", "other"))
        pipe.multi()
        found += [await outcome(pipe.set("w", 1).get("w").execute), len(pipe)]
    return [*found, await outcome(pipe.get("w").execute), await outcome(client.flushall)]


async def everything(client):
    found = await one_by_one(client) + await watched(client)
    for transaction in (True, False):
        found += await piped(client, transaction) + await each_in_a_batch(client, transaction)
    await client.aclose() if hasattr(client, "aclose") else client.close()
    return found


@pytest.mark.parametrize("options", FLAVOURS, ids=str)
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "asyncio"])
def test_results_equal_those_from_redis(shared_redis, reference, is_async, options):
    theirs, ours = (redis.asyncio, russet.asyncio) if is_async else (redis, russet)
    expected = asyncio.run(
        everything(theirs.Redis(host="127.0.0.1", port=shared_redis.port, **options))
    )
    assert asyncio.run(everything(ours.Redis(**options))) == expected


@pytest.mark.parametrize("library", [redis, redis.asyncio], ids=["sync", "asyncio"])
def test_results_over_the_network_equal_those_from_redis(shared_redis, reference, library):
    with russet.Store() as store:
        urls = store.serve(port=0), f"redis://127.0.0.1:{shared_redis.port}"
        for options in FLAVOURS:
            ours, theirs = (asyncio.run(everything(library.from_url(u, **options))) for u in urls)
            assert ours == theirs


@pytest.mark.parametrize("protocol", [2, 3])
def test_results_in_another_process_equal_those_from_redis(
    shared_redis, reference, start_owner, tmp_path, protocol
):
    owner = start_owner(tmp_path)
    theirs = redis.Redis("127.0.0.1", shared_redis.port, protocol=protocol)
    with russet.Redis(tmp_path, protocol=protocol) as guest:
        assert guest.info()["process_id"] == owner.pid != os.getpid()
        assert asyncio.run(everything(guest)) == asyncio.run(everything(theirs))


@pytest.mark.parametrize("options", FLAVOURS, ids=str)
def test_messages_equal_those_from_redis(shared_redis, options):
    def exchange(client):
        with client, client.pubsub() as listener:
            listener.subscribe("a", "b")
            listener.psubscribe("a*")
            seen = [listener.get_message(timeout=30) for _ in range(3)]
            client.publish("a", "héllo")
            listener.ping("there")
            listener.unsubscribe("a")
            return typed(seen + [listener.get_message(timeout=30) for _ in range(4)])

    expected = exchange(redis.Redis("127.0.0.1", shared_redis.port, **options))
    assert exchange(russet.Redis(**options)) == expected
