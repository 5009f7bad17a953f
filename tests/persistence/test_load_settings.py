"""The settings that forgive a damaged end, keep replaced files, and slow a load."""

import time

import pytest

from russet.persistence.errors import DataError
from tests.persistence.opened import files_in
from tests.support.wire import OK, to_request

INCREMENTAL = "appendonlydir/appendonly.aof.1.incr.aof"


@pytest.fixture
def log(open_data, directory):
    with open_data(appendonly="yes") as client:
        client("SET", "k", "first")
        client("SET", "k", "second")
    return directory / INCREMENTAL


@pytest.mark.parametrize(
    "tail", [b"garbage", to_request(["MULTI"]) + to_request(["DEL", "k"]) + b"?"]
)
def test_a_damaged_end_is_set_aside_only_if_it_is_shorter_than_the_setting(
    open_data, directory, log, tail
):
    sound = log.read_bytes()
    log.write_bytes(sound + tail)
    before = files_in(directory)
    with pytest.raises(DataError):
        open_data(appendonly="yes", aof_load_corrupt_tail_max_size=len(tail))
    assert files_in(directory) == before
    settings = {"aof_load_corrupt_tail_max_size": len(tail) + 1, "aof_load_truncated": "no"}
    assert open_data(appendonly="yes", **settings)("GET", "k") == b"second"
    assert log.with_name(f"{log.name}.removed-1").read_bytes() == tail
    assert log.read_bytes().startswith(sound)


def test_a_command_whose_checksum_is_wrong_does_not_run(open_data, log):
    log.write_bytes(log.read_bytes().replace(b"second", b"SECOND"))
    assert open_data(appendonly="yes", aof_load_corrupt_tail_max_size=999)("GET", "k") == b"first"


def test_replaced_files_stay_until_the_setting_is_turned_off(open_data, log):
    with open_data(appendonly="yes", aof_disable_auto_gc="yes") as client:
        for _ in range(2):
            client("BGREWRITEAOF")
            client.finish_jobs()
        client("SET", "k", "third")
    client = open_data(appendonly="yes", aof_disable_auto_gc="yes")
    manifest = log.with_name("appendonly.aof.manifest")
    assert (client("GET", "k"), manifest.read_text().count("type h")) == (b"third", 4)
    assert log.exists()
    assert client("CONFIG", "SET", "aof-disable-auto-gc", "no") == OK
    assert (log.exists(), manifest.read_text().count("type h")) == (False, 0)
    assert client("SET", "k", "fourth") == OK


@pytest.mark.parametrize("load", ["RELOAD", "LOADAOF"])
def test_each_key_takes_at_least_the_delay_to_load(open_data, load):
    client = open_data(appendonly="yes", key_load_delay=20_000)
    client.pipeline(["SET", key, 1] for key in "abc")
    started = time.monotonic()
    assert client("DEBUG", load) == OK
    assert time.monotonic() - started >= 0.06
