"""`russet backup`, and what `russet cli` and `russet top` do with snapshots."""

import subprocess

import pytest

import russet
from tests.cli.terminal import RUSSET, Terminal
from tests.persistence.contents import contents, fill
from tests.persistence.opened import Opened, files_in
from tests.support.clusters import form_cluster, start_node
from tests.support.servers import free_port, peer_program
from tests.support.wire import info_fields

AT_ONCE = {"repl_diskless_sync_delay": 0}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "copies").mkdir()
    return tmp_path / "copies/dump.rdb"


def contents_of(file):
    with Opened(file.parent) as client:
        return contents(client)


@pytest.mark.parametrize("diskless", ["yes", "no"])
@pytest.mark.parametrize("kind", ["russet", "redis", "valkey"])
def test_any_server_is_backed_up(program, start_server, file, kind, diskless):
    server = start_server(kind, repl_diskless_sync=diskless, **AT_ONCE)
    with server.client() as client:
        fill(client)
        outcome = program("backup", f"redis://127.0.0.1:{server.port}/3", file)
        assert (outcome.status, outcome.errors) == (0, "")
        assert contents_of(file) == contents(client)
        assert kind != "russet" or info_fields(client)["repl_backlog_active"] == "0"


@pytest.mark.parametrize("kind", ["russet", "redis"])
def test_passwords_and_rights_are_explained(program, start_server, file, kind):
    server = start_server(kind, requirepass="secret", **AT_ONCE)
    with server.client() as client:
        client("AUTH", "secret")
        client("ACL", "SETUSER", "copier", "on", ">pass", "+sync", "+replconf")
        client("ACL", "SETUSER", "reader", "on", ">pass", "+get")
    file.write_bytes(b"older")
    place = f"127.0.0.1:{server.port}"
    for user, cause in (
        ("", "wants a password"),
        (":no@", "WRONGPASS"),
        ("reader:pass@", "NOPERM"),
    ):
        status, _, errors = program("backup", f"redis://{user}{place}", file)
        assert (status, cause in errors) == (1, True)
    assert files_in(file.parent) == {"dump.rdb": b"older"}
    assert program("backup", f"redis://copier:pass@{place}", file).status == 0
    assert program("backup", "-a", "secret", f"redis://{place}", file).status == 0


def test_a_clusters_node_needs_a_flag(program, start_server, file):
    form_cluster([node := start_node(start_server)])
    url = f"redis://127.0.0.1:{node.port}"
    assert "--shard" in program("backup", url, file).errors
    assert not file.exists()
    assert program("backup", "--shard", url, file).status == 0
    assert "its shard alone" in program("cli", "-u", url, "--rdb", file).errors


def test_a_store_is_backed_up_open_or_closed(program, tmp_path, file, start_owner):
    with russet.Redis(data := tmp_path / "data") as client:
        client.set("a", 1)
    assert program("backup", data, file).status == 0
    expected = contents_of(file)
    assert list(expected["databases"]["0"]) == ["a"]
    start_owner(data, requirepass="secret")
    file.write_bytes(subprocess.check_output([*RUSSET, "backup", data, "-"]))
    assert contents_of(file) == expected


def test_a_store_in_memory_is_reached_by_its_socket(program, russet_store, russet_redis, file):
    for value, target in enumerate((russet_store.url, russet_store.socket_path)):
        russet_redis.set("a", value)
        assert program("backup", target, file).status == 0
        assert program("cli", "--store", file, "get", "a").output == f"{value}\n"


def test_a_servers_own_files_are_refused(program, start_server):
    server = start_server(appendonly="yes")
    for name in ("dump.rdb", "appendonlydir/appendonly.aof.1.base.rdb"):
        outcome = program("backup", f"redis://127.0.0.1:{server.port}", server.directory / name)
        assert "keeps its own data there" in outcome.errors


def test_a_bad_target_is_explained(program, tmp_path, file):
    for target, cause in (
        (tmp_path / "missing", "there is no store"),
        (":memory:", "value of its `url`"),
        ("localhost:6379", "write redis://localhost:6379"),
        ("http://localhost", "must specify one of"),
        (f"redis://127.0.0.1:{free_port()}", "Could not connect"),
    ):
        status, _, errors = program("backup", target, file)
        assert (status, cause in errors) == (1, True), errors
    assert [path.name for path in tmp_path.rglob("*")] == ["copies"]


def test_a_terminal_is_shown_progress(start_server, file):
    server = start_server(rdb_key_save_delay=2**31 - 1)
    with server.client() as client:
        client("SET", "a", 1)
    with Terminal("backup", f"redis://127.0.0.1:{server.port}", file) as terminal:
        terminal.shows("Receiving")
        server.kill()
        terminal.shows("russet backup: ", "status 1")
    assert not files_in(file.parent)


def test_the_shell_saves_a_snapshot(program, start_server, file):
    with (server := start_server()).client() as client:
        fill(client)
        assert program("cli", "-p", server.port, "-n", 2, "-3", "--rdb", file).status == 0
        assert contents_of(file) == contents(client)
        file.write_bytes(program("cli", "-p", server.port, "--rdb", "-").output.encode("latin-1"))
        assert contents_of(file) == contents(client)


def test_big_keys_are_those_that_redis_cli_finds(program, start_server):
    with (server := start_server("redis")).client() as client:
        fill(client, field_deadlines=False)
    words = ["-p", str(server.port), "--bigkeys"]
    theirs = subprocess.check_output([peer_program("redis-cli"), *words], text=True)
    ours = program("cli", *words, "--count", 7).output
    assert len(ours.splitlines()) == 18
    assert set(ours.splitlines()) <= set(theirs.splitlines())


@pytest.fixture
def last_year(file):
    with russet.Store(clock=lambda: 1_700_000_000, databases=32) as store:
        russet.Redis(store=store).set("session", "kept", ex=60)
        russet.Redis(store=store, db=20).set("far", 1)
        store.backup(file)
    return file


def test_the_shell_reads_a_file_as_it_was_and_cannot_write(program, last_year):
    before = files_in(last_year.parent)
    assert program("cli", "--store", last_year, "get", "session").output == "kept\n"
    assert program("cli", "-s", last_year, "-n", 20, "--scan").output == "far\n"
    for words in (["del", "session"], ["flushall"], ["eval", "redis.call('del', 'session')", 0]):
        status, output, _ = program("cli", "--store", last_year, *words)
        assert (status, output.split()[0]) == (1, "READONLY")
    assert files_in(last_year.parent) == before
    last_year.write_bytes(b"text")
    assert "cannot load" in program("cli", "--store", last_year, "ping").errors


def test_top_browses_a_file(last_year):
    with Terminal("top", "--store", last_year) as terminal:
        terminal.shows("Commands/s")
        terminal.press("k")
        assert "session" in terminal.shows("kept")
