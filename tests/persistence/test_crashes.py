"""Real servers, ended at seeded moments while clients write. `CRASH_ROUNDS` runs more of them."""

import contextlib
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.persistence.opened import files_in
from tests.support.waiting import eventually
from tests.support.wire import Error

ROUNDS = int(os.environ.get("CRASH_ROUNDS", "3"))
SCRIPT = """
redis.call('rpush', KEYS[1], ARGV[1])
redis.call('set', KEYS[2], ARGV[2])
return redis.call('incr', KEYS[3])
"""


class Writer:
    """Each of its writes changes three keys, so that one which was torn, lost or repeated shows."""

    def __init__(self, name, uses_script):
        self.keys = [f"{name}:{part}" for part in ("history", "padding", "count")]
        self.acknowledged = 0
        self._uses_script = uses_script

    def write_until_cut_off(self, server):
        with contextlib.suppress(OSError), server.client() as client:
            while True:
                reply = client.pipeline(self._requests(self.acknowledged + 1))[-1]
                assert not isinstance(reply, Error), reply
                self.acknowledged += 1

    def check(self, client, *, may_lose=False):
        history, padding, count = self.keys
        count = int(client("GET", count) or 0)
        assert [*map(int, client("LRANGE", history, 0, -1))] == [*range(1, count + 1)]
        assert (client("GET", padding) or b"") == self._padding(count)
        assert (0 if may_lose else self.acknowledged) <= count <= self.acknowledged + 1
        self.acknowledged = count

    def _requests(self, number):
        history, padding, count = self.keys
        if self._uses_script:
            return [["EVAL", SCRIPT, 3, *self.keys, number, self._padding(number)]]
        writes = [["RPUSH", history, number], ["SET", padding, self._padding(number)]]
        return [["MULTI"], *writes, ["INCR", count], ["EXEC"]]

    @staticmethod
    def _padding(number):
        return b"%d," % number * (number % 7 * 500)


@contextlib.contextmanager
def under_load(server, writers, rng):
    """The block must end the server. Saves and rewrites have been asked for just before it."""

    def total():
        return sum(writer.acknowledged for writer in writers)

    with ThreadPoolExecutor(len(writers)) as pool, server.client() as client:
        running = [pool.submit(writer.write_until_cut_off, server) for writer in writers]
        try:
            for _ in range(rng.randint(1, 4)):
                goal = total() + rng.randint(1, 60)
                eventually(lambda goal=goal: total() >= goal)
                client("CONFIG", "SET", "rdb-key-save-delay", rng.choice([0, 0, 500, 5000]))
                client(rng.choice(["BGSAVE", "BGREWRITEAOF"]))
            client.pipeline([["PING"]] * rng.choice([0, 1, 1000]))
            yield
        finally:
            server.kill()
        for each in running:
            each.result()


@pytest.fixture
def writers():
    return [Writer(number, uses_script=number % 2) for number in range(4)]


def check_after_restart(server, writers, **leniency):
    with server.start().client() as client:
        assert not [name for name in files_in(server.directory) if "temp" in name]
        for writer in writers:
            writer.check(client, **leniency)


@pytest.mark.timeout(60 * ROUNDS)
@pytest.mark.parametrize(
    ("fsync", "preamble"), [("always", "yes"), ("everysec", "no"), ("no", "yes")]
)
def test_a_kill_loses_no_acknowledged_write_and_tears_none(start_server, writers, fsync, preamble):
    server = start_server(appendonly="yes", appendfsync=fsync, aof_use_rdb_preamble=preamble)
    for number in range(ROUNDS):
        with under_load(server, writers, random.Random(f"{fsync} {number}")):
            server.kill()
        check_after_restart(server, writers)


@pytest.mark.timeout(60 * ROUNDS)
def test_a_kill_with_no_log_leaves_a_whole_snapshot(start_server, writers):
    server = start_server()
    for number in range(ROUNDS):
        with under_load(server, writers, random.Random(number)):
            server.kill()
        # A rewrite may be newer than the snapshot, which would stop the start.
        for finished in server.directory.glob("appendonlydir/appendonly.*"):
            finished.unlink()
        check_after_restart(server, writers, may_lose=True)


@pytest.mark.parametrize("settings", [{"appendonly": "yes"}, {"save": "900 1"}], ids=str)
def test_sigterm_under_load_loses_nothing(start_server, writers, settings):
    server = start_server(**settings)
    with under_load(server, writers, random.Random(1)):
        assert server.stop() == 0
    check_after_restart(server, writers)
