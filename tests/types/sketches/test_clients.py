"""redis-py's helpers, and the summaries that `russet top` shows."""

import asyncio
import inspect

import pytest
import redis
import redis.asyncio

import russet
import russet.asyncio
from russet.types.viewers import all_viewers
from tests.support.servers import ServerProcess


def figure(info, attribute, label):
    """In RESP3, some releases of redis-py give the map as it came."""
    return info[label] if isinstance(info, dict) else getattr(info, attribute)


def use_filters(bf, cf):
    assert (yield bf.create("bf", 0.001, 50, expansion=4))
    assert [(yield bf.add("bf", "a")), (yield bf.add("bf", "a"))] == [1, 0]
    assert (yield bf.madd("bf", "a", "b")) == [0, 1]
    assert (yield bf.insert("bf", ["c"], noCreate=True)) == [1]
    assert [(yield bf.exists("bf", "c")), *(yield bf.mexists("bf", "a", "z"))] == [1, 1, 0]
    assert figure((yield bf.info("bf")), "expansionRate", b"Expansion rate") == 4
    assert (yield cf.create("cf", 100, expansion=2, bucket_size=4, max_iterations=9))
    assert [(yield cf.add("cf", "a")), (yield cf.addnx("cf", "a"))] == [1, 0]
    assert (yield cf.insert("cf", ["a", "b"])) == [1, 1]
    assert (yield cf.insertnx("cf", ["b", "c"], nocreate=True)) == [0, 1]
    assert [(yield cf.delete("cf", "c")), (yield cf.count("cf", "a"))] == [1, 2]
    assert figure((yield cf.info("cf")), "bucketSize", b"Bucket size") == 4
    for key, kind in (("bf", bf), ("cf", cf)):
        header = yield kind.scandump(key, 0)
        for chunk in (header, (yield kind.scandump(key, header[0]))):
            assert (yield kind.loadchunk(f"{key} copy", *chunk))
        assert (yield kind.mexists(f"{key} copy", "a", "z")) == [1, 0]
    assert (yield bf.card("bf copy")) == 3


def use_counters(cms, topk, digest):
    assert (yield cms.initbydim("cms", 2000, 7))
    assert (yield cms.initbyprob("sum", 0.001, 0.01))
    assert (yield cms.incrby("cms", ["a", "b"], [3, 4])) == [3, 4]
    assert (yield cms.merge("sum", 1, ["cms"], [2]))
    assert (yield cms.query("sum", "a", "z")) == [6, 0]
    assert figure((yield cms.info("sum")), "count", b"count") == 14
    assert (yield topk.reserve("top", 2, 50, 4, 0.9))
    assert (yield topk.add("top", "a", "b", "a")) == [None] * 3
    assert (yield topk.incrby("top", ["c"], [5])) in (["b"], [b"b"])
    assert (yield topk.query("top", "a", "b")) == [1, 0]
    assert (yield topk.list("top", withcount=True)) in (["c", 5, "a", 2], [b"c", 5, b"a", 2])
    assert figure((yield topk.info("top")), "width", b"width") == 50
    assert (yield digest.create("t", 50))
    assert (yield digest.add("t", [1, 2, 3, 4]))
    assert (yield digest.merge("u", 1, "t", compression=60, override=True))
    assert [(yield digest.min("u")), (yield digest.max("u"))] == [1, 4]
    assert [(yield digest.quantile("u", 0.5)), (yield digest.cdf("u", 2.5))] == [[3], [0.5]]
    assert [(yield digest.rank("u", 3)), (yield digest.revrank("u", 3))] == [[2], [1]]
    assert [(yield digest.byrank("u", 1)), (yield digest.byrevrank("u", 1))] == [[2], [3]]
    assert (yield digest.trimmed_mean("u", 0.25, 0.75)) == 2.5
    assert figure((yield digest.info("u")), "compression", b"Compression") == 60
    assert (yield digest.reset("t"))


def use_all(client):
    """Yields each call's result, and is sent that once it has been awaited."""
    yield client.flushall()
    yield from use_filters(client.bf(), client.cf())
    yield from use_counters(client.cms(), client.topk(), client.tdigest())
    yield client.aclose() if hasattr(client, "aclose") else None


async def drive(steps):
    result = None
    try:
        for _ in range(1000):
            result = steps.send(result)
            result = await result if inspect.isawaitable(result) else result
    except StopIteration:
        return True
    return False


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess("russet", tmp_path_factory.mktemp("sketches") / "data") as server:
        yield server


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("package", [russet, russet.asyncio, redis, redis.asyncio])
def test_every_helper_works(server, package, protocol):
    address = ("127.0.0.1", server.port) if package in (redis, redis.asyncio) else ()
    client = package.Redis(**dict(zip(("host", "port"), address, strict=False)), protocol=protocol)
    assert asyncio.run(drive(use_all(client)))


@pytest.mark.parametrize("protocol", [2, 3])
def test_each_has_a_summary(protocol):
    client = russet.Redis(protocol=protocol)
    assert asyncio.run(drive(use_all(client)))
    plain = russet.Redis(store=client.store, protocol=protocol)
    expected = {
        b"bf": b"Number of items inserted: 3",
        b"cf": b"Number of items deleted: 1",
        b"cms": b"count: 7",
        b"top": b"1. c (5)",
        b"u": b"median: 3.0",
        b"t": b"min: nan",
    }
    for key, line in expected.items():
        assert line in list(all_viewers()[plain.type(key).decode()].read(plain, key))
