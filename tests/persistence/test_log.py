import os
import shutil

import pytest

from russet.persistence import log
from russet.persistence.data import Persistence
from tests.persistence.contents import contents, fill
from tests.persistence.opened import PEER_FILES, copy_of, files_in
from tests.support.waiting import eventually
from tests.support.wire import OK, EngineClient, Error, info_fields, to_request


@pytest.fixture
def restarted(open_data, directory):
    """A server that starts from what a crash at this instant would leave."""
    return lambda: open_data(copy_of(directory), appendonly="yes")


def log_files(directory):
    names = files_in(directory / "appendonlydir")
    return [name.removeprefix("appendonly.aof.") for name in names]


@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_a_rewrite_keeps_every_type_and_the_writes_made_meanwhile(
    open_data, directory, restarted, preamble
):
    client = open_data(appendonly="yes", aof_use_rdb_preamble=preamble)
    fill(client, bloom=True)
    assert contents(restarted()) == contents(client)
    client.pipeline([["SELECT", 3], ["INCR", "n"], ["BGREWRITEAOF"], ["INCR", "n"]])
    client.finish_jobs()
    assert contents(restarted()) == contents(client)
    base = "2.base.rdb" if preamble == "yes" else "2.base.aof"
    assert log_files(directory) == [base, "2.incr.aof", "manifest"]


def test_the_log_is_rewritten_when_it_has_grown(open_data, restarted):
    client = open_data(appendonly="yes", auto_aof_rewrite_min_size="10kb")
    client.pipeline([["INCR", "n"]] * 400)
    assert client.info("aof_rewrites") == "0"
    client.pipeline([["INCR", "n"]] * 400)
    client.finish_jobs()
    assert client.info("aof_rewrites") == "1"
    assert int(client.info("aof_current_size")) < 1000
    assert restarted()("GET", "n") == b"800"


@pytest.mark.parametrize("at_once", [True, False])
def test_it_can_be_turned_on_and_off_while_running(open_data, restarted, monkeypatch, at_once):
    monkeypatch.setattr(log, "_LARGEST_WRITTEN_AT_ONCE", 1 << 30 if at_once else 0)
    client = open_data()
    for expected in (b"2", b"4"):
        client("INCR", "n")
        assert client.pipeline([["CONFIG", "SET", "appendonly", "yes"], ["INCR", "n"]])[0] == OK
        client.finish_jobs()
        assert restarted()("GET", "n") == expected
        assert client("CONFIG", "SET", "appendonly", "no") == OK
    client("INCR", "n")
    assert (client.info("aof_enabled"), restarted()("GET", "n")) == ("0", b"4")


def test_turning_it_on_in_a_transaction_logs_each_write_once(open_data, restarted):
    client, turn_on = open_data(), ["CONFIG", "SET", "appendonly", "yes"]
    replies = client.pipeline([["MULTI"], ["INCR", "n"], turn_on, ["INCR", "n"], ["EXEC"]])
    assert replies[-1] == [1, OK, 2]
    client("INCR", "n")
    client.finish_jobs()
    assert restarted()("GET", "n") == b"3"


def test_closing_completes_a_log_that_was_just_turned_on(open_data):
    with open_data(rdb_key_save_delay=50_000) as client:
        client.pipeline([["INCR", "n"], ["CONFIG", "SET", "appendonly", "yes"], ["INCR", "n"]])
    assert open_data(appendonly="yes")("GET", "n") == b"2"


def test_with_no_log_the_snapshot_is_loaded_and_becomes_the_log(open_data, directory):
    shutil.copy(PEER_FILES / "redis-7.2.11.rdb", directory / "dump.rdb")
    (directory / "appendonlydir").mkdir()
    with open_data(appendonly="yes") as client:
        size = client("DBSIZE")
    (directory / "dump.rdb").unlink()
    assert open_data(appendonly="yes")("DBSIZE") == size > 0


def test_a_log_of_no_bytes_does_not_hide_a_snapshot(open_data, directory):
    shutil.copy(PEER_FILES / "redis-7.2.11.rdb", directory / "dump.rdb")
    (directory / "appendonly.aof").touch()
    for _ in range(2):
        with open_data(appendonly="yes") as client:
            assert client("DBSIZE") > 0


def test_the_log_wins_over_a_snapshot_and_what_is_left_aside_is_named(open_data, caplog):
    with open_data(appendonly="yes") as client:
        client.pipeline([["SET", "a", 1], ["SAVE"], ["DEL", "a"]])
    with open_data(appendonly="yes") as client:
        assert client("DBSIZE") == 0
        assert "dump.rdb is not loaded" in caplog.text


def test_replay_does_not_depend_on_the_time(open_data, restarted, clock):
    client = open_data(appendonly="yes")
    client.pipeline([["SET", "kept", 1, "EX", 5], ["HSETEX", "h", "EX", 5, "FIELDS", 1, "f", 1]])
    client("BGREWRITEAOF")
    client.finish_jobs()
    client.pipeline([["PERSIST", "kept"], ["HPERSIST", "h", "FIELDS", 1, "f"]])
    client.pipeline([["SET", "gone", 1, "EX", 5], ["INCR", "gone"], ["SET", "anew", 7, "EX", 1]])
    clock.advance(2)
    client("INCR", "anew")
    clock.advance(60)
    replayed = restarted()
    assert replayed("MGET", "kept", "gone", "anew") == [b"1", None, b"1"]
    assert replayed("HGET", "h", "f") == b"1"


def test_replay_is_not_held_to_the_memory_limit(open_data):
    with open_data(appendonly="yes") as client:
        client.pipeline(["SET", number, "x" * 1000] for number in range(100))
    assert open_data(appendonly="yes", maxmemory=1)("DBSIZE") == 100


def test_a_served_waiter_is_logged(open_data, restarted):
    client = open_data(appendonly="yes")
    waiter = EngineClient(client.engine)
    waiter.send("BLMOVE", "from", "to", "LEFT", "LEFT", 0)
    client("RPUSH", "from", "a")
    assert (waiter.read(), restarted()("KEYS", "*")) == (b"a", [b"to"])


def test_names_and_timestamps_follow_the_settings(open_data, directory):
    names = {"appenddirname": "the log", "appendfilename": 'a "b"', "appendonly": "yes"}
    with open_data(**names, aof_timestamp_enabled="yes") as client:
        client("SET", "a", 1)
    assert b"\n#TS:1800000000\r\n*" in (directory / 'the log/a "b".1.incr.aof').read_bytes()
    assert open_data(**names)("GET", "a") == b"1"


def test_loadaof_replaces_the_data_and_logs_nothing(open_data, restarted):
    client = open_data(appendonly="yes")
    client.pipeline([["INCR", "n"], ["DEBUG", "POPULATE", 5]])
    assert client.pipeline([["DEBUG", "LOADAOF"], ["INCR", "n"], ["DBSIZE"]]) == [OK, 2, 1]
    assert restarted()("GET", "n") == b"2"


def test_waitaof_waits_for_the_sync(open_data):
    client = open_data(appendonly="yes", appendfsync="no")
    client("SET", "a", 1)
    assert client("WAITAOF", 0, 0, 0) == [0, 0]
    client.send("WAITAOF", 1, 0, 0)
    assert not client.has_reply()
    EngineClient(client.engine)("CONFIG", "SET", "appendfsync", "everysec")
    eventually(lambda: client.engine.run_timers() or client.has_reply())
    assert client.read() == [1, 0]


def test_waitaof_needs_the_log(open_data):
    client = open_data(appendonly="yes", appendfsync="no")
    client("SET", "a", 1)
    client.send("WAITAOF", 1, 0, 0)
    EngineClient(client.engine)("CONFIG", "SET", "appendonly", "no")
    refusal = "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."
    assert client.read() == client("WAITAOF", 1, 0, 0) == Error(refusal)


def test_annotations_are_handed_back_at_the_next_start(open_data, directory):
    with open_data(appendonly="yes") as client:
        client.engine.part(Persistence).log.head_annotations = lambda: b"#carried over\r\n"
        client("BGREWRITEAOF")
        client.finish_jobs()
    with (directory / "appendonlydir/appendonly.aof.2.incr.aof").open("ab") as file:
        file.write(to_request(["MULTI"]) + b"#in a torn transaction\r\n")
    seen = []
    open_data(appendonly="yes", on_annotation=seen.append)
    assert seen == [b"carried over"]


@pytest.mark.parametrize("start", ["running", "off", "single file", "snapshot"])
def test_a_crash_before_any_step_of_a_rewrite_loses_nothing(
    open_data, directory, monkeypatch, start
):
    remains = []

    def copying_first(step):
        def take(*arguments, **options):
            remains.append(files_in(directory))
            return step(*arguments, **options)

        return take

    if start == "single file":
        (directory / "appendonly.aof").write_bytes(to_request(["INCR", "n"]))
    else:
        with open_data(appendonly="no" if start == "snapshot" else "yes") as client:
            client.pipeline([["INCR", "n"], ["SAVE"]])
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "fsync", "fdatasync"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        with open_data(appendonly="no" if start == "off" else "yes", appendfsync="no") as client:
            client("BGREWRITEAOF")
            client.finish_jobs()
            assert info_fields(client)["aof_last_bgrewrite_status"] == "ok"
    assert len(remains) > 10
    for number, files in enumerate(remains):
        crashed = directory.with_name(f"crashed-{number}")
        for name, data in files.items():
            (crashed / name).parent.mkdir(parents=True, exist_ok=True)
            (crashed / name).write_bytes(data)
        for expected in (2, 3):
            with open_data(crashed, appendonly="yes") as client:
                assert client("INCR", "n") == expected
        listed = (crashed / "appendonlydir/appendonly.aof.manifest").read_text().split()[1::6]
        assert {*files_in(crashed / "appendonlydir")} == {*listed, "appendonly.aof.manifest"}


def test_drafts_are_removed_even_with_the_log_off(open_data, directory):
    client = open_data(rdb_key_save_delay=2**31 - 1)
    client.pipeline([["SET", "a", 1], ["CONFIG", "SET", "appendonly", "yes"]])
    eventually(lambda: len(files_in(directory)) == 2)
    crashed = copy_of(directory)
    client("CONFIG", "SET", "appendonly", "no")
    open_data(crashed).close()
    assert files_in(crashed) == files_in(directory) == {}
