"""russet plays a round, and russet, Redis and Valkey each rebuild its data from the effects.

Replies are not compared, so a round here can hold what a pair of servers could not agree on:
chance, deadlines that pass between two requests, and clients that wait.
"""

import itertools
import random
import re
import shutil
from dataclasses import dataclass, replace

from russet._core import strip_annotations
from russet.replication.valkey import first_lacked
from tests.differential.checking import Check, DifferenceError, compare_contents
from tests.differential.contents import contents
from tests.differential.families.hashes import NAMES
from tests.differential.grammar import shapes
from tests.differential.rounds import LIMITS, Exchange, Round
from tests.persistence.opened import Opened
from tests.support.modules import loading, modules_at_hand
from tests.support.servers import ServerProcess
from tests.support.wire import OK, EngineClient, info_fields

_PEERS = {"redis": modules_at_hand(), "valkey": []}
"""Each with its modules."""
_INCREMENTAL = "appendonlydir/appendonly.aof.1.incr.aof"
_AHEAD, _BEHIND = 3_900_000_000_000, 1_600_000_000_000
"""Where russet's clock starts."""
_ACKED_TRIM = re.compile(rb"MINID\r\n\$1\r\n=\r\n\S+\r\n\S+\r\n\$5\r\nACKED\r\n")
"""The one effect that Valkey lacks and can do without."""
_OVERFLOW = b"CMS: INCRBY overflow"
"""The one error that goes with a change, so that a peer gives it again."""
_UNLOGGED_READS = "redis.set_repl(redis.REPL_NONE) redis.pcall('HGET', KEYS[1], ARGV[1])"

_DEADLINES = shapes(
    "PEXPIRE <key> <soon>",
    "SET <key> 1 PX <soon>",
    "(HPEXPIRE <key> <soon> | HGETEX <key> PX <soon>) FIELDS 2 <name> <name>",
    "HSETEX (<key> | h1 | h2) PX <soon> FIELDS 2 (f | <name>) 1 <name> 2",
    "EVAL <unlogged-reads> 1 <key> <name>",
    soon=[1, 2, 3, 5, 9, 20],
    name=NAMES,
    **{"unlogged-reads": [_UNLOGGED_READS]},
)
_WAITS = shapes(
    "(BLPOP | BRPOP | BZPOPMIN | BZPOPMAX) <key>+ 0",
    "(BLMOVE <key> <key> LEFT RIGHT | BRPOPLPUSH <key> <key>) 0",
    "(BLMPOP 0 2 <key> <key> LEFT | BZMPOP 0 2 <key> <key> MIN) [COUNT 2]",
    "XREADGROUP GROUP g (c | e) [COUNT 1] BLOCK 0 [NOACK] [CLAIM 5] STREAMS a >",
)
_PAUSES = shapes("(1 | 1 | 2 | 5)", "(1 | 3) [sweep]")


class Wait(Exchange):
    """A request that a new client sends, and may wait in."""


class Pause(Exchange):
    """No request, but the milliseconds that pass, and whether what has expired is then swept."""


@dataclass(frozen=True)
class DisturbedRound(Round):
    is_ahead: bool = True
    """Whether russet's clock is ahead of the peers', so that nothing expires there.

    A peer moves a delivery that is in its future to now, so it takes the other rounds to show those
    times, and that nothing expires while a log is replayed.
    """


def disturbed(round_, seed):
    rng, steps = random.Random(seed), []
    extras = [(Exchange, _DEADLINES, 0.15), (Pause, _PAUSES, 0.3), (Wait, _WAITS, 0.04)]
    rate = rng.choice([0.1, 1])
    for step in round_.steps:
        # What follows a random choice would wipe it out.
        steps.append(step[:1] if step[0].request[0] in (b"SPOP", b"SETRANGE") else step)
        for kind, pool, chance in extras:
            if rng.random() < chance * rate:
                steps.append([kind(replace(rng.choice(pool), damage=0).draw(rng))])
    return DisturbedRound(
        round_.protocol, round_.limits, steps, seed % 2 == 0, modules=round_.modules
    )


class Copies(Check):
    def __init__(self, directory):
        super().__init__()
        self._directory, self._now, self._peers = directory, 0, {}

    def __enter__(self):
        try:
            for kind, modules in _PEERS.items():
                server = ServerProcess(
                    kind,
                    self._directory / kind,
                    *loading(*modules),
                    appendonly="yes",
                    rdbcompression="no",
                )
                self._peers[kind] = self.enter_context(self.enter_context(server).client())
        except BaseException:
            self.close()
            raise
        return self

    def compare(self, round_):
        shutil.rmtree(self._directory / "russet", ignore_errors=True)
        self._now = _AHEAD if round_.is_ahead else _BEHIND
        with self._open(round_) as client:
            overflows = self._play(client.engine, round_).count(_OVERFLOW)
            played = self._contents(client)
            if not round_.is_ahead:
                _postpone_deadlines(client, played)
            final = self._contents(client)
        self._now -= 10_000  # A replica's clock may be behind its master's.
        with self._open(round_) as client:
            compare_contents(played=final, russet=contents(client, stored=True))
            _check_failures("russet", client, 0)
        for kind in self._peers:
            if round_.modules.issubset(_PEERS[kind]):
                self._compare_with_peer(kind, round_, final, overflows)

    def _open(self, round_):
        settings = {"appendonly": "yes", "appendfsync": "no", "rdbcompression": "no"}
        (directory := self._directory / "russet").mkdir(exist_ok=True)
        return Opened(directory, lambda: self._now / 1000, **settings, **LIMITS[round_.limits])

    def _play(self, engine, round_):
        sender = EngineClient(engine)
        for exchange in round_.exchanges:
            match exchange:
                case Pause([milliseconds, *sweep]):
                    self._now += int(milliseconds)
                    if sweep:
                        _sweep(engine)
                case Wait(request):
                    EngineClient(engine).send(*request)
                case _:
                    sender.send(*exchange.request)
        return sender.connection.take_output()

    def _contents(self, client):
        client("CLIENT", "KILL", "TYPE", "normal")
        _sweep(client.engine)
        return contents(client, stored=True)

    def _compare_with_peer(self, kind, round_, played, overflows):
        peer, log = self._peers[kind], (self._directory / "russet" / _INCREMENTAL).read_bytes()
        if kind == "valkey" and first_lacked(strip_annotations(log)):
            return
        (self._directory / kind / _INCREMENTAL).write_bytes(log)
        limits = itertools.chain(*LIMITS[round_.limits].items())
        setup = [["CONFIG", "SET", *limits], ["CONFIG", "RESETSTAT"], ["DEBUG", "LOADAOF"]]
        assert peer.pipeline(setup) == [OK] * 3
        refused = len(_ACKED_TRIM.findall(log)) if kind == "valkey" else 0
        sides = {"played": played, kind: contents(peer, stored=True)}
        compare_contents(
            **{name: _for_peer(side, round_, kind, refused) for name, side in sides.items()}
        )
        _check_failures(kind, peer, refused + overflows)


def _sweep(engine):
    with engine.working():
        assert engine.keyspace.sweep_expired(60)


def _postpone_deadlines(client, found):
    """So that a peer, once it has loaded them, does not hide what is still alive in russet."""
    for (db, command, key, *_), value in (row for row in found.items() if row[0] != "libraries"):
        client("SELECT", db)
        if command == "PEXPIRETIME" and value > 0:
            client("PEXPIREAT", key, _AHEAD)
        elif command == "HGETALL":
            names = [name for name, _ in value]
            client("HPEXPIREAT", key, _AHEAD, "XX", "FIELDS", len(names), *names)


def _for_peer(found, round_, kind, lacks_a_trim):
    """Contents, less what this peer cannot be told of a stream, or reckons in its own way."""
    unseen = {b"idmp-duration", b"idmp-maxsize", b"pids-tracked", b"iids-tracked", b"iids-added"}
    unseen = {*unseen, b"iids-duplicates", b"nacked-count", b"lag"} if kind == "valkey" else set()
    if lacks_a_trim:
        unseen |= {b"max-deleted-entry-id"}

    def view(item, name=None):
        if isinstance(item, dict):
            return {name: view(each, name) for name, each in item.items() if name not in unseen}
        if name == b"pending" and round_.is_ahead:
            return [[*head, deliveries] for *head, _, deliveries in item]
        return [view(each) for each in item] if isinstance(item, list) else item

    return {
        read: view(value)
        for read, value in found.items()
        if not (lacks_a_trim and read[1] == "DUMP")
    }


def _check_failures(kind, client, expected):
    if int(info_fields(client, "stats")["unexpected_error_replies"]) != expected:
        raise DifferenceError("logged commands failed", **{kind: info_fields(client, "errorstats")})
