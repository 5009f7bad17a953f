"""Replication: a full sync, a replica's lag under load, and what a replica costs its master."""

import contextlib
import threading
import time
from functools import partial
from statistics import quantiles

from benches.harness import SERVERS, Row, Server, generate_load, speed_under_load
from benches.harness.servers import CLIENT_CORE, pin_to
from tests.support.waiting import eventually
from tests.support.wire import info_fields

ON_REQUEST = True
SET = ["SET", "key:__rand_int__", "x" * 16]
WRITES_A_BATCH, SECONDS_A_BATCH = 100, 0.002


class Replica(Server):
    """It shares the client's core, so that its master has the other to itself."""

    def launch(self, **popen):
        return super().launch(preexec_fn=pin_to(CLIENT_CORE), **popen)


@contextlib.contextmanager
def unlinked_pair(kind):
    with Server(kind, repl_diskless_sync_delay=0) as master, Replica(kind) as replica:
        yield master, replica


def link(master, replica):
    replica("REPLICAOF", "127.0.0.1", master.port)
    with replica.client() as client:
        eventually(lambda: info_fields(client, "replication")["master_link_status"] == "up", 600)


def catch_up(master):
    assert master.run_all([["SET", "mark", 1], ["WAIT", 1, 0]]) == 1


def full_sync(keys, kind):
    with unlinked_pair(kind) as (master, replica):
        master.fill(["SET", "key:%07d", "value:%010d"], keys)
        started, cpu = time.perf_counter(), master.cpu_seconds()
        link(master, replica)
        seconds = time.perf_counter() - started
        catch_up(master)  # By now a forked child has ended, and its time is counted.
        time.sleep(0.3)
        assert replica("DBSIZE") == keys + 1
        return {"time": seconds, "master's CPU time": master.cpu_seconds() - cpu}


def cost_of_a_write(requests, kind):
    with unlinked_pair(kind) as (master, replica):
        generate_load(master, SET, requests)
        alone = speed_under_load(master, SET, requests)
        link(master, replica)
        catch_up(master)
        cpu = replica.cpu_seconds()
        followed = speed_under_load(master, SET, requests)
        catch_up(master)
        return {
            "master alone": 1e9 / alone,
            "master with a replica": 1e9 / followed,
            "replica": 1e9 * (replica.cpu_seconds() - cpu) / requests,
        }


def write_steadily(master, enough):
    batch = b"".join(b"SET load:%d %b\r\n" % (n, b"x" * 16) for n in range(WRITES_A_BATCH))
    with master.client() as client:
        due = time.perf_counter()
        while not enough.wait(max((due := due + SECONDS_A_BATCH) - time.perf_counter(), 0)):
            client.write(batch)
            assert client.stream.read(5 * WRITES_A_BATCH) == b"+OK\r\n" * WRITES_A_BATCH


def lag(probes, kind):
    """From a write to the master until a subscriber of the replica hears of it."""
    with unlinked_pair(kind) as (master, replica):
        link(master, replica)
        catch_up(master)
        enough, delays = threading.Event(), []
        writer = threading.Thread(target=write_steadily, args=(master, enough))
        writer.start()
        try:
            with master.client() as publisher, replica.client() as subscriber:
                subscriber("SUBSCRIBE", "probe")
                for _ in range(probes):
                    time.sleep(0.0013)
                    started = time.perf_counter()
                    publisher.send("PUBLISH", "probe", "")
                    subscriber.read()
                    delays.append(1e6 * (time.perf_counter() - started))
                    publisher.read()
        finally:
            enough.set()
            writer.join()
        percentiles = quantiles(delays, n=100)
        return {"median": percentiles[49], "99th percentile": percentiles[98]}


def measure(run):
    keys, rate = run.size(1_000_000, 20_000), int(WRITES_A_BATCH / SECONDS_A_BATCH)
    for name, unit, measurement in (
        (f"Full sync of {keys:,} strings", "s", partial(full_sync, keys)),
        ("CPU time a SET", "ns", partial(cost_of_a_write, run.size(320_000, 32_000))),
        (f"Lag at {rate:,} SETs a second", "µs", partial(lag, run.size(800, 100))),
    ):
        if run.wants(name):
            for figure, samples in run.alternate_many(SERVERS, measurement, rounds=3).items():
                yield Row(f"{name}: {figure}", unit, samples, lower_is_better=True)
