"""The embedded client's calls, beside fakeredis's. `pytest benches/micro` prints their timings."""

import fakeredis
import pytest

import russet

CLIENTS = {"russet": russet.Redis, "fakeredis": fakeredis.FakeRedis}
CALLS = {
    "get": lambda r: r.get("string"),
    "set": lambda r: r.set("string", "value"),
    "set with ex": lambda r: r.set("string", "value", ex=60),
    "incr": lambda r: r.incr("counter"),
    "mget of three": lambda r: r.mget("string", "counter", "absent"),
    "hset": lambda r: r.hset("hash", "field1", "value"),
    "hgetall of ten": lambda r: r.hgetall("hash"),
    "lpush and rpop": lambda r: (r.lpush("list", "item"), r.rpop("list")),
    "sadd": lambda r: r.sadd("set", "member"),
    "zadd": lambda r: r.zadd("zset", {"member1": 1}),
    "zrange of ten with scores": lambda r: r.zrange("zset", 0, -1, withscores=True),
    "xadd": lambda r: r.xadd("stream", {"field": "value"}, maxlen=100),
    "pipeline of three": lambda r: r.pipeline().incr("counter").get("string").ttl("x").execute(),
}


@pytest.mark.parametrize("kind", CLIENTS)
@pytest.mark.parametrize("call", CALLS)
def test_call(benchmark, call, kind):
    with CLIENTS[kind]() as client:
        client.set("string", "value")
        client.hset("hash", mapping={f"field{n}": "value" for n in range(10)})
        client.zadd("zset", {f"member{n}": n for n in range(10)})
        benchmark.group, benchmark.extra_info["contender"] = call, kind
        benchmark(CALLS[call], client)
