"""`russet check`."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import russet
from tests.persistence.opened import PEER_FILES, Opened, copy_of, files_in
from tests.persistence.test_released import RELEASED
from tests.support.wire import to_request

LOG = "appendonlydir/appendonly.aof"
LAST = f"{LOG}.1.incr.aof"


@pytest.fixture
def data(tmp_path):
    (data := tmp_path / "data").mkdir()
    with Opened(data, appendonly="yes") as client:
        client("SET", "first", 1)
        client.pipeline([["MULTI"], ["SET", "half", 1], ["SET", "other", "victim"], ["EXEC"]])
        client("RPUSH", "last\x1b[2J", 1)
    return data


def spoil(file, old=b"victim", new=b"vixtim"):
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))


def state_of(directory):
    return files_in(directory), {
        p: p.stat().st_mtime_ns for p in (directory, *directory.rglob("*"))
    }


def keys_in(directory):
    with russet.Redis(directory) as client:
        return set(client.keys())


@pytest.mark.parametrize("name", ["", "dump.rdb", "appendonlydir", f"{LOG}.manifest", LAST])
@pytest.mark.parametrize("source", ["format-1", "format-2"])
def test_sound_files_pass_and_stay_as_they_are(program, tmp_path, source, name):
    before = state_of(data := shutil.copytree(RELEASED / source, tmp_path / "data"))
    status, output, errors = program("check", data / name)
    assert (status, errors, "Largest keys" in output) == (0, "", True)
    assert state_of(data) == before


@pytest.mark.parametrize("name", ["*.rdb", "*.aof", "*-appendonlydir"])
def test_the_files_of_redis_and_valkey_pass(program, name):
    assert {program("check", path).status for path in PEER_FILES.glob(name)} == {0}


def test_keys_are_counted_by_type_prefix_and_size(program, tmp_path):
    with russet.Store(clock=lambda: 1_700_000_000, databases=40) as store:
        client = russet.Redis(store=store)
        client.mset({f"user:{number}:name": "x" for number in range(30)})
        client.set("plain", 1, ex=5), client.rpush("job:\x1b[2J\n", *range(5000))
        russet.Redis(store=store, db=39).hset("job:far", "a", 1)
        store.backup(file := tmp_path / "file")
    output = program("check", file, "--top", 2).output
    assert "33 keys" in output
    assert "1 with a TTL, 1 of them expired" in output
    rows = {name: keys for keys, name in re.findall(r"(?m)^ +(\d+) +\S+  (\S+|\(.*\))$", output)}
    assert rows == {
        "0": "32",
        "39": "1",
        "string": "31",
        "list": "1",
        "hash": "1",
        '"job:"': "2",
        '"user:"': "30",
        "(1 more)": "1",
    }
    assert re.search(r'Largest keys\n.* list +0  "job:\\x1b\[2J\\n"\n.*\n$', output)
    assert '"user:1:n"' in program("check", file, "--separator", "n", "--top", 99).output


def test_a_log_is_cut_before_the_damaged_transaction(program, data):
    spoil(data / LAST)
    before = state_of(data)
    status, output, _ = program("check", data)
    assert (status, "the checksum is wrong" in output, state_of(data)) == (1, True, before)
    status, output, _ = program("check", "--repair", data)
    assert status == 0
    assert "about 3 writes (2 SET, 1 RPUSH)" in output
    assert '3 keys: "half", "other", "last\\x1b[2J"' in output
    after = files_in(data)
    assert after[LAST] + after[f"{LAST}.removed-1"] == before[0][LAST]
    assert keys_in(data) == {b"first"}


def test_a_lone_file_with_no_checksums_is_cut_once_at_a_whole_unit(program, tmp_path):
    sound = to_request(["SET", "a", 1])
    rest = to_request(["MULTI"]) + to_request(["SET", "b", 1]) + b"garbage" + to_request(["EXEC"])
    (file := tmp_path / "appendonly.aof").write_bytes(sound + rest)
    assert program("check", file, "--repair").status == 0
    assert files_in(tmp_path) == {"appendonly.aof": sound, "appendonly.aof.removed-1": rest}


def test_files_after_the_damage_are_set_aside_too(program, data):
    with Opened(data, appendonly="yes", rdb_key_save_delay=2**31 - 1) as client:
        client.pipeline([["BGREWRITEAOF"], ["SET", "later", 1]])
        copy = copy_of(data)
    spoil(copy / LAST)
    assert '"later"' in program("check", copy, "--repair").output
    assert len(list(copy.rglob("*.removed-1"))) == 2
    assert keys_in(copy) == {b"first"}


def test_a_torn_end_is_told_from_other_damage(program, data):
    with (data / LAST).open("ab") as file:
        file.write(b"*3\r\n$3\r\nSE")
    status, output, _ = program("check", data)
    assert (status, "The next start cuts it off" in output, "4 keys" in output) == (1, True, True)
    assert program("check", data, "--repair").status == program("check", data).status == 0


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize("name", [f"{LOG}.manifest", f"{LOG}.1.base.rdb"])
def test_what_no_cut_would_mend_is_left(program, data, name, is_removed):
    (data / name).unlink() if is_removed else (data / name).write_bytes(b"REDIS0011")
    before = files_in(data)
    status, output, _ = program("check", data, "--repair")
    assert (status, "russet restore" in output, files_in(data)) == (1, True, before)


def test_a_command_that_russet_lacks_is_not_damage(program, data):
    with (data / LAST).open("ab") as file:
        file.write(to_request(["VADD", "a", "VALUES", 1, 1, "b"]))
    before = files_in(data)
    status, output, _ = program("check", data, "--repair")
    assert (status, "cannot be checked" in output, files_in(data)) == (2, True, before)


def test_a_snapshot_that_stops_the_start_is_reported(program, data):
    shutil.copy(RELEASED / "format-2/dump.rdb", data)
    status, output, _ = program("check", data)
    assert (status, "`appendonly yes` is refused" in output) == (1, True)


def test_a_repair_tells_of_a_snapshot_that_has_what_was_lost(program, data):
    with Opened(data, appendonly="yes") as client:
        client("SAVE")
    spoil(data / LAST)
    status, output, _ = program("check", data, "--repair")
    assert (status, "keys in the snapshot: 4; in the log: 1" in output) == (1, True)
    assert program("restore", "-y", data / "dump.rdb", data).status == 0
    assert len(keys_in(data)) == 4


def test_other_paths_are_explained(program, tmp_path):
    assert program("check", tmp_path).status == program("check", tmp_path / "missing").status == 2
    (file := tmp_path / "file").write_bytes(b"")
    assert program("check", file).status == 1
    file.write_bytes(b"REDIS0099")
    assert program("check", file).status == 2


def test_a_live_directory_is_checked_and_not_repaired(program, data, start_owner, start_server):
    start_owner(data, auto_aof_rewrite_min_size=10_000)
    is_over = threading.Event()

    def write(client):
        for _ in range(1_000_000):
            if not client.set("a", "x" * 500) or is_over.is_set():
                return

    with russet.Redis(data) as client, ThreadPoolExecutor() as threads:
        writing = threads.submit(write, client)
        try:
            outcomes = [program("check", data) for _ in range(10)]
        finally:
            is_over.set()
        writing.result()
    assert [outcome for outcome in outcomes if outcome.status] == []
    for path in (data, data / LAST.replace(".1.incr.aof", ".manifest")):
        assert "is in use" in program("check", path, "--repair").errors
    assert program("check", start_server(appendonly="yes").directory, "--repair").status == 2
