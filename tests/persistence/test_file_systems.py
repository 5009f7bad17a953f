"""File systems with rules of their own."""

import errno
import fcntl
import os
import struct

import pytest

import russet
from russet.kernel import atomic_file
from russet.persistence.errors import DataInUseError
from tests.persistence.opened import finish_jobs
from tests.support.servers import ServerProcess
from tests.support.wire import OK, info_fields


def test_a_directory_that_cannot_be_synced_is_no_error(disk, open_data):
    refused = []

    def before(step):
        if step.kind == "sync" and step.path.is_dir():
            refused.append(step)
            raise OSError(errno.EINVAL, "")

    disk.before = before
    server = ServerProcess("russet", disk.root, appendonly="yes")
    try:
        with server.start(env=disk.environment).client() as client:
            assert client.pipeline([["SET", "a", 1], ["SAVE"], ["BGREWRITEAOF"]])[:2] == [OK, OK]
            finish_jobs(client)
            assert info_fields(client)["aof_last_bgrewrite_status"] == "ok"
    finally:
        server.kill()
    assert refused
    assert open_data(appendonly="yes")("GET", "a") == b"1"


@pytest.mark.skipif(not hasattr(fcntl, "F_OFD_SETLK"), reason="it is how Linux does flock on NFS")
def test_locks_hold_where_they_are_locks_on_ranges(open_data, tmp_path, monkeypatch):
    def flock(file, how):
        kinds = {fcntl.LOCK_SH: fcntl.F_RDLCK, fcntl.LOCK_EX: fcntl.F_WRLCK}
        kind = kinds.get(how & ~fcntl.LOCK_NB, fcntl.F_UNLCK)
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, 0, 0, 0))

    monkeypatch.setattr(fcntl, "flock", flock)
    open_data(appendonly="yes")
    with pytest.raises(DataInUseError):
        open_data(appendonly="yes")
    with russet.Redis(tmp_path / "store") as client:
        assert client.incr("n") == 1


def test_a_server_starts_where_there_are_no_locks(open_data, monkeypatch, caplog):
    def flock(file, how):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", flock)
    assert open_data(appendonly="yes")("SAVE") == OK
    assert "cannot be locked against a second writer" in caplog.text


def test_macos_is_asked_to_flush_the_drive_for_file_and_directory(tmp_path, monkeypatch):
    requests = []
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, request: requests.append(request))
    atomic_file.replace_file(tmp_path / "nodes.conf", b"votes")
    assert requests == [51, 51]
