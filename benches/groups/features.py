"""Scripts, messages and persistence."""

import contextlib
import json
from functools import partial

from benches.harness import SERVERS, Row, Server, at_least, running, speed_under_load
from tests.support.wire import to_request

UNIT = "commands / CPU s"
TARGET = at_least(0.8)
RATE_LIMIT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
if count > tonumber(ARGV[1]) then return {0, redis.call('PTTL', KEYS[1])} end
return {1, tonumber(ARGV[1]) - count}
"""
SUBSCRIBERS = 100
PIPELINE = 16


def script_speed(requests, server):
    sha = server("SCRIPT", "LOAD", RATE_LIMIT).decode()
    server("FLUSHALL", "SYNC")
    words = ["EVALSHA", sha, 1, "limit:__rand_int__", 5, 60_000]
    return speed_under_load(server, words, requests, keys=requests // 10)


def similar_strings_speed(count, server):
    """Jobs of one kind, which differ only in their IDs."""
    job = {"task": "send_mail", "template": "welcome " * 60}
    server("FLUSHALL", "SYNC")
    server("RPUSH", "jobs", *(json.dumps({"id": 10**6 + n, **job}) for n in range(count)))
    before, rounds = server.cpu_seconds(), 5
    for _ in range(rounds):
        assert server("EVAL", "return #redis.call('LRANGE', KEYS[1], 0, -1)", 1, "jobs") == count
    return rounds / (server.cpu_seconds() - before)


def publish_speed(messages, server):
    """The subscribers read each pipeline of messages before the next is sent."""
    payload = b"0123456789abcdef"
    delivered = PIPELINE * len(to_request(["message", "news", payload]))
    with contextlib.ExitStack() as stack:
        publisher, *subscribers = (
            stack.enter_context(server.client()) for _ in range(SUBSCRIBERS + 1)
        )
        for subscriber in subscribers:
            subscriber("SUBSCRIBE", "news")
        before = server.cpu_seconds()
        for _ in range(messages // PIPELINE):
            assert set(publisher.pipeline([["PUBLISH", "news", payload]] * PIPELINE)) == {100}
            for subscriber in subscribers:
                assert subscriber.stream.read(delivered).endswith(payload + b"\r\n")
        return messages / (server.cpu_seconds() - before)


def save_and_load_speeds(kind, keys):
    """DEBUG RELOAD NOSAVE empties the keyspace first, which is left out by doing it beforehand."""
    with Server(kind) as server:
        server.fill(["SET", "key:%07d", "value:%010d"], keys)
        speeds = {}
        for name, before, command in [
            ("Saving", "PING", "SAVE"),
            ("Loading", "FLUSHDB SYNC", "DEBUG RELOAD NOSAVE"),
        ]:
            server(*before.split())
            started = server.cpu_seconds()
            server(*command.split())
            speeds[name] = keys / (server.cpu_seconds() - started)
        assert server("DBSIZE") == keys
        return speeds


def measure(run):
    with running() as servers:
        for name, speed, count in [
            ("Rate-limit script by EVALSHA", script_speed, run.size(128_000, 32_000)),
            ("A script's LRANGE of 40,000 similar jobs", similar_strings_speed, 40_000),
            ("PUBLISH to 100 subscribers", publish_speed, run.size(8000, 1600)),
        ]:
            if run.wants(name):
                samples = run.alternate(servers, partial(speed, count))
                yield Row(name, UNIT, samples, TARGET)
    if run.wants(name := "SET with the log on"):
        with running(appendonly="yes") as servers:
            requests = run.size(400_000, 128_000)
            samples = run.alternate(servers, lambda s: speed_under_load(s, ["-t", "SET"], requests))
            yield Row(name, UNIT, samples, TARGET)
    keys = run.size(1_000_000, 200_000)
    if run.wants("Saving") or run.wants("Loading"):
        speeds = run.alternate_many(SERVERS, lambda kind: save_and_load_speeds(kind, keys), 3)
        for name, samples in speeds.items():
            yield Row(f"{name} {keys:,} keys", "keys / CPU s", samples, TARGET)
