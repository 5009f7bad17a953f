"""What the tools do with a directory that nothing has open, whatever its settings were."""

import shutil

import pytest

import russet
from tests.persistence.opened import Opened, files_in

OTHER_NAMES = [
    ("appendfilename", "app.aof", {}),
    ("appenddirname", "log", {}),
    ("dbfilename", "app.rdb", {"appendonly": False}),
]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def backed_up(program, data, tmp_path):
    """The keys of a new backup."""

    def run(*flags, db=0):
        outcome = program("backup", *flags, data, tmp_path / "backup.rdb")
        assert outcome.status == 0, outcome.errors
        listing = program("cli", "--store", tmp_path / "backup.rdb", "-n", db, "--scan")
        return sorted(listing.output.split())

    return run


def put(data, key, db=0, **settings):
    with russet.Store(data, **settings) as store:
        russet.Redis(store=store, db=db).set(key, 1)


@pytest.mark.parametrize("appendonly", ["yes", "no"])
@pytest.mark.parametrize("kind", ["russet", "redis"])
def test_reading_changes_no_file(program, start_server, backed_up, data, kind, appendonly):
    server = start_server(kind, directory=data, appendonly=appendonly, save="3600 1")
    with server.client() as client:
        client("SET", "a", 1)
    assert "give the server's URL" in program("backup", data, data.with_name("early")).errors
    server.stop()
    before = files_in(data), sorted(data.iterdir())
    assert backed_up() == ["a"]
    assert program("cli", "--store", data, "get", "a").output == "1\n"
    assert program("cli", "--store", data, "--scan").output == "a\n"
    assert "needs a terminal" in program("top", "--store", data).status
    assert (files_in(data), sorted(data.iterdir())) == before


def test_a_torn_log_is_read_and_left_and_a_damaged_one_is_refused(program, backed_up, data):
    put(data, "a")
    (log := next(data.rglob("*.incr.aof"))).write_bytes(log.read_bytes() + b"*3\r\n$3\r\nSE")
    before = files_in(data)
    assert (backed_up(), files_in(data)) == (["a"], before)
    log.write_bytes(log.read_bytes().replace(b"\r\na\r\n", b"\r\nb\r\n"))
    assert "cannot load" in program("backup", data, data.with_name("second")).errors


@pytest.mark.parametrize(("name", "value", "more"), OTHER_NAMES)
def test_other_names_need_their_flag(program, backed_up, data, tmp_path, name, value, more):
    put(data, "a", **{name: value}, **more)
    flag, file, before = (f"--{name}", value), tmp_path / "backup.rdb", files_in(data)
    assert backed_up(*flag) == ["a"]
    for words in (
        ("backup", data, file),
        ("backup", f"--{name}", "slip", data, file),
        ("cli", "--store", data, "get", "a"),
        ("cli", "--store", data, "set", "b", 1),
        ("restore", "-y", file, data),
    ):
        status, _, errors = program(*words)
        assert (status, " ".join(flag) in errors) == (1, True), errors
    assert "--yes" in program("restore", *flag, file, data).errors
    assert files_in(data) == before
    assert program("cli", "--store", data, *flag, "set", "b", 1).status == 0
    assert backed_up(*flag) == ["a", "b"]
    assert program("restore", "-y", *flag, file, data).status == 0
    with russet.Redis(data, **{name: value}, **more) as client:
        assert sorted(client.keys()) == [b"a", b"b"]


def test_a_snapshot_does_not_hide_a_log_of_another_name(program, backed_up, data):
    with russet.Redis(data, appenddirname="log") as client:
        client.set("a", 1), client.save(), client.set("b", 1)
    for words in (("backup", data, data.with_name("first")), ("check", data)):
        assert "--appenddirname log" in program(*words).errors
    assert backed_up("--appenddirname", "appendonlydir") == ["a"]


def test_an_empty_log_does_not_hide_one_of_another_name(program, data):
    put(data, "a", appenddirname="log")
    russet.Store(data).close()
    assert "--appenddirname log" in program("backup", data, data.with_name("first")).errors


def test_copies_beside_the_files_are_passed_over(backed_up, data):
    with russet.Store(data) as store:
        russet.Redis(store=store).set("a", 1), russet.Redis(store=store).save()
        store.backup(data / "today.rdb")
    shutil.copy(data / "dump.rdb", data / "dump.rdb.bak")
    shutil.copytree(data / "appendonlydir", data / "appendonlydir.bak")
    assert backed_up() == ["a"]


@pytest.mark.parametrize("has_old_log", [False, True])
def test_a_write_keeps_a_directory_without_a_log_so(program, backed_up, data, has_old_log):
    with russet.Redis(data, appendonly=has_old_log) as client:
        client.save()
    with Opened(data) as client:
        client.pipeline([["SET", "a", 1], ["SAVE"]])
    before = files_in(data)
    assert program("cli", "--store", data, "set", "b", 1).output == "OK\n"
    assert files_in(data) | {"dump.rdb": before["dump.rdb"]} == before
    assert backed_up() == ["a", "b"]
    with Opened(data) as client:
        assert client("DBSIZE") == 2


@pytest.mark.parametrize("appendonly", [True, False])
def test_any_number_of_databases_is_read_and_written(program, backed_up, data, appendonly):
    put(data, "a", db=20, databases=32, appendonly=appendonly)
    assert program("cli", "--store", data, "-n", 20, "set", "b", 1).output == "OK\n"
    assert backed_up(db=20) == ["a", "b"]
