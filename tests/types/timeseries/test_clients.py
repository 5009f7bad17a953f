"""redis-py's `ts()`, and `russet top`."""

import asyncio
import inspect

import pytest
import redis
import redis.asyncio

import russet.asyncio
from russet.cli.top import keys
from tests.cli.test_top import fleet_of


@pytest.fixture
def port(russet_store):
    return int(russet_store.serve().rpartition(":")[2])


async def use(client):
    async def done(result):
        return await result if inspect.isawaitable(result) else result

    def pairs(rows):
        return [tuple(row) for row in rows]

    ts = client.ts()
    await done(ts.create("raw", labels={"room": "hall"}, duplicate_policy="sum"))
    await done(ts.create("sums", retention_msecs=1000, uncompressed=True))
    await done(ts.createrule("raw", "sums", "sum", 10))
    assert await done(ts.madd([("raw", 1, 0.25), ("raw", 1, 0.25), ("raw", 12, 4)])) == [1, 1, 12]
    assert await done(ts.incrby("raw", 0.125, timestamp=13)) == 13
    assert pairs(await done(ts.range("raw", "-", "+"))) == [(1, 0.5), (12, 4), (13, 4.125)]
    assert pairs(await done(ts.revrange("sums", "-", "+", latest=True))) == [(10, 8.125), (0, 0.5)]
    assert tuple(await done(ts.get("sums"))) == (0, 0.5)
    assert len(await done(ts.queryindex(["room=hall"]))) == 1
    assert "hall" in repr(await done(ts.mget(["room=hall"], with_labels=True)))
    grouped = await done(ts.mrange("-", "+", ["room=hall"], groupby="room", reduce="max"))
    assert "room=hall" in repr(grouped)
    assert "4.125" in repr(grouped)
    assert await done(ts.delete("raw", 0, 12)) == 2
    assert await done(ts.info("raw"))


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("kind", ["embedded", "embedded asyncio", "socket", "socket asyncio"])
def test_redis_py_works_unchanged(russet_store, port, kind, protocol):
    async def main():
        client = {
            "embedded": lambda: russet.Redis(store=russet_store, protocol=protocol),
            "embedded asyncio": lambda: russet.asyncio.Redis(store=russet_store, protocol=protocol),
            "socket": lambda: redis.Redis("127.0.0.1", port, protocol=protocol),
            "socket asyncio": lambda: redis.asyncio.Redis(
                host="127.0.0.1", port=port, protocol=protocol
            ),
        }[kind]()
        await use(client)
        await client.aclose() if "asyncio" in kind else client.close()

    asyncio.run(main())


def test_top_shows_a_graph_and_then_every_sample(port):
    with redis.Redis("127.0.0.1", port) as client:
        client.ts().create("empty")
        client.ts().create("ramp", labels={"room": "hall"})
        client.ts().madd([("ramp", 1000 * second, second) for second in range(250)])
    found = next(keys.scan(fleet_of(port).nodes, "*"))
    shown = {key.name: "\n".join(keys.pages(key)).splitlines() for key in found}
    assert shown[b"empty"] == ["samples: 0"]
    assert shown[b"ramp"][:2] == ["samples: 250", "room=hall"]
    assert [line.count("█") for line in shown[b"ramp"][3:11:7]] == [1, 35]
    assert shown[b"ramp"][-250::249] == [
        "1970-01-01 00:04:09.000  249.0",
        "1970-01-01 00:00:00.000  0.0",
    ]
