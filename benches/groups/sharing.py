"""A store that several processes share, beside redis-py to Redis with its log on."""

import asyncio
import contextlib
import os
import tempfile
import threading
import time
from functools import partial

import redis
import redis.asyncio

import russet
import russet.asyncio
from benches.harness import Row, Server, at_least, at_most
from benches.harness.programs import opener, unpinned
from benches.harness.servers import CLIENT_CORE, SERVER_CORE
from tests.support.keepers import serving_keeper

VALUE = b"0123456789abcdef"
CALLS = {
    "GET": lambda client: client.get("key"),
    "SET": lambda client: client.set("key", VALUE),
    "MULTI of 3": lambda client: client.pipeline().set("key", VALUE).incr("n").get("key").execute(),
}
COMPUTES = "sys.stdin.readline()\nprint('computing')\nwhile True: pass"


def calls_a_second(call, seconds, client):
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        for _ in range(20):
            call(client)
        calls += 20
    return calls / elapsed


async def awaited_calls_a_second(call, seconds, client):
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        for _ in range(20):
            await call(client)
        calls += 20
    return calls / elapsed


def speeds(run):
    seconds = run.size(0.5, 0.1)
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Server("redis", appendonly="yes"))
        first = stack.enter_context(contextlib.ExitStack())
        program = first.enter_context(opener(path, COMPUTES))
        ours, loop = stack.enter_context(russet.Redis(path)), stack.enter_context(asyncio.Runner())
        stack.callback(first.close)
        serving_keeper(path, ours)
        clients = {"russet": ours, "redis-py": redis.Redis("127.0.0.1", server.port)}
        awaited = {
            "russet": russet.asyncio.Redis(store=ours.store),
            "redis-py": redis.asyncio.Redis(host="127.0.0.1", port=server.port),
        }
        for client in awaited.values():
            stack.callback(lambda client=client: loop.run(client.aclose()))
        for suffix, floor in (("", 2), (", while the first opener computes", 1.5)):
            if suffix:
                os.sched_setaffinity(program.pid, {CLIENT_CORE, SERVER_CORE})
                program.tell(), program.line()
            for name, call in CALLS.items():
                if run.wants(title := name + suffix):
                    samples = run.alternate(clients, partial(calls_a_second, call, seconds))
                    yield Row(title, "calls / s", samples, at_least(floor))
                if run.wants(title := f"{name}, asyncio{suffix}"):
                    speed = partial(awaited_calls_a_second, call, seconds)
                    samples = run.alternate(awaited, lambda c, speed=speed: loop.run(speed(c)))
                    yield Row(title, "calls / s", samples, at_least(floor))


TIMES_ITS_CALLS = """
import select, time
worst = 0
while not select.select([sys.stdin], [], [], 0.001)[0]:
    started = time.perf_counter()
    r.incr("calls")
    worst = max(worst, time.perf_counter() - started)
print(worst * 1000)
"""


@contextlib.contextmanager
def worst_call(client, found):
    """Call and publish on a thread. Notes the worst time in ms, and the messages that were lost."""
    is_done, listener = threading.Event(), client.pubsub()

    def call():
        sent = worst = received = 0
        while not is_done.wait(0.001):
            started = time.perf_counter()
            client.publish("news", sent), client.incr("calls")
            sent, worst = sent + 1, max(worst, time.perf_counter() - started)
        while listener.get_message(timeout=0.2):
            received += 1
        found["worst"].append(worst * 1000)
        found["lost"].append(sent - received)

    listener.subscribe("news")
    listener.get_message(timeout=60)
    (thread := threading.Thread(target=call)).start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


def comings_and_goings(path, exits_at_once):
    """This process joins the first opener, which exits, and then a third comes and goes."""
    found = {"worst": [], "lost": []}
    with opener(path, TIMES_ITS_CALLS) as first, russet.Redis(path) as client:
        os.sched_setaffinity(first.pid, {CLIENT_CORE, SERVER_CORE})
        with worst_call(client, found):
            if not exits_at_once:
                serving_keeper(path, client)
            found["worst"] += map(float, first.finish())
            with opener(path, TIMES_ITS_CALLS) as third:
                time.sleep(0.3)
                found["worst"] += map(float, third.finish())
    return {"worst": max(found["worst"]), "lost": sum(found["lost"])}


def stalls(run):
    megabytes = run.size(200, 20)
    with tempfile.TemporaryDirectory() as path, unpinned():
        with russet.Redis(path) as client:
            for start in range(0, 10**9, 1000):
                client.mset({f"key:{n}": os.urandom(100) for n in range(start, start + 1000)})
                if client.info("memory")["used_memory"] > megabytes << 20:
                    break
        for exits_at_once, when in ((False, "after"), (True, "before")):
            rounds = run.alternate_many({"russet": exits_at_once}, partial(comings_and_goings, path))
            case = f"{megabytes} MB, whose first opener exits {when} a keeper has it"
            yield Row(f"The worst call: {case}", "ms", rounds["worst"], at_most(100), True)
            yield Row(f"Messages lost: {case}", "messages", rounds["lost"], at_most(0), True)


def measure(run):
    yield from speeds(run)
    if run.wants("The worst call") or run.wants("Messages lost"):
        yield from stalls(run)
