"""Resident memory for connections, one large value and a stalled subscriber."""

import contextlib
import resource

from benches.harness import SERVERS, Row, Server

ON_REQUEST = True
CONNECTIONS = 2000
VALUE_SIZE = 100 << 20


def kilobytes_a_connection(kind):
    with Server(kind) as server, contextlib.ExitStack() as stack:
        before = server.resident_bytes()
        clients = [stack.enter_context(server.client()) for _ in range(CONNECTIONS)]
        for _ in range(5):
            for client in clients:
                client.send("SET", "key", b"v" * 100)
            assert all(client.read() == "OK" for client in clients)
        return (server.resident_bytes() - before) / 1024 / CONNECTIONS


def peak_megabytes(kind):
    value = b"v" * VALUE_SIZE
    with Server(kind) as server, server.client() as client:
        client("SET", "key", value)
        assert client("GET", "key") == value
        return server.resident_bytes("VmHWM") / 2**20


def megabytes_for_a_stalled_subscriber(kind):
    """Under the default limit of 32 MB, while three times as much is published."""
    message = b"m" * (8 << 10)
    with Server(kind) as server, server.client() as stalled, server.client() as publisher:
        stalled("SUBSCRIBE", "news")
        before = server.resident_bytes("VmHWM")
        batch = [("PUBLISH", "news", message)] * 64
        receivers = [count for _ in range(192) for count in publisher.pipeline(batch)]
        assert (receivers[0], receivers[-1]) == (1, 0)
        return (server.resident_bytes("VmHWM") - before) / 2**20


def measure(run):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    for name, unit, figure in [
        ("Each of 2,000 connections", "KB", kilobytes_a_connection),
        ("Peak for SET and GET of 100 MB", "MB", peak_megabytes),
        ("Growth for a subscriber that stops reading", "MB", megabytes_for_a_stalled_subscriber),
    ]:
        if run.wants(name):
            samples = run.alternate(SERVERS, figure, rounds=run.size(3, 1))
            yield Row(name, unit, samples, lower_is_better=True)
