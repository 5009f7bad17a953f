"""Files that are moved, removed or replaced under a running engine."""

import os
import shutil

import pytest

from russet.persistence.data import Persistence
from tests.persistence.opened import copy_of, files_in
from tests.support.waiting import eventually
from tests.support.wire import OK

LOG = {"appendonly": "yes"}
BASE, LAST, MANIFEST = (f"appendonly.aof.{end}" for end in ("1.base.rdb", "1.incr.aof", "manifest"))


def empty(directory):
    for path in directory.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def swap_in(source, target):
    shutil.copy(source, draft := target.with_name("draft"))
    draft.replace(target)


def append_to(path):
    with path.open("ab") as file:
        file.write(b"*1\r\n$8\r\nFLUSHALL\r\n")


LOSSES = {
    "base removed": lambda log: (log / BASE).unlink(),
    "base cut": lambda log: os.truncate(log / BASE, 20),
    "last file removed": lambda log: (log / LAST).unlink(),
    "last file renamed": lambda log: (log / LAST).rename(log / "rotated"),
    "last file cut": lambda log: os.truncate(log / LAST, 0),
    "last file made anew": lambda log: ((log / LAST).unlink(), (log / LAST).touch()),
    "manifest removed": lambda log: (log / MANIFEST).unlink(),
    "manifest emptied": lambda log: os.truncate(log / MANIFEST, 0),
    "log emptied": empty,
    "log removed": shutil.rmtree,
    "log renamed": lambda log: log.rename(log.with_name("moved")),
    "everything removed": lambda log: empty(log.parent),
}
INTRUSIONS = {
    "base": lambda log, other: swap_in(other / BASE, log / BASE),
    "last file": lambda log, other: swap_in(other / LAST, log / LAST),
    "appended": lambda log, other: append_to(log / LAST),
    "manifest": lambda log, other: (log / MANIFEST).write_text(f"file {BASE} seq 1 type b\n"),
    "log": lambda log, other: (shutil.rmtree(log), other.rename(log)),
    "half copied": lambda log, other: (empty(log), shutil.copy(other / LAST, log)),
}


@pytest.fixture
def client(open_data):
    client = open_data(**LOG, enable_protected_configs="yes")
    client("SET", "mine", 1)
    return client


@pytest.fixture
def other_log(open_data, tmp_path):
    (tmp_path / "other").mkdir()
    with open_data(tmp_path / "other", **LOG) as other:
        other("SET", "theirs", 1)
    return tmp_path / "other/appendonlydir"


def check_files(client):
    with client.engine.working():
        client.engine.part(Persistence).log.check_files()


def rewrite(client):
    client("BGREWRITEAOF")
    client.finish_jobs()


@pytest.mark.parametrize("notice", [check_files, rewrite, lambda client: client.close()])
@pytest.mark.parametrize("loss", LOSSES)
def test_lost_files_are_written_again(open_data, directory, client, loss, notice):
    LOSSES[loss](directory / "appendonlydir")
    notice(client)
    assert open_data(copy_of(directory), **LOG)("GET", "mine") == b"1"


def test_the_tick_notices_and_writes_go_on(open_data, directory, client):
    empty(directory)
    eventually(lambda: client.info("aof_rewrites") == "1")
    assert client("INCR", "mine") == 2
    assert open_data(copy_of(directory), **LOG)("GET", "mine") == b"2"
    with pytest.raises(OSError, match="another process is writing"):
        open_data(**LOG)


@pytest.mark.parametrize("notice", [check_files, rewrite])
@pytest.mark.parametrize("intrusion", INTRUSIONS)
def test_other_files_are_left_alone_until_they_are_moved_away(
    open_data, directory, client, other_log, intrusion, notice
):
    log = directory / "appendonlydir"
    INTRUSIONS[intrusion](log, other_log)
    theirs = files_in(log)
    notice(client)
    refusal = client("SET", "mine", 2).text
    assert refusal.startswith("MISCONF")
    assert str(log) in refusal
    rewrite(client)
    assert (client("GET", "mine"), files_in(log)) == (b"1", theirs)
    log.rename(directory / "theirs")
    eventually(lambda: client.info("aof_last_write_status") == "ok")
    assert client("INCR", "mine") == 2
    assert open_data(copy_of(directory), **LOG)("GET", "mine") == b"2"


def test_a_rewrite_under_way_does_not_commit_over_other_files(directory, client, other_log):
    log = directory / "appendonlydir"
    client.pipeline([["CONFIG", "SET", "rdb-key-save-delay", 2**31 - 1], ["BGREWRITEAOF"]])
    client("CONFIG", "SET", "rdb-key-save-delay", 0)
    shutil.copy(other_log / MANIFEST, log)
    with pytest.raises(OSError, match="manifest was replaced"):
        client.engine.part(Persistence).log.directory.install_base(
            "rdb", keeps_last=True, adds_draft=False
        )
    assert (log / MANIFEST).read_bytes() == (other_log / MANIFEST).read_bytes()


def test_closing_beside_another_log_saves_the_data_aside(open_data, directory, client, other_log):
    INTRUSIONS["log"](directory / "appendonlydir", other_log)
    client.close()
    assert open_data(**LOG)("KEYS", "*") == [b"theirs"]
    aside = open_data(dbfilename="displaced-1.rdb", appenddirname="none")
    assert aside("KEYS", "*") == [b"mine"]


def test_a_renamed_directory_takes_all_its_files_along(open_data, directory, client):
    moved = directory.rename(directory.with_name("moved"))
    directory.mkdir()
    open_data(**LOG, save="900 1").pipeline([["SET", "theirs", 1], ["SAVE"]])
    theirs = {path: path.stat().st_ino for path in directory.rglob("*")}, files_in(directory)
    rewrite(client)
    assert client.pipeline([["INCR", "mine"], ["SAVE"], ["DEBUG", "LOADAOF"]]) == [2, OK, OK]
    assert client("CONFIG", "SET", "appendfsync", "always") == OK
    client.close()
    assert theirs == ({p: p.stat().st_ino for p in directory.rglob("*")}, files_in(directory))
    assert open_data(moved, **LOG)("MGET", "mine", "theirs") == [b"2", None]


@pytest.mark.parametrize("way_out", ["mkdir", "CONFIG SET"])
def test_a_removed_directory_refuses_writes_until_there_is_another(
    open_data, directory, client, way_out
):
    shutil.rmtree(directory)
    eventually(lambda: client.info("aof_last_write_status") == "err")
    assert f"{directory} was removed" in client("SET", "mine", 2).text
    assert not directory.exists()
    successor = directory if way_out == "mkdir" else directory.with_name("successor")
    successor.mkdir()
    if way_out == "CONFIG SET":
        assert client("CONFIG", "SET", "dir", successor) == OK
    eventually(lambda: client.info("aof_last_write_status") == "ok")
    assert client("INCR", "mine") == 2
    assert open_data(copy_of(successor), **LOG)("GET", "mine") == b"2"


def test_a_writer_whose_lock_was_taken_from_it_stops(open_data, directory, client):
    next(directory.glob(".*.lock")).unlink()
    second = open_data(**LOG)
    check_files(client)
    assert "another process is writing" in client("INCR", "mine").text
    client.close()
    assert second("INCR", "mine") == 2
    with pytest.raises(OSError, match="another process is writing"):
        open_data(**LOG)


def test_a_linked_log_directory_is_one_log(open_data, directory, tmp_path):
    for name in ("disk", "second"):
        (tmp_path / name).mkdir()
    for each in (directory, tmp_path / "second"):
        (each / "appendonlydir").symlink_to(tmp_path / "disk")
    client = open_data(**LOG)
    rewrite(client)
    check_files(client)
    assert (client("SET", "a", 1), client.info("aof_rewrites")) == (OK, "1")
    with pytest.raises(OSError, match="another process is writing"):
        open_data(tmp_path / "second", **LOG)
