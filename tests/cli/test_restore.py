"""`russet restore`."""

import errno
import itertools
import os
import shutil
import subprocess

import pytest

import russet
from tests.cli.terminal import RUSSET, Terminal
from tests.persistence.opened import Opened, files_in

LOG = "appendonlydir/appendonly.aof"


@pytest.fixture
def file(tmp_path):
    with russet.Store() as store:
        russet.Redis(store=store).set("new", 1)
        store.backup(tmp_path / "backup.rdb")
    return tmp_path / "backup.rdb"


@pytest.fixture
def data(tmp_path):
    with russet.Redis(tmp_path / "data") as client:
        client.set("old", 1), client.save(), client.set("old", 2)
    return tmp_path / "data"


def keys_in(directory):
    with russet.Redis(directory) as client:
        return client.keys()


@pytest.mark.parametrize("appendonly", ["yes", "no"])
@pytest.mark.parametrize("kind", ["russet", "redis"])
def test_a_new_directory_suits_any_server(program, start_server, file, tmp_path, kind, appendonly):
    assert program("restore", file, tmp_path / "a/b").status == 0
    with start_server(kind, directory=tmp_path / "a/b", appendonly=appendonly).client() as client:
        assert client("KEYS", "*") == [b"new"]


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_a_running_peer_s_directory_is_neither_restored_nor_repaired(
    program, start_server, file, kind
):
    server = start_server(kind, appendonly="yes")
    before = files_in(server.directory)
    for words in (("restore", "-y", file), ("check", "--repair")):
        status, _, errors = program(*words, server.directory)
        assert status
        assert "is in use" in errors
    assert files_in(server.directory) == before


def test_with_no_terminal_it_needs_a_flag(program, file, data):
    before = files_in(data)
    status, _, errors = program("restore", file, data)
    assert (status, "--yes" in errors, files_in(data)) == (1, True, before)
    assert "displaced-1" in program("restore", "--yes", file, data).output
    assert (keys_in(data), keys_in(data / "displaced-1")) == ([b"new"], [b"old"])


@pytest.mark.parametrize(("answer", "status", "key"), [("y", 0, b"new"), ("", 1, b"old")])
def test_a_terminal_is_asked(file, data, answer, status, key):
    with Terminal("restore", file, data, width=400) as terminal:
        terminal.shows("with the 1 key of", "[y/N]")
        terminal.type(f"{answer}\n")
        terminal.shows(f"status {status}")
    assert keys_in(data) == [key]


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize(
    "name", ["dump.rdb", f"{LOG}.manifest", f"{LOG}.1.base.rdb", f"{LOG}.1.incr.aof"]
)
def test_a_damaged_directory_is_kept_and_replaced(program, file, data, name, is_removed):
    (data / name).unlink() if is_removed else (data / name).write_bytes(b"nonsense\n")
    before = {name: held for name, held in files_in(data).items() if ".russet" not in name}
    assert program("restore", "-y", file, data).status == 0
    assert files_in(data / "displaced-1") == before
    assert program("check", data).status == 0
    assert keys_in(data) == [b"new"]


def test_a_server_with_no_log_gets_none(program, file, tmp_path):
    (data := tmp_path / "data").mkdir()
    with Opened(data, dbfilename="own.rdb") as client:
        client.pipeline([["SET", "old", 1], ["SAVE"]])
    assert program("restore", "-y", "--dbfilename", "own.rdb", file, data).status == 0
    assert set(files_in(data)) == {"own.rdb", "displaced-1/own.rdb"}
    with Opened(data, dbfilename="own.rdb") as client:
        assert client("KEYS", "*") == [b"new"]


def test_the_directorys_own_snapshot_can_be_restored(program, data):
    assert program("restore", "-y", data / "dump.rdb", data).status == 0
    with russet.Redis(data) as client:
        assert client.getset("old", 3) == b"1"
    shutil.copy(data / "displaced-1/dump.rdb", data)
    with pytest.raises(OSError, match="is not the snapshot that the log left"):
        russet.Store(data)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files for another user")
def test_root_leaves_the_files_to_the_directorys_user(program, file, data):
    for path in (data, *data.rglob("*")):
        os.chown(path, 65534, 65534)
    assert program("restore", "-y", file, data).status == 0
    assert {path.stat().st_uid for path in data.rglob("*")} == {65534}


def test_an_application_sees_it_at_once(program, file, data, start_owner):
    start_owner(data, requirepass="secret")
    with russet.Redis(data, password="secret") as client:
        assert program("restore", file, data).status == 1
        assert program("restore", "-y", file, data).status == 0
        assert client.keys() == [b"new"]
    assert program("cli", "--store", data / "displaced-1/dump.rdb", "get", "old").output == "2\n"


def test_bad_input_changes_nothing(program, file, data, tmp_path, start_server):
    (cut := tmp_path / "cut.rdb").write_bytes(file.read_bytes()[:-12])
    before, server = files_in(data), start_server(appendonly="yes")
    for words, cause in (
        ((cut, data), "ends too soon"),
        ((cut, tmp_path / "fresh"), "ends too soon"),
        ((tmp_path / "missing", data), "No such file"),
        ((data, file), "give the file first"),
        ((file, "redis://localhost"), "stop it"),
        ((file, server.directory), "is in use"),
    ):
        status, _, errors = program("restore", "-y", *words)
        assert (status, cause in errors) == (1, True), errors
    assert files_in(data) == before
    assert not (tmp_path / "fresh").exists()


def restore_on(disk, file):
    command = [*RUSSET, "restore", "-y", file, disk.root]
    return subprocess.run(command, env=disk.environment, capture_output=True, timeout=60)


def test_a_crash_at_any_step_leaves_the_old_or_the_new(disk, file, data):
    seen = []
    disk.before = lambda step: seen.append(shutil.copytree(data, f"{data}-{len(seen)}"))
    assert restore_on(disk, file).returncode == 0
    states = map(keys_in, (*seen, data))
    assert [state for state, _ in itertools.groupby(states)] == [[b"old"], [b"new"]]


@pytest.mark.parametrize("name", ["temp-russet-dump.rdb", ".base", ".manifest"])
def test_a_full_disk_leaves_the_old(disk, file, data, name):
    def before(step):
        if step.kind == "write" and step.path.name.endswith(name):
            raise OSError(errno.ENOSPC, "")

    disk.before, files = before, files_in(data)
    assert b"No space left" in restore_on(disk, file).stderr
    assert files_in(data) == files
