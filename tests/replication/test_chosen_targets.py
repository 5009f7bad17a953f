"""`redis.set_repl` sends a script's writes to the log, to the replicas, to both or to neither."""

import io
import random

import pytest

from tests.support.waiting import eventually
from tests.support.wire import OK, read_reply

TARGETS = ("NONE", "AOF", "REPLICA", "SLAVE", "ALL")
BODY = """
    for at = 1, #ARGV, 3 do
        redis.set_repl(redis['REPL_' .. ARGV[at]])
        redis.call('select', ARGV[at + 1])
        redis.call('rpush', 'list', ARGV[at + 2])
    end"""
LIBRARY = f"#!lua name=lib\nredis.register_function('push', function(KEYS, ARGV) {BODY} end)"


def push(*steps):
    """Each step is a target, a database and an item."""
    return ["EVAL", BODY, 0, *(word for step in steps for word in step)]


def lists_of(node):
    replies = node.client.pipeline(
        request for db in (2, 1, 0) for request in (["SELECT", db], ["LRANGE", "list", 0, -1])
    )
    return [[int(item) for item in items] for items in replies[::-2]]


def logged_by(node):
    [path] = node.server.directory.glob("*/*.incr.aof")
    lines = [line for line in path.read_bytes().splitlines(True) if not line.startswith(b"#")]
    stream, commands = io.BytesIO(data := b"".join(lines)), []
    while stream.tell() < len(data):
        commands.append(b" ".join(read_reply(stream)).decode())
    return commands


@pytest.mark.parametrize("kinds", [("russet", "redis"), ("russet", "russet"), ("redis", "redis")])
def test_each_listener_gets_the_writes_that_are_meant_for_it(start, kinds):
    master = start(kinds[0], appendonly="yes")
    replica = start(kinds[1], master=master)
    replica.catch_up(master)
    master("FUNCTION", "LOAD", LIBRARY)
    rng, done = random.Random(4), []

    def request():
        steps = [(rng.choice(TARGETS), rng.randrange(3), len(done) + n) for n in range(3)]
        del steps[rng.randint(1, 3) :]
        if rng.random() < 0.2:
            done.append(("ALL", 0, len(done)))
            return ["RPUSH", "list", done[-1][2]]
        done.extend(steps)
        return [*rng.choice([["EVAL", BODY], ["FCALL", "push"]]), *push(*steps)[2:]]

    def expected(*targets):
        return [[n for to, at, n in done if to in targets and at == db] for db in range(3)]

    for turn in range(60):
        requests = [request() for _ in range(rng.randint(1, 3))]
        master.client.pipeline([["MULTI"], *requests, ["EXEC"]] if turn % 2 else requests)
        if turn == 30:
            assert master("CLIENT", "KILL", "TYPE", "replica") == 1
    assert master("WAIT", 1, 20_000) == 1
    replica.catch_up(master)
    assert master.syncs == (1, 1)
    assert lists_of(master) == expected(*TARGETS)
    assert lists_of(replica) == expected("REPLICA", "SLAVE", "ALL")
    eventually(lambda: replica["slave_repl_offset"] == master["master_repl_offset"])

    master.server.stop()
    master.restart()
    assert lists_of(master) == expected("AOF", "ALL")
    replica.catch_up(master)
    assert lists_of(replica) == expected("AOF", "ALL")


def test_a_stream_has_no_frame_for_a_unit_that_it_has_no_part_in(start):
    master = start(appendonly="yes", repl_ping_replica_period=3600)
    replica = start("redis", master=master)
    replica.catch_up(master)
    master(*push(("REPLICA", 1, 1), ("REPLICA", 2, 2)))
    offset = master["master_repl_offset"]
    master(*push(("AOF", 2, 3), ("NONE", 1, 4), ("AOF", 0, 5)))
    assert master["master_repl_offset"] == offset
    master(*push(("REPLICA", 1, 6), ("ALL", 1, 7)))
    assert logged_by(master) == [
        *("SELECT 2", "MULTI", "rpush list 3", "SELECT 0", "rpush list 5", "EXEC"),
        *("MULTI", "SELECT 1", "rpush list 7", "EXEC"),
    ]


@pytest.mark.parametrize("policy", ["always", "everysec"])
def test_waits_end_whichever_target_had_the_last_write(start_pair, policy):
    master, replica = start_pair("russet", "redis", appendonly="yes", appendfsync=policy)
    for item, target in enumerate(("REPLICA", "AOF", "NONE")):
        master(*push((target, 0, item)))
        assert master("WAIT", 1, 20_000) == 1
        assert lists_of(replica)[0] == [0]
        assert master("WAITAOF", 1, 1, 20_000) == [1, 1]


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_a_message_reaches_replicas_only_if_they_are_a_target(start_pair, appendonly):
    master, replica = start_pair("russet", "redis", appendonly=appendonly)
    source = "redis.set_repl(redis['REPL_' .. ARGV[1]]) return redis.call('publish', 'c', ARGV[1])"
    with replica.server.client() as subscriber:
        subscriber("SUBSCRIBE", "c")
        for target in TARGETS:
            assert master("EVAL", source, 0, target) == 0
        assert [subscriber.read()[2] for _ in range(3)] == [b"REPLICA", b"SLAVE", b"ALL"]


def test_a_write_that_fails_for_want_of_a_withheld_one_is_passed_over(start_pair):
    master, replica = start_pair(appendonly="yes")
    master(*push(("NONE", 0, 1)))
    assert master.client.pipeline([["LSET", "list", 0, 2], ["SET", "later", 1]]) == [OK, OK]
    replica.catch_up(master)
    assert replica("MGET", "list", "later") == [None, b"1"]
    master.server.kill()
    master.restart()
    assert master("MGET", "list", "later") == [None, b"1"]
