"""Blocked clients are served when Redis serves them, in its order and with its replies."""

import contextlib
import random

import pytest

from tests.differential.comparing import exactly
from tests.differential.grammar import Shape
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import info_fields

WORDS = {"key": ["a", "b", "c"], "after": ["$", "1-1", "+"]}
SIDE = "(LEFT | RIGHT)"
WAITS = [
    "(BLPOP | BRPOP | BZPOPMIN | BZPOPMAX) <key>+ 0",
    f"(BLMOVE <key> <key> {SIDE} {SIDE} | BRPOPLPUSH <key> <key>) 0",
    f"(BLMPOP 0 2 <key> <key> {SIDE} | BZMPOP 0 2 <key> <key> (MIN | MAX)) [COUNT 2]",
    "XREAD [COUNT 1] BLOCK 0 STREAMS (<key> <after> | a b $ $)",
    "XREADGROUP GROUP g (c | d) [COUNT 1] BLOCK 0 [NOACK] STREAMS <key> >",
]
# Not among them: a STORE, which in Redis wakes nobody if it replaces a value of another type;
# and FLUSHDB and SWAPDB, which wake clients in the order of a hash table.
WRITES = [
    "(RPUSH <key> <member>+ | ZADD <key> (<index> <member>)+ | XADD <key> 1-* f <member>)",
    "(RPUSH <key> <member>+ | ZADD <key> (<index> <member>)+ | XADD <key> 1-* f <member>)",
    "XGROUP (CREATE <key> g 0 MKSTREAM | CREATE <key> g $ MKSTREAM | DESTROY <key> g)",
    "(DEL <key>+ | SET <key> v | RENAME <key> <key> | COPY <key> <key> REPLACE)",
    "(LMOVE <key> <key> LEFT LEFT | LPOP <key> | MOVE <key> 1)",
    "(XDEL <key> 1-0 1-1 | XGROUP SETID <key> g 0 | XGROUP DELCONSUMER <key> g c | PERSIST <key>)",
]


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with ServerProcess("redis", tmp_path_factory.mktemp("redis")) as server:
        yield server


def draw(rng, templates):
    return Shape(rng.choice(templates), damage=0, vocabulary=WORDS).draw(rng)


@pytest.mark.parametrize("seed", range(20))
def test_blocked_clients_get_the_replies_that_redis_sends(redis, connect, seed):
    rng, history = random.Random(seed), []
    with redis.client() as their_writer, contextlib.ExitStack() as clients:
        our_writer = connect()
        their_writer.pipeline([["CLIENT", "KILL", "TYPE", "normal"], ["FLUSHALL"]])
        idle = [(connect(), clients.enter_context(redis.client())) for _ in range(6)]
        waiting = []
        for _ in range(120):
            if idle and rng.random() > 0.6:
                history.append(draw(rng, WAITS))
                waiting.append(idle.pop())
                for client in waiting[-1]:
                    client.send(*history[-1])
            else:
                writes = [draw(rng, WRITES) for _ in range(rng.choice([1, 1, 3]))]
                history.append([["MULTI"], *writes, ["EXEC"]] if len(writes) > 1 else writes)
                assert our_writer.pipeline(history[-1]) == their_writer.pipeline(history[-1])
            for ours, theirs in [pair for pair in waiting if pair[0].has_reply()]:
                assert exactly(ours.read()) == exactly(theirs.read()), history[-8:]
                waiting.remove((ours, theirs))
                idle.append((ours, theirs))
            eventually(
                lambda: (
                    info_fields(their_writer, "clients")["blocked_clients"] == str(len(waiting))
                ),
                10,
            )
