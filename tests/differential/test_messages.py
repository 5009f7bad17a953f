"""Subscribers and caching clients hear from russet what they hear from Redis."""

import random

import pytest

from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.support.servers import ServerProcess

END = b"end of frames"


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with ServerProcess("redis", tmp_path_factory.mktemp("redis")) as server:
        yield server


def frames(client, *requests):
    """Everything that has arrived, and that arrives in answer to the requests."""
    for request in (*requests, ["PING", END]):
        client.send(*request)
    found = []
    for _ in range(10_000):
        if (frame := client.read()) in (END, [b"pong", END]):
            return exactly(found)
        found.append(frame)
    raise AssertionError("the frames do not end")


SUBSCRIBING = {
    "(SUBSCRIBE | SSUBSCRIBE) <key>+": 2,
    "PSUBSCRIBE (a* | b?)": 1,
    "(UNSUBSCRIBE | SUNSUBSCRIBE | PUNSUBSCRIBE) (<key> | a*)+": 3,
    "(PUBLISH | SPUBLISH) <key> <member>": 6,
    "PUBSUB (NUMPAT | (NUMSUB | SHARDNUMSUB) <key>+ | (CHANNELS | SHARDCHANNELS) a)": 1,
    "(PING | GET a | RESET)": 1,
}
TRACKING = {
    "CLIENT TRACKING (ON | ON | ON | OFF | x) [OPTIN | OPTOUT] [NOLOOP]": 2,
    "CLIENT TRACKING ON (PREFIX a | BCAST OPTIN | OPTIN OPTOUT | REDIRECT (0 | x) | x)": 1,
    "CLIENT (CACHING (YES | NO | x) | GETREDIR | TRACKINGINFO)": 2,
    "(GET <key> | EXISTS <key>+ | XLEN <key>)": 6,
    "(SET <key> v | DEL <key> | RENAME <key> <key> | XADD <key> 1-* f v)": 6,
    "(MGET <key>+ | LCS <key> <key> | SINTERCARD 2 <key> <key> | OBJECT FREQ <key>)": 2,
    "(EXPIRE <key> 100 | XDEL <key> 1-0 | XTRIM <key> MAXLEN 0)": 2,
}
PREFIXES = {
    "CLIENT TRACKING ON BCAST [(PREFIX (a | ab | abc | ac | b | ba | bb | c | ca | d))+]": 4,
    "CLIENT (TRACKING OFF | TRACKINGINFO)": 2,
}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "pool", [SUBSCRIBING, TRACKING, PREFIXES], ids=["subscribing", "tracking", "prefixes"]
)
def test_clients_get_the_frames_that_redis_sends(redis, connect, pool, seed):
    rng = random.Random(seed)
    with redis.client() as first, redis.client() as second:
        sides = [(connect(), first), (connect(), second)]
        assert first("FLUSHALL") == "OK"
        for client in (*sides[0], *(sides[1] if seed % 2 else ())):
            client("HELLO", 3)
        for _ in range(80):
            [template] = rng.choices(list(pool), pool.values())
            request = Shape(template, damage=0).draw(rng)
            rng.shuffle(sides)
            for (ours, theirs), requests in zip(sides, ([request], []), strict=True):
                assert frames(ours, *requests) == frames(theirs, *requests), request
        for _, theirs in sides:
            frames(theirs, ["RESET"])
