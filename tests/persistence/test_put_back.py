"""A dump.rdb that is put there by hand is loaded or refused, and never ignored or saved over."""

import os
import shutil
import subprocess

import pytest

import russet
from russet.persistence import lineage
from tests.persistence.opened import Opened, copy_of, files_in, finish_jobs
from tests.persistence.test_released import RELEASED
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import OK

LOG = {"appendonly": "yes"}
WAYS_OUT = "move appendonlydir away to start from the snapshot, or move dump.rdb away"


def live(client, history):
    for line in filter(None, history.split("; ")):
        client(*line.split())
        client.finish_jobs()


def assert_refused(open_data, directory, settings=("yes", "no")):
    before = files_in(directory)
    for setting in settings:
        with pytest.raises(OSError, match=WAYS_OUT):
            open_data(directory, appendonly=setting)
    assert files_in(directory) == before


@pytest.fixture(params=["russet", "redis", "backup"])
def foreign(request, tmp_path):
    """A snapshot of other data, which has the key `theirs`."""
    file = tmp_path / "other/dump.rdb"
    kind = "redis" if request.param == "redis" else "russet"
    with ServerProcess(kind, file.parent) as server, server.client() as client:
        client.pipeline([["SET", "theirs", 1], ["SAVE"]])
    if request.param == "backup":
        with russet.Store() as store:
            store.restore(file)
            store.backup(file)
    return file


@pytest.mark.parametrize("preamble", ["yes", "no"])
@pytest.mark.parametrize(
    "history", ["", "SAVE", "BGSAVE; INCR n", "BGREWRITEAOF", "SAVE; BGREWRITEAOF", "FLUSHALL"]
)
def test_an_earlier_snapshot_of_the_same_data_is_refused(
    open_data, directory, tmp_path, history, preamble
):
    with open_data(**LOG, aof_use_rdb_preamble=preamble) as client:
        live(client, "SET a good; SAVE")
        shutil.copy(directory / "dump.rdb", tmp_path / "backup")
        live(client, f"SET a bad; {history}")
    for ordinary in (copy_of(directory), directory):
        open_data(ordinary, **LOG).close()
    shutil.copy(tmp_path / "backup", directory / "dump.rdb")
    assert_refused(open_data, directory)
    (directory / "appendonlydir").rename(directory / "away")
    assert open_data(**LOG)("GET", "a") == b"good"


def test_it_shows_in_a_copy_of_the_directory_too(open_data, directory, tmp_path):
    with open_data(**LOG) as client:
        live(client, "SET a good; SAVE")
        shutil.copy(directory / "dump.rdb", tmp_path / "backup")
        live(client, "SET a bad; SAVE")
    shutil.copy(tmp_path / "backup", copy_of(directory) / "dump.rdb")
    assert_refused(open_data, tmp_path / "copy")


@pytest.mark.parametrize("history", ["", "SET a 1", "SET a 1; SAVE", "SET a 1; BGREWRITEAOF"])
def test_a_foreign_snapshot_is_refused(foreign, directory, history):
    with Opened(directory, **LOG) as client:
        live(client, history)
    shutil.copy(foreign, directory)
    assert_refused(Opened, directory, ["yes"])


def test_a_foreign_snapshot_beside_a_released_log_is_refused(open_data, directory):
    shutil.copytree(RELEASED / "format-2", directory, dirs_exist_ok=True)
    shutil.copy(RELEASED / "format-1/dump.rdb", directory)
    assert_refused(open_data, directory, ["yes"])


def test_a_save_during_a_rewrite_with_the_log_off_is_the_servers_own(directory):
    with Opened(directory) as client:
        client.pipeline([["INCR", "n"], ["BGREWRITEAOF"], ["INCR", "n"], ["SAVE"]])
        client.finish_jobs()
    with Opened(directory) as client:
        assert client("GET", "n") == b"2"


def test_one_with_the_same_data_is_no_obstacle(open_data, directory):
    with open_data(**LOG) as client:
        live(client, "SET a 1; SAVE")
    shutil.copy(directory / "dump.rdb", directory / "copy")
    (directory / "copy").replace(directory / "dump.rdb")
    for expected in (2, 3):
        with open_data(**LOG) as client:
            assert client("INCR", "a") == expected
    assert open_data(**LOG)("SAVE") == OK


def test_one_that_is_too_new_is_refused_and_a_damaged_one_is_kept(open_data, directory):
    with open_data(**LOG) as client:
        client("SET", "a", 1)
    (directory / "dump.rdb").write_bytes(b"REDIS0099")
    with pytest.raises(OSError, match=WAYS_OUT):
        open_data(**LOG)
    (directory / "dump.rdb").write_bytes(b"REDIS0011")
    assert "is not saved over" in open_data(**LOG)("SAVE").text
    assert (directory / "dump.rdb").read_bytes() == b"REDIS0011"


def test_a_server_with_a_log_goes_on_and_leaves_it_for_the_next_start(
    start_server, foreign, directory
):
    server = start_server(directory=directory, **LOG, save="3600 1")
    with server.client() as client:
        client.pipeline([["SET", "a", 1], ["SAVE"]])
        shutil.copy(foreign, directory)
        for command in ("SAVE", "BGSAVE"):
            assert "is not saved over" in client(command).text
        assert client.pipeline([["FLUSHALL"], ["SET", "a", 2]]) == [OK, OK]
        client("BGREWRITEAOF"), finish_jobs(client)
    assert server.stop() == 0
    assert (directory / "dump.rdb").read_bytes() == foreign.read_bytes()
    assert_refused(Opened, directory, ["yes"])


def test_a_server_with_no_log_saves_aside_and_starts_from_it(start_server, foreign, directory):
    server = start_server(directory=directory, save="3600 1")
    with server.client() as client:
        client("SET", "mine", 1)
    shutil.copy(foreign, directory)
    assert server.stop() == 0
    for name, key in (("dump.rdb", b"theirs"), ("displaced-1.rdb", b"mine")):
        with Opened(directory, dbfilename=name) as client:
            assert client("KEYS", "*") == [key]


def test_saves_go_on_once_it_is_moved_away(open_data, directory):
    client = open_data(save="3600 1")
    (directory / "dump.rdb").write_bytes(b"theirs")
    assert "is not saved over" in client("SAVE").text
    assert client("SET", "a", 1).text.startswith("MISCONF")
    (directory / "dump.rdb").unlink()
    assert client.pipeline([["SAVE"], ["SET", "a", 1]]) == [OK, OK]


def test_a_save_under_way_does_not_replace_it(open_data, directory):
    client = open_data(rdb_key_save_delay=200_000)
    client.pipeline([["SET", "a", 1], ["BGSAVE"]])
    (directory / "draft").write_bytes(b"theirs")
    (directory / "draft").replace(directory / "dump.rdb")
    client.finish_jobs()
    assert files_in(directory) == {"dump.rdb": b"theirs"}


def test_a_takeover_keeps_the_data_and_the_file(foreign, directory, start_owner):
    owner = start_owner(directory, save="3600 1", keeper=False)
    with russet.Redis(directory) as guest:
        guest.set("mine", 1)
        shutil.copy(foreign, directory)
        owner.crash()
        assert guest.keys() == [b"mine"]
    assert (directory / "dump.rdb").read_bytes() == foreign.read_bytes()
    with pytest.raises(OSError, match=WAYS_OUT):
        russet.Store(directory)


@pytest.mark.parametrize("is_put_back", [True, False])
def test_a_keeper_knows_which_file_is_the_stores_own(directory, start_owner, is_put_back):
    with russet.Redis(directory) as client:
        client.save()
        if is_put_back:
            (directory / "dump.rdb").write_bytes(b"theirs")
        start_owner(directory)
        eventually(lambda: client.info()["process_id"] != os.getpid())
        (outcome,) = client.pipeline(transaction=False).save().execute(raise_on_error=False)
        assert ("is not saved over" in str(outcome)) if is_put_back else outcome is True


@pytest.mark.parametrize("appendonly", [True, False])
def test_restoring_it_settles_the_matter(foreign, directory, appendonly):
    with russet.Store(directory, appendonly=appendonly) as store:
        shutil.copy(foreign, directory)
        store.restore(directory / "dump.rdb")
        russet.Redis(store=store).set("later", 1)
    with russet.Redis(directory, appendonly=appendonly) as client:
        assert set(client.keys()) == {b"theirs", b"later"}
    assert (directory / "displaced-1.rdb").read_bytes() == foreign.read_bytes()


@pytest.fixture(params=["with generations", "without"])
def with_lost_key(request, monkeypatch, directory):
    """Runs a shell command beside a directory whose log has deleted a key of its snapshot."""
    if request.param == "without":
        monkeypatch.setattr(lineage, "_generation", lambda path: "")
    with Opened(directory, **LOG) as client:
        live(client, "SET a 1; SAVE; DEL a")
    variables = os.environ | {"D": directory.name}
    return lambda command: subprocess.run(
        ["sh", "-ec", command], cwd=directory.parent, env=variables, check=True
    )


@pytest.mark.parametrize("after", ["chmod -R go-rwx $D", "chown -R $(id -u) $D", "cp -al $D links"])
def test_a_change_of_owner_or_mode_does_not_hide_it(with_lost_key, directory, after):
    with_lost_key(f"cp $D/dump.rdb kept; sleep 0.02; cp kept $D/dump.rdb; {after}")
    assert_refused(Opened, directory, ["yes"])


def test_a_time_that_happens_to_be_round_does_not_hide_it(with_lost_key, directory):
    later = (directory / "dump.rdb").stat().st_mtime_ns // 1000 * 1000 + 30_000_000
    os.utime(directory / "dump.rdb", ns=(later, later))
    with_lost_key("cp -al $D links")
    assert_refused(Opened, directory, ["yes"])


@pytest.mark.parametrize(
    "command",
    [
        "chmod -R go-rwx $D",
        "cp -R $D away; rm -r $D; cp -R away $D",
        "cp -a $D away; rm -r $D; cp -a away $D",
        "tar cf all.tar $D; rm -r $D; tar xf all.tar",
    ],
)
def test_a_whole_copy_is_no_put_back(with_lost_key, directory, command):
    for _ in range(2):
        with_lost_key(f"rm -rf away; {command}")
        with Opened(directory, **LOG) as client:
            assert client("KEYS", "*") == []
            live(client, "SET a 1; SAVE; DEL a")


@pytest.mark.parametrize("size", [1, 10_000])
@pytest.mark.parametrize("last_save", ["", "SAVE"])
def test_an_older_snapshot_of_redis_is_refused_after_a_move(directory, tmp_path, size, last_save):
    with ServerProcess("redis", directory, **LOG, save="") as server, server.client() as client:
        client.pipeline([["SET", "a", "x" * size], ["SAVE"], ["SET", "b", 1]])
        (directory / "dump.rdb").rename(tmp_path / "backup")
        client(last_save or "PING")
    with Opened(directory, **LOG) as client:
        client("DEL", "a")
    shutil.copy(tmp_path / "backup", directory / "dump.rdb")
    assert_refused(Opened, directory, ["yes"])


@pytest.mark.parametrize("appendonly", ["yes", "no"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_the_same_bytes_do_not_stop_saves(directory, appendonly, is_replaced):
    for count in (1, 2):
        with Opened(directory, appendonly=appendonly) as client:
            assert client("INCR", "n") == count
            for _ in range(2):
                if (file := directory / "dump.rdb").exists():
                    os.utime(file, (count, count))
                    if is_replaced:
                        shutil.copy(file, directory / "copy").replace(file)
                assert client("SAVE") == OK


def test_a_takeover_does_not_load_a_later_snapshot_of_redis(directory, tmp_path, start_owner):
    owner = start_owner(directory, keeper=False)
    with russet.Redis(directory) as guest:
        guest.set("mine", 1)
        with ServerProcess("redis", tmp_path / "other") as server, server.client() as client:
            client.pipeline([["SET", "theirs", 1], ["SAVE"]])
        shutil.copy(tmp_path / "other/dump.rdb", directory)
        owner.crash()
        assert guest.keys() == [b"mine"]
