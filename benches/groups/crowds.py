"""The cost of many tracked keys, prefixes, patterns and blocked clients."""

import contextlib
import resource
import time
from functools import partial

from benches.harness import Row, Server, at_most
from tests.support.waiting import eventually
from tests.support.wire import info_fields, to_request

ON_REQUEST = True
CONTENDERS = ("russet", "redis")
TARGET = at_most(2)
CROWD = 4000
BATCH = 100
UNITS = {"CPU": "µs", "memory": "bytes"}


class Meter(contextlib.ExitStack):
    """A new server, its clients, and what each step has cost it."""

    def __init__(self, kind):
        super().__init__()
        self.server, self.figures = self.enter_context(Server(kind)), {}
        self._observer = self.enter_context(self.server.client())

    def info(self, section, field):
        return int(info_fields(self._observer, section)[field])

    def await_blocked(self, count):
        eventually(lambda: self.info("clients", "blocked_clients") == count)

    def connect(self):
        client = self.enter_context(self.server.client())
        client("HELLO", 3)
        return client

    @contextlib.contextmanager
    def cpu(self, step, count):
        before = self.server.cpu_seconds()
        yield
        self.figures[step, "CPU"] = (self.server.cpu_seconds() - before) * 1e6 / count

    @contextlib.contextmanager
    def cpu_and_memory(self, step, count):
        before = self.server.resident_bytes()
        with self.cpu(step, count):
            yield
        self.figures[step, "memory"] = (self.server.resident_bytes() - before) / count

    def block(self, requests):
        clients = [self.connect() for _ in requests]
        for client, request in zip(clients, requests, strict=True):
            client.send(*request)
        self.await_blocked(len(clients))
        return clients


def for_each_key(client, words, count, answer_size):
    """Run a command on `key:0000000` and so on, where each brings so many bytes in answer."""
    template = to_request(words).replace(b"key:0000000", b"key:%07d")
    for first in range(0, count, BATCH):
        client.write(b"".join([template % number for number in range(first, first + BATCH)]))
        assert client.stream.read(BATCH * answer_size).endswith(b"\r\n")
    assert client("PING") == "PONG"


def tracked_keys(meter, run):
    keys, client = run.size(1_000_000, 200_000), meter.connect()
    set_key, get_key = ["SET", "key:0000000", "v"], ["GET", "key:0000000"]
    ok, value = len(b"+OK\r\n"), len(b"$1\r\nv\r\n")
    invalidation = len(b">2\r\n$10\r\ninvalidate\r\n" + to_request(["key:0000000"]))
    for_each_key(client, set_key, keys, ok)
    client("CLIENT", "TRACKING", "ON")
    with meter.cpu("SET of a key that nobody has read", keys):
        for_each_key(client, set_key, keys, ok)
    with meter.cpu_and_memory(f"GET of each of {keys:,}", keys):
        for_each_key(client, get_key, keys, value)
    assert meter.info("stats", "tracking_total_keys") == keys
    with meter.cpu("SET that invalidates", keys):
        for_each_key(client, set_key, keys, ok + invalidation)


def prefixes(meter, run):
    writes, listener, writer = run.size(8000, 4000), meter.connect(), meter.connect()
    words = [word for number in range(CROWD) for word in ("PREFIX", f"{number}:")]
    with meter.cpu("each of 4,000 in one command", CROWD):
        assert listener("CLIENT", "TRACKING", "ON", "BCAST", *words) == "OK"
    with meter.cpu("SET under one of them", writes):
        for number in range(writes):
            writer("SET", key := b"%d:key" % (number % CROWD), "v")
            assert listener.read().value[1] == [key]
    with meter.cpu_and_memory("each of 4,000 clients with its own", CROWD):
        for number in range(CROWD):
            assert meter.connect()("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", number) == "OK"


def shared_prefix(meter, run):
    writes, listeners = run.size(40, 10), [meter.connect() for _ in range(CROWD)]
    for listener in listeners:
        listener("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "k")
    writer = meter.connect()
    with meter.cpu("SET that 4,000 clients hear of", writes):
        for _ in range(writes):
            writer("SET", "key", "v")
            assert all(listener.read().value[1] == [b"key"] for listener in listeners)


def patterns(meter, run):
    messages, listener, publisher = run.size(4000, 1000), meter.connect(), meter.connect()
    listener.send("PSUBSCRIBE", *(f"room:{number}:*" for number in range(CROWD)))
    assert [listener.read().value[2] for _ in range(CROWD)][-1] == CROWD
    with meter.cpu("PUBLISH that matches one of 4,000", messages):
        for number in range(messages):
            assert publisher("PUBLISH", f"room:{number}:talk", "hello") == 1
            listener.read()


def one_group(meter, run):
    entries, writer = run.size(400, 100), meter.connect()
    writer("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    read = ["BLOCK", 0, "STREAMS", "s", ">"]
    with meter.cpu_and_memory("each of 4,000 clients that connect and block", CROWD):
        readers = meter.block([["XREADGROUP", "GROUP", "g", n, *read] for n in range(CROWD)])
    with meter.cpu("XADD that serves one", entries):
        ids = [writer("XADD", "s", "*", "f", "v") for _ in range(entries)]
    meter.await_blocked(len(readers) - entries)
    with meter.cpu("XDEL", entries):
        assert all(writer("XDEL", "s", entry) for entry in ids)


def claiming(meter, run):
    meter.connect()("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    read, seconds = ["BLOCK", 0, "CLAIM", 250, "STREAMS", "s", ">"], run.size(4, 2)
    meter.block([["XREADGROUP", "GROUP", "g", number, *read] for number in range(CROWD)])
    with meter.cpu("a second for which 4,000 clients wait", seconds):
        time.sleep(seconds)


def all_served(meter, run, request):
    writer = meter.connect()
    writer.pipeline(["XGROUP", "CREATE", "s", n, "$", "MKSTREAM"] for n in range(CROWD))
    requests = [request.format(number).split() for number in range(CROWD)]
    readers, entries = meter.block(requests), run.size(10, 3)
    with meter.cpu("each of 4,000 clients served, and blocked again", entries * CROWD):
        for _ in range(entries):
            writer("XADD", "s", "*", "f", "v")
            for reader, words in zip(readers, requests, strict=True):
                assert reader.read()
                reader.send(*words)
            meter.await_blocked(CROWD)


def one_list(meter, run):
    writer, readers = meter.connect(), meter.block([["BLPOP", "list", 600]] * CROWD)
    with meter.cpu("RPUSH that serves one of 4,000", len(readers)):
        assert all(writer("RPUSH", "list", "item") == 1 for _ in readers)


SCENES = {
    "Tracked keys": tracked_keys,
    "BCAST prefixes": prefixes,
    "One BCAST prefix": shared_prefix,
    "Patterns": patterns,
    "XREADGROUP, one group": one_group,
    "XREADGROUP, a group each": partial(
        all_served, request="XREADGROUP GROUP {} c BLOCK 0 STREAMS s >"
    ),
    "XREADGROUP with CLAIM": claiming,
    "XREAD": partial(all_served, request="XREAD BLOCK 0 STREAMS s $"),
    "BLPOP": one_list,
}


def figures_of(scene, run, kind):
    with Meter(kind) as meter:
        scene(meter, run)
        return meter.figures


def measure(run):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    for title, scene in SCENES.items():
        if run.wants(title):
            figures = run.alternate_many(CONTENDERS, partial(figures_of, scene, run), rounds=3)
            for (step, cost), samples in figures.items():
                name = f"{title}: {step}, {cost}"
                yield Row(name, UNITS[cost], samples, TARGET, lower_is_better=True)
