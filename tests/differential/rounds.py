"""A round is a run of requests on an empty server, and follows from its seed alone."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.differential.comparing import exactly, match_for, recorded_as
from tests.differential.families import COMPARABLE, FAMILIES, NEEDS, creators

_LIMITS = {  # Redis's default, and one that a few requests exceed.
    "hash-max-listpack-entries": (512, 4),
    "hash-max-listpack-value": (64, 16),
    "set-max-intset-entries": (512, 5),
    "set-max-listpack-entries": (128, 4),
    "set-max-listpack-value": (64, 16),
    "zset-max-listpack-entries": (128, 4),
    "zset-max-listpack-value": (64, 16),
    "list-max-listpack-size": (-2, 3),
    "list-compress-depth": (0, 1),
    "stream-node-max-entries": (100, 3),
    "hll-sparse-max-bytes": (3000, 60),
}
LIMITS = {
    size: {name: values[index] for name, values in _LIMITS.items()}
    for index, size in enumerate(["default", "small"])
}
RELAYS = [
    b"return redis.pcall(unpack(ARGV))",
    b"return redis.call(unpack(ARGV))",
    b"redis.setresp(3) return redis.pcall(unpack(ARGV))",
]
UNPIPELINED = {b"AUTH", b"HELLO"}
"""Redis drops the error for a wrong password while it has other replies to send."""
_CONTROL = {b"MULTI", b"EXEC", b"DISCARD", b"WATCH", *UNPIPELINED}


class Exchange(NamedTuple):
    request: list
    view: Callable = exactly

    def seen(self, reply):
        return self.view(reply, self.request)


@dataclass(frozen=True)
class Round:
    protocol: int
    limits: str
    steps: list
    """Each is a list of exchanges that make sense only together."""
    modules: frozenset = field(default=frozenset(), kw_only=True)
    """Those that Redis needs for it."""

    @property
    def exchanges(self):
        return [exchange for step in self.steps for exchange in step]


def draw_round(seed, families=None):
    """Without `families`, it takes one, a few or all of them."""
    rng = random.Random(seed)
    families = families or _draw_families(rng)
    pool = [
        shape for name in families for shape in FAMILIES[name].SHAPES for _ in range(shape.weight)
    ]
    limits = rng.choice(["default", "small", "small"])
    makers = creators(families)
    steps = [_draw_step(rng, pool, makers) for _ in range(rng.choice([30, 100, 400]))]
    modules = frozenset(NEEDS[name] for name in families if name in NEEDS)
    return Round(rng.choice([2, 3]), limits, steps, modules=modules)


def _draw_families(rng):
    drawn = rng.sample(COMPARABLE, rng.choice([1, 1, 2, 3, len(COMPARABLE)]))
    mixing = [name for name in drawn if not getattr(FAMILIES[name], "RUNS_ALONE", False)]
    return mixing or drawn[:1]


def _draw_step(rng, pool, makers):
    shape = rng.choice(makers if rng.random() > 0.95 else pool)
    first = Exchange(shape.draw(rng), shape.view)
    if shape.then:
        return [first, *map(Exchange, shape.then(first.request))]
    wrapping = 1 if first.request[0] in _CONTROL else rng.random()
    # In RESP3, COMMAND's sets of statuses become Lua tables whose order is that of addresses.
    if wrapping < 0.08 and first.request[0] != b"COMMAND":
        return [_in_script(first, rng.choice(RELAYS))]
    if wrapping < 0.14:
        others = (rng.choice(pool) for _ in range(rng.randint(0, 4)))
        drawn = [Exchange(other.draw(rng), other.view) for other in others if not other.then]
        return _in_transaction([first, *(e for e in drawn if e.request[0] not in _CONTROL)])
    return [first]


def _in_script(inner, relay):
    view = recorded_as(match_for(inner.view))(lambda reply, _: inner.seen(reply))
    return Exchange([b"EVAL", relay, b"0", *inner.request], view)


def _in_transaction(queued):
    matches = {match_for(inner.view) for inner in queued} - {""}

    @recorded_as("".join(matches) if matches <= {"close"} else "outcome")
    def view(replies, request):
        if not isinstance(replies, list):
            return exactly(replies)
        return [inner.seen(reply) for inner, reply in zip(queued, replies, strict=True)]

    queuing = (Exchange(inner.request) for inner in queued)
    return [Exchange([b"MULTI"]), *queuing, Exchange([b"EXEC"], view)]
