"""Files that Redis and Valkey wrote load to the content that they held."""

import shutil

import pytest

from tests.persistence.contents import contents, expected_contents
from tests.persistence.opened import PEER_FILES, files_in

PLACES = {
    "redis-6.2.6.rdb": "dump.rdb",
    "redis-7.2.11.rdb": "dump.rdb",
    "redis-8.8.0.rdb": "dump.rdb",
    "valkey-9.1.0.rdb": "dump.rdb",
    "redis-6.2.6-legacy.aof": "appendonly.aof",
    "redis-8.8.0-appendonlydir": "appendonlydir",
}


def place(name, directory):
    source = PEER_FILES / name
    (shutil.copytree if source.is_dir() else shutil.copy)(source, directory / PLACES[name])


def assert_holds(client, name):
    stem = name.removesuffix(".rdb").removesuffix(".aof")
    found = contents(client)
    if name.startswith("redis-6"):
        for keys in found["databases"].values():
            for entry in keys.values():
                entry.pop("counters", None)
    assert found == expected_contents(PEER_FILES / f"{stem}.expected.json")


@pytest.mark.parametrize("name", PLACES)
def test_it_loads_and_survives_a_restart(open_data, directory, name):
    place(name, directory)
    for _ in range(2):
        with open_data(appendonly="yes") as client:
            assert_holds(client, name)


@pytest.mark.parametrize("name", PLACES)
def test_redis_loads_it_back_from_russet(open_data, start_server, directory, name):
    place(name, directory)
    with open_data(appendonly="no" if name.endswith(".rdb") else "yes") as client:
        assert client("SAVE") == "OK"
    with start_server("redis", directory=directory).client() as redis:
        assert_holds(redis, name)


def test_the_single_file_moves_into_the_log_directory(open_data, directory):
    place("redis-6.2.6-legacy.aof", directory)
    original = (directory / "appendonly.aof").read_bytes()
    open_data(appendonly="yes").close()
    assert files_in(directory) == {
        "appendonlydir/appendonly.aof": original,
        "appendonlydir/appendonly.aof.1.incr.aof": b"",
        "appendonlydir/appendonly.aof.manifest": b"file appendonly.aof seq 1 type b\n"
        b"file appendonly.aof.1.incr.aof seq 1 type i\n",
    }


def test_a_single_file_may_start_with_a_snapshot(open_data, directory):
    snapshot = (PEER_FILES / "redis-6.2.6.rdb").read_bytes()
    (directory / "appendonly.aof").write_bytes(snapshot + b"*2\r\n$4\r\nINCR\r\n$3\r\nnew\r\n")
    client = open_data(appendonly="yes")
    assert client("GETDEL", "new") == b"1"
    assert_holds(client, "redis-6.2.6.rdb")
