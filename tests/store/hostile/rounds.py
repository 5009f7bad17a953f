"""Running the program, ending it in one of three ways, and comparing the result with the model."""

import contextlib
import random
import subprocess
import sys
import time
from pathlib import Path

import redis

import russet
from tests.store.hostile.model import Model
from tests.support.servers import ServerProcess, free_port
from tests.support.waiting import eventually

ENDINGS = ("killed at work", "killed at rest", "closed")
_ROOT = Path(__file__).parents[3]


class Trial:
    """One directory and one replica, which last through several rounds."""

    def __init__(self, place):
        self.place, self.port = place, free_port()
        self.model = Model(place / "model")
        self._server = ServerProcess(
            "russet", place / "replica", replicaof=("127.0.0.1", self.port)
        )
        self._replica = redis.Redis("127.0.0.1", self._server.port)

    def __enter__(self):
        self._server.__enter__()
        return self

    def __exit__(self, *exception):
        self._replica.close()
        self._server.kill()

    def run_round(self, seed, ending, *, last_order="rest"):
        digest = None
        with self._host(seed, last_order) as host:
            self._expect(host, "working")
            time.sleep(random.Random(seed).uniform(0.5, 2))
            assert host.poll() is None, host.stderr.read()
            if ending != "killed at work":
                print(last_order, file=host.stdin, flush=True)
                self._expect(host, "resting")
                digest = self._check_at_rest(checks_replica=last_order == "rest")
            if ending != "closed":
                host.kill()
            # Its children take over and finish, and the pipes end when the last of them does.
            _, errors = host.communicate(timeout=120)
            assert (errors, host.returncode) == ("", 0 if ending == "closed" else -9), errors
        eventually(lambda: not self._replica.info()["loading"])
        self.model.check(self._replica, "the replica", may_lag=True)
        with russet.Redis(self.place / "data", enable_debug_command="yes") as reopened:
            self.model.check(reopened, "the log")
            assert digest in (None, _digest(reopened)), "the log differs from memory"

    def _check_at_rest(self, checks_replica):
        with redis.Redis("127.0.0.1", self.port) as memory:
            self.model.check(memory, "memory")
            digest = _digest(memory)
            if checks_replica:
                eventually(lambda: self._is_in_step(memory))
                self.model.check(self._replica, "the replica")
                assert _digest(self._replica) == digest, "the replica differs from memory"
        return digest

    def _is_in_step(self, master):
        ours, theirs = self._replica.info(), master.info()
        same = ("master_replid", "master_repl_offset")
        return ours["master_link_status"] == "up" and all(ours[n] == theirs[n] for n in same)

    @contextlib.contextmanager
    def _host(self, seed, last_order):
        words = ["-Xfaulthandler", "-m", "tests.store.hostile.host", self.place, self.port, seed]
        words.append(last_order)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [sys.executable, *map(str, words)], cwd=_ROOT, text=True, **pipes
        ) as host:
            try:
                yield host
            finally:
                host.kill()

    def _expect(self, host, word):
        assert host.stdout.readline() == f"{word}\n", host.stderr.read()


def _digest(client):
    return client.execute_command("DEBUG", "DIGEST")
