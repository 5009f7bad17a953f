"""What a client is told, set against what the disk has confirmed."""

import contextlib
import errno
import os
import select
import threading

import pytest

from russet.persistence.data import Persistence
from tests.persistence.opened import copy_of
from tests.support.threaded import ThreadedServer
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields


class Disk:
    """Stands in for `fdatasync`."""

    def __init__(self):
        self.syncs = 0
        self.failures = 0
        self.is_moving = threading.Event()
        self.is_moving.set()

    def __call__(self, descriptor):
        self.syncs += 1
        assert self.is_moving.wait(60)
        if self.failures:
            self.failures -= 1
            raise OSError(errno.EIO, os.strerror(errno.EIO))


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr(os, "fdatasync", disk := Disk())
    return disk


@pytest.fixture
def server(directory, disk):
    settings = {"dir": directory, "save": "", "appendonly": "yes", "appendfsync": "always"}
    with contextlib.closing(ThreadedServer(settings)) as server:
        server.start()
        server.on_loop(server.engine.part(Persistence).open)
        yield server
        disk.is_moving.set()


def has_reply(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def test_with_always_replies_wait_for_a_sync_that_clients_share(server, disk):
    first, *others = clients = [server.client() for _ in range(20)]
    assert {client("PING") for client in clients} == {"PONG"}
    before = disk.syncs
    disk.is_moving.clear()
    first.send("INCR", "n")
    eventually(lambda: disk.syncs > before)
    for client in others:
        client.send("INCR", "n")
    assert not any(map(has_reply, clients))
    disk.is_moving.set()
    assert sorted(client.read() for client in clients) == [*range(1, 21)]
    assert disk.syncs == before + 2


def test_with_everysec_only_waitaof_waits_for_the_sync(server, disk):
    client, other = server.client(), server.client()
    client("CONFIG", "SET", "appendfsync", "everysec")
    assert client("WAITAOF", 1, 0, 0) == [1, 0]
    before = disk.syncs
    disk.is_moving.clear()
    assert client("INCR", "n") == 1
    eventually(lambda: disk.syncs > before)
    client.send("WAITAOF", 1, 0, 0)
    assert (other("INCR", "n"), has_reply(client)) == (2, False)
    disk.is_moving.set()
    assert client.read() == [1, 0]


def test_after_a_failed_sync_the_log_is_written_anew(server, disk, open_data, directory):
    client = server.client()
    assert client("SET", "a", 1) == OK
    disk.failures = 1
    refusal = Error("MISCONF Errors writing to the AOF file: Input/output error")
    assert client("SET", "b", 1) == refusal
    eventually(lambda: client("SET", "c", 1) == OK)
    assert info_fields(client)["aof_rewrites"] == "1"
    assert open_data(copy_of(directory), appendonly="yes")("EXISTS", "a", "c") == 2


def test_with_always_replies_wait_for_a_log_that_is_being_turned_on(server, open_data, directory):
    client = server.client()
    client.pipeline([["CONFIG", "SET", "appendonly", "no"], ["SET", "a", 1]])
    client("CONFIG", "SET", "rdb-key-save-delay", 200_000, "appendonly", "yes")
    assert client("SET", "b", 1) == OK
    assert open_data(copy_of(directory), appendonly="yes")("EXISTS", "a", "b") == 2
