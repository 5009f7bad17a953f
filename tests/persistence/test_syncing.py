"""What a client is told, set against what the disk has confirmed."""

import errno
import select
import threading

import pytest

from tests.persistence.opened import copy_of
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import OK, info_fields


class Syncs:
    """Counts, stalls and fails the syncs of incremental files."""

    def __init__(self):
        self.count = 0
        self.failures = 0
        self.is_moving = threading.Event()
        self.is_moving.set()

    def __call__(self, step):
        if step.kind == "sync" and step.path.name.endswith(".incr.aof"):
            self.count += 1
            assert self.is_moving.wait(60)
            if self.failures:
                self.failures -= 1
                raise OSError(errno.EIO, "")


@pytest.fixture
def syncs(disk):
    disk.before = Syncs()
    yield disk.before
    disk.before.is_moving.set()


@pytest.fixture
def server(directory, disk, syncs):
    server = ServerProcess("russet", directory, appendonly="yes", appendfsync="always")
    try:
        yield server.start(env=disk.environment)
    finally:
        server.kill()


def has_reply(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def test_with_always_replies_wait_for_a_sync_that_clients_share(server, syncs):
    first, *others = clients = [server.client() for _ in range(20)]
    assert {client("PING") for client in clients} == {"PONG"}
    before = syncs.count
    syncs.is_moving.clear()
    first.send("INCR", "n")
    eventually(lambda: syncs.count > before)
    for client in others:
        client.send("INCR", "n")
    assert not any(map(has_reply, clients))
    syncs.is_moving.set()
    assert sorted(client.read() for client in clients) == [*range(1, 21)]
    assert syncs.count == before + 2


def test_with_everysec_only_waitaof_waits_for_the_sync(server, syncs):
    client, other = server.client(), server.client()
    client("CONFIG", "SET", "appendfsync", "everysec")
    assert client("WAITAOF", 1, 0, 0) == [1, 0]
    before = syncs.count
    syncs.is_moving.clear()
    assert client("INCR", "n") == 1
    eventually(lambda: syncs.count > before)
    client.send("WAITAOF", 1, 0, 0)
    assert (other("INCR", "n"), has_reply(client)) == (2, False)
    syncs.is_moving.set()
    assert client.read() == [1, 0]


def test_after_a_failed_sync_the_reply_waits_for_a_new_log(server, syncs, open_data, directory):
    client = server.client()
    assert client("SET", "a", 1) == OK
    syncs.failures = 1
    assert client("SET", "b", 1) == OK
    assert info_fields(client)["aof_rewrites"] == "1"
    assert open_data(copy_of(directory), appendonly="yes")("EXISTS", "a", "b") == 2
    assert "Refusing writes, because the log cannot be written: Input/output" in server.log()


def test_with_always_replies_wait_for_a_log_that_is_being_turned_on(server, open_data, directory):
    client = server.client()
    client.pipeline([["CONFIG", "SET", "appendonly", "no"], ["SET", "a", 1]])
    client("CONFIG", "SET", "rdb-key-save-delay", 200_000, "appendonly", "yes")
    assert client("SET", "b", 1) == OK
    assert open_data(copy_of(directory), appendonly="yes")("EXISTS", "a", "b") == 2
