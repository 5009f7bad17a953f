"""Rounds with Redis's replies, as cases that are replayed where its modules are not at hand."""

from pathlib import Path

from tests.differential.comparing import match_for
from tests.differential.contents import reads_of
from tests.differential.rounds import Exchange

RECORDINGS = Path(__file__).with_name("recorded")


def record(server, round_, name):
    """Play a round on Redis, and then read what it left there."""
    with server.client() as client:
        client.pipeline([["FLUSHALL"], ["HELLO", round_.protocol]])
        steps = [_step(client, exchange) for exchange in round_.exchanges]
        steps += [
            _step(client, Exchange(request, view))
            for key in sorted(client("KEYS", "*"))
            for request, view in reads_of(key, client("TYPE", key))
            if match_for(view) != "outcome"
        ]
    return {"name": name, "protocol": round_.protocol, "steps": steps}


def _step(client, exchange):
    words = [w if isinstance(w, bytes) else str(w).encode() for w in exchange.request]
    client.send(*words)
    step = {
        "send": [word.decode("latin-1") for word in words],
        "expect": client.read_raw().decode("latin-1"),
    }
    return step | {"match": match} if (match := match_for(exchange.view)) else step
