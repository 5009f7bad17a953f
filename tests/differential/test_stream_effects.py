"""What stream commands record gives the same streams on either peer, whatever its node size."""

import io
import random

import pytest

from tests.differential.families.streams import SHAPES
from tests.support.wire import Error, read_reply

READS = ["length", "last-generated-id", "entries-added", "entries"]
GROUP_READS = ["name", "last-delivered-id", "entries-read", "pending"]


def fields(reply, names):
    found = dict(zip(reply[::2], reply[1::2], strict=True))
    return [found[name.encode()] for name in names]


def describe(client, key):
    reply = client("XINFO", "STREAM", key, "FULL", "COUNT", 0)
    if isinstance(reply, Error):
        return reply
    return fields(reply, READS), [
        (fields(group, GROUP_READS), [fields(each, ["name", "pending"]) for each in group[-1]])
        for group in reply[-1]
    ]


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_effects_rebuild_the_streams(engine, client, clock, start_server, peer):
    effects, rng = bytearray(), random.Random(3)
    clock.seconds = 1_600_000_000.0  # A peer moves a delivery that is in its future to now.
    engine.set_effect_sink(effects.extend, True)
    client("CONFIG", "SET", "stream-node-max-entries", 3)
    with start_server(peer).client() as replica:
        for _ in range(40):
            client("FLUSHALL")
            for shape in rng.choices(SHAPES, [shape.weight for shape in SHAPES], k=100):
                request = shape.draw(rng)
                if request[0] != b"XSETID":  # The peers disagree on counts that it leaves behind.
                    client(*request)
                clock.advance(0.001)
            client("XADD", "b", "MAXLEN", "~", 2, "*", "f", "v")
            stream, requests = io.BytesIO(effects), []
            while stream.tell() < len(effects):
                requests.append(read_reply(stream))
            effects.clear()
            assert not [reply for reply in replica.pipeline(requests) if isinstance(reply, Error)]
            for key in "ab":
                assert describe(replica, key) == describe(client, key)
