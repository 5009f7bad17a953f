"""A snapshot and a log in one directory: no start is on the older, and none is refused in vain."""

import logging
import os
import shutil
import time

import pytest

import russet
from russet.persistence import comparison
from russet.persistence.errors import DataError
from tests.persistence.contents import fill
from tests.persistence.opened import Opened, copy_of, files_in, finish_jobs
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, to_request

LOG_IS_NEWER = "has writes .*`appendonly yes`.*, or move appendonly.* away"
SNAPSHOT_IS_NEWER = r"is newer \(keys in .*\): move appendonlydir away .*, or move dump.rdb away"
OFF, ON = "CONFIG SET appendonly no", "CONFIG SET appendonly yes"
FUNCTION = "#!lua name=lib\nredis.register_function('f', function() return 1 end)"
GROUP = "XADD s 1-1 a b; XGROUP CREATE s g 0; XREADGROUP GROUP g c STREAMS s >"

# What a server with the log on does before it is killed, and which file is then the newer.
HISTORIES = {
    "saved last": ("FILL; SAVE", None),
    "written since": ("FILL; SAVE; INCR n; DEL gone; SELECT 3; RPUSH l a", "log"),
    "never saved": ("INCR n", "log"),
    "saved empty": ("SAVE; INCR n", "log"),
    "flushed since": ("INCR n; SAVE; FLUSHDB", "log"),
    "moved": ("INCR n; MOVE n 2; SWAPDB 2 4; COPY x y DB 5; SAVE; SWAPDB 4 1", "log"),
    "rewritten since": ("INCR n; SAVE; INCR n; TICK; BGREWRITEAOF; INCR n", "log"),
    "saved after a rewrite": ("INCR n; BGREWRITEAOF; INCR n; SAVE; INCR n", "log"),
    "only rewritten since": ("INCR n; SAVE; TICK; BGREWRITEAOF", None),
    "acknowledged since": (f"{GROUP}; SAVE; XACK s g 1-1", "log"),
    "extended since": ("SET a 1 EX 10000; SAVE; EXPIRE a 20000", "log"),
    "function since": ("INCR n; SAVE; FUNCTION", "log"),
    "expired since": ("INCR n; SET a 1 PX 300; HSETEX h PX 300 FIELDS 1 f 1; SAVE; TICK", None),
    "off": (f"FILL; {OFF}; SAVE", None),
    "off and written": (f"FILL; {OFF}; INCR n; SAVE", "snapshot"),
    "off and deleted": (f"INCR a; INCR b; {OFF}; DEL a; SAVE", "snapshot"),
    "off after a rewrite": (f"INCR n; BGREWRITEAOF; {OFF}; TICK; INCR n; SAVE", "snapshot"),
    "off and not saved": (f"INCR n; SAVE; INCR n; {OFF}", "log"),
    "off and on": (f"INCR n; {OFF}; INCR n; SAVE; INCR n; TICK; {ON}", "log"),
}


def live(client, history):
    for line in history.split("; "):
        if line == "FILL":
            fill(client)
        elif line == "TICK":  # RDB files give their times in whole seconds.
            since = int(time.time())
            eventually(lambda since=since: int(time.time() - 0.4) > since)
            client("EXISTS", "a", "h")
        else:
            words = ["FUNCTION", "LOAD", FUNCTION] if line == "FUNCTION" else line.split()
            assert not isinstance(client(*words), Error)
            finish_jobs(client)


def copies(directory):
    """As it is, and as copies leave it: with either file the later, and with no times at all."""
    yield copy_of(directory)
    now = time.time()
    for snapshot, others in ((now + 100, now + 200), (now + 200, now + 100), (1, 1)):
        copy = copy_of(directory)
        for path in copy.rglob("*"):
            os.utime(path, (snapshot if path.name == "dump.rdb" else others,) * 2)
        yield copy


def digest(directory, **settings):
    with Opened(directory, **settings) as client:
        client.info("loading")  # It gives what has expired a turn to go.
        return client("DEBUG", "DIGEST")


def assert_refused(directory, message, **settings):
    before = files_in(directory)
    with pytest.raises(DataError, match=message):
        Opened(directory, save="1 1", **settings)
    assert files_in(directory) == before


@pytest.mark.parametrize("kind", ["russet", "redis", "valkey"])
@pytest.mark.parametrize(("history", "newer"), HISTORIES.values(), ids=HISTORIES)
def test_only_a_start_on_the_older_is_refused(directory, kind, history, newer):
    settings = {"appendonly": "yes", "appendfsync": "always"}
    with ServerProcess(kind, directory, **settings) as server, server.client() as client:
        live(client, history)
        expected = client("DEBUG", "DIGEST")
    for copy in copies(directory):
        if newer == "log":
            assert_refused(copy, LOG_IS_NEWER)
        elif newer == "snapshot":
            assert_refused(copy, SNAPSHOT_IS_NEWER, appendonly="yes")
        settings = {"log": ["yes"], "snapshot": ["no"], None: ["no", "yes"]}[newer]
        found = {digest(copy, appendonly=setting) for setting in settings}
        # The peers' digests of fields with deadlines are not russet's.
        assert len(found) == 1
        assert found == {expected} or (kind != "russet" and "FILL" in history)


@pytest.mark.parametrize("preamble", ["yes", "no"])
@pytest.mark.parametrize(
    ("history", "newer"),
    [
        ("INCR n; SAVE; INCR n; BGREWRITEAOF; BGREWRITEAOF", "log"),
        (f"INCR n; {OFF}; INCR n; SAVE; INCR n; BGREWRITEAOF", "log"),
        (f"INCR n; {OFF}; BGREWRITEAOF; INCR n; SAVE", "snapshot"),
        (f"INCR n; INCR n; {OFF}; DECR n; SAVE", "snapshot"),
    ],
)
def test_russets_own_files_need_no_times_and_no_comparison(
    open_data, directory, monkeypatch, preamble, history, newer
):
    with open_data(appendonly="yes", aof_use_rdb_preamble=preamble) as client:
        for line in history.split("; "):
            client(*line.split())
            client.finish_jobs()
        expected = client("GET", "n")
    right, wrong = ("yes", "no") if newer == "log" else ("no", "yes")
    for copy in copies(directory):
        assert_refused(copy, "away", appendonly=wrong)
        with monkeypatch.context() as patch:
            patch.delattr(comparison.Comparison, "load_log")
            with open_data(copy, appendonly=right) as client:
                assert client("GET", "n") == expected


def test_a_peers_files_are_compared_once(directory, caplog):
    with ServerProcess("redis", directory, appendonly="yes") as server, server.client() as client:
        live(client, "INCR n; SAVE; INCR n; PING")
    caplog.set_level(logging.INFO, "russet")
    for _ in range(2):
        with Opened(directory, appendonly="yes") as client:
            assert client("GET", "n") == b"2"
    assert caplog.text.count("Comparing") == 1


@pytest.mark.parametrize("peer", ["redis", "valkey"])
def test_a_store_is_refused_after_a_peer_with_default_settings(directory, peer):
    with russet.Redis(directory) as client:
        client.set("a", 1), client.save(), client.set("b", 1)
    with ServerProcess(peer, directory, save=None) as server, server.client() as client:
        assert client("SET", "c", 1) == OK
        assert server.stop() == 0
    with pytest.raises(OSError, match=SNAPSHOT_IS_NEWER):
        russet.Redis(directory)
    for away, kept in (("dump.rdb", {b"a", b"b"}), ("appendonlydir", {b"a", b"c"})):
        copy = copy_of(directory)
        (copy / away).rename(copy / "away")
        for _ in range(2):
            with russet.Redis(copy) as client:
                assert set(client.keys()) == kept


def test_a_server_with_default_settings_does_not_start_on_a_store(directory):
    with russet.Redis(directory) as client:
        client.set("a", 1)
    server = ServerProcess("russet", directory, save=None).launch()
    try:
        assert server.process.wait(60) == 1
    finally:
        server.kill()
    assert "start with `appendonly yes` to keep them, or move appendonlydir away" in server.log()
    with pytest.raises(OSError, match=LOG_IS_NEWER):
        russet.Store(directory, appendonly=False)


def test_neither_is_loaded_when_both_have_gone_on(open_data, directory):
    with open_data(appendonly="yes") as client:
        client.pipeline([["INCR", "a"], OFF.split(), ["INCR", "b"], ["SAVE"]])
    with (directory / "appendonlydir/appendonly.aof.1.incr.aof").open("ab") as file:
        file.write(to_request(["INCR", "c"]))
    for setting in ("yes", "no"):
        assert_refused(directory, "each have writes that the other lacks", appendonly=setting)


def test_the_log_of_redis_6_is_not_passed_over(directory):
    (directory / "appendonly.aof").write_bytes(to_request(["INCR", "n"]))
    assert_refused(directory, "move appendonly.aof away")


def test_damage_to_the_older_does_not_stop_the_start(open_data, directory):
    with open_data(appendonly="yes") as client:
        client.pipeline([["INCR", "n"], ["SAVE"]])
    for damaged, setting in (("dump.rdb", "yes"), ("appendonlydir/*.base.rdb", "no")):
        copy = copy_of(directory, setting)
        if setting == "no":
            with open_data(copy) as client:
                client("SAVE")
        next(copy.glob(damaged)).write_bytes(b"REDIS0011\xfa")
        assert open_data(copy, appendonly=setting)("GET", "n") == b"1"


def test_a_long_list_is_not_read_again_for_each_command(directory, monkeypatch):
    monkeypatch.setattr(comparison, "_LEAST_PATIENCE", 0)
    with ServerProcess("redis", directory, appendonly="yes") as server, server.client() as client:
        client.pipeline([["RPUSH", "jobs", "job"]] * 2000)
        live(client, "SAVE; LPOP jobs; PING")
    for copy in copies(directory):
        assert_refused(copy, LOG_IS_NEWER)


def test_a_search_that_takes_too_long_ends_in_a_warning(directory, monkeypatch, caplog):
    monkeypatch.setattr(comparison, "_LEAST_PATIENCE", 0)
    with ServerProcess("redis", directory, appendonly="yes") as server, server.client() as client:
        client("RPUSH", "list", *range(1000))
        client.pipeline(["LSET", "list", 0, number] for number in range(1, 100))
        live(client, "SAVE; LPOP list; PING")
    os.utime(directory / "dump.rdb", (1, 1))
    with Opened(directory, appendonly="yes") as client:
        assert client("LLEN", "list") == 999
    assert "nothing shows which is newer" in caplog.text


def test_a_log_that_came_after_the_start_is_not_written_over(open_data, directory):
    late = open_data()
    with open_data(appendonly="yes") as client:
        client("SET", "a", 1)
    before = files_in(directory)
    assert "has writes that were not loaded" in late(*ON.split()).text
    assert isinstance(late("BGREWRITEAOF"), Error)
    assert files_in(directory) == before
    shutil.rmtree(directory / "appendonlydir")
    assert late(*ON.split()) == OK


@pytest.mark.parametrize(
    ("settings", "saves"), [({}, False), ({"save": "900 1"}, True), ({"appendonly": False}, True)]
)
def test_a_store_saves_at_its_close_if_it_has_no_log_or_was_asked_to(directory, settings, saves):
    for expected in (1, 2):
        with russet.Store(directory, **settings) as store:
            assert russet.Redis(store=store).incr("n") == expected
        assert (directory / "dump.rdb").exists() == saves


def test_a_guest_takes_over_from_the_log_that_its_owner_turned_off(directory, start_owner):
    owner = start_owner(directory)
    with russet.Redis(directory) as guest:
        guest.set("a", 1), guest.config_set("appendonly", "no")
        owner.crash()
        assert guest.get("a") == b"1"
