import os
import random
import stat
import threading

import pytest

from russet.persistence import saver
from russet.persistence.jobs import Job
from tests.persistence.contents import contents, fill
from tests.persistence.opened import copy_of, files_in
from tests.support.waiting import eventually
from tests.support.wire import OK, EngineClient, Error

AN_HOUR = 3_600_000_000 // 2
"""As `rdb-key-save-delay`: a save that does not end until it is cancelled."""


@pytest.mark.parametrize("compression", ["yes", "no"])
@pytest.mark.parametrize("checksum", ["yes", "no"])
def test_every_type_comes_back(open_data, compression, checksum):
    with open_data(rdbcompression=compression, rdbchecksum=checksum) as client:
        fill(client, bloom=True)
        written, digest = contents(client), client("DEBUG", "DIGEST")
        encodings = {key: client("OBJECT", "ENCODING", key) for key in client("KEYS", "*:*")}
        assert client("DEBUG", "RELOAD") == OK
        assert client("DEBUG", "DIGEST") == digest
    client = open_data()
    assert contents(client) == written
    assert {key: client("OBJECT", "ENCODING", key) for key in encodings} == encodings


def test_the_version_is_12_only_while_a_field_has_a_deadline(open_data, directory):
    client = open_data()
    client.pipeline([["HSETEX", "h", "EX", 9, "FIELDS", 1, "f", "v"], ["SAVE"]])
    assert (directory / "dump.rdb").read_bytes().startswith(b"REDIS0012")
    client.pipeline([["HPERSIST", "h", "FIELDS", 1, "f"], ["SAVE"]])
    assert (directory / "dump.rdb").read_bytes().startswith(b"REDIS0011")


def test_what_expired_in_the_meantime_is_not_loaded(open_data, clock):
    with open_data() as client:
        client.pipeline(
            [["SET", "a", 1, "EX", 5], ["SET", "b", 1, "EX", 50], ["HSET", "h", "f", 1]]
        )
        client.pipeline([["HEXPIRE", "h", 5, "FIELDS", 1, "f"], ["SAVE"]])
    clock.advance(10)
    client = open_data()
    assert client.info("rdb_last_load_keys_expired") == "1"
    assert (client("KEYS", "*"), client("TTL", "b")) == ([b"b"], 40)


@pytest.mark.parametrize(
    ("policy", "option", "figure"), [("lru", "IDLETIME", 5000), ("lfu", "FREQ", 77)]
)
def test_what_eviction_goes_by_is_kept(open_data, policy, option, figure):
    client = open_data(maxmemory_policy=f"allkeys-{policy}")
    client("SET", "a", 1)
    client("RESTORE", "b", 0, client("DUMP", "a"), option, figure)
    assert client("DEBUG", "RELOAD") == OK
    assert client("OBJECT", option, "b") == figure


def test_every_background_save_of_transfers_sums_to_zero(open_data, directory):
    client, rng, accounts = open_data(rdb_key_save_delay=20), random.Random(1), range(600)
    client.pipeline(["SET", account, 0] for account in accounts)
    client("HSET", "ledger", *(word for account in accounts for word in (account, 0)))
    transfers = 0

    def transfer_while_saving():
        nonlocal transfers
        for _ in range(50):
            source, target, amount = rng.choice(accounts), rng.choice(accounts), rng.randrange(99)
            moves = [["DECRBY", source, amount], ["HINCRBY", "ledger", target, amount]]
            transfers = client.pipeline([["MULTI"], *moves, ["INCR", "count"], ["EXEC"]])[-1][-1]
        return client.info("rdb_bgsave_in_progress") == "0"

    for _ in range(4):
        begun_after = transfers
        assert client("BGSAVE") == "Background saving started"
        eventually(transfer_while_saving)
        with open_data(copy_of(directory)) as saved:
            assert sum(map(int, saved("MGET", *accounts) + saved("HVALS", "ledger"))) == 0
            assert int(saved("GET", "count") or 0) == begun_after


def test_a_background_save_is_blind_to_later_writes_of_any_kind(open_data, directory):
    client = open_data(rdb_key_save_delay=1000)
    fill(client, bloom=True)
    written = contents(client)
    client.pipeline(
        [
            ["BGSAVE"],
            *(["APPEND", "same", "x"], ["SETBIT", "bitmap", 1, 1], ["PFADD", "dense", *"abcdef"]),
            *(["LSET", "list:large", 700, "x"], ["SPOP", "set:large"], ["ZPOPMIN", "zset:large"]),
            *(["HPERSIST", "timed:large", "FIELDS", 1, "word-0"], ["PERSIST", "expiring"]),
            *(["XACK", "stream", "readers", "1-1"], ["BF.ADD", "bloom", "word-999"]),
            *(["FUNCTION", "FLUSH"], ["SWAPDB", 0, 15], ["FLUSHDB"]),
        ]
    )
    client.finish_jobs()
    assert contents(open_data(copy_of(directory))) == written


def test_the_file_is_synced_then_renamed_and_then_its_directory_is_synced(open_data, monkeypatch):
    client, steps = open_data(), []
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda *a, **k: (steps.append("rename"), replace(*a, **k)))
    for name in ("fsync", "fdatasync"):
        monkeypatch.setattr(os, name, lambda fd: steps.append(stat.S_IFMT(os.fstat(fd).st_mode)))
    assert client("SAVE") == OK
    assert steps == [stat.S_IFREG, "rename", stat.S_IFDIR]


def test_a_rule_saves_once_both_its_time_and_its_changes_have_passed(open_data, clock, monkeypatch):
    client = open_data(save="100 2")
    started, now = client("LASTSAVE"), saver.monotonic()
    client.pipeline([["SET", "a", 1], ["SET", "b", 1]])
    assert client.info("rdb_saves") == "0"
    clock.advance(101)
    monkeypatch.setattr(saver, "monotonic", lambda: now + 101)
    client.finish_jobs()
    assert (client("LASTSAVE"), client.info("rdb_changes_since_last_save")) == (started + 101, "0")
    client("SET", "c", 1)
    monkeypatch.setattr(saver, "monotonic", lambda: now + 999)
    assert client.info("rdb_saves") == "1"


def test_one_job_runs_at_a_time(open_data):
    client = open_data(rdb_key_save_delay=AN_HOUR)
    client.pipeline([["SET", "a", 1], ["BGSAVE"]])
    assert client("SAVE") == client("BGSAVE") == Error("ERR Background save already in progress")
    assert client("BGREWRITEAOF") == "Background append only file rewriting scheduled"
    client("FLUSHALL")
    client.finish_jobs()
    assert (client.info("aof_rewrites"), client.info("rdb_last_bgsave_status")) == ("1", "ok")


def test_a_save_asked_for_in_a_transaction_holds_all_of_it(open_data, directory):
    client = open_data()
    replies = client.pipeline([["MULTI"], ["INCR", "a"], ["BGSAVE"], ["INCR", "a"], ["EXEC"]])
    assert replies[-1] == [1, "Background saving scheduled", 2]
    client.finish_jobs()
    assert open_data(copy_of(directory))("GET", "a") == b"2"


def test_flushall_empties_the_snapshot_too(open_data, directory):
    open_data(save="900 1").pipeline([["SET", "a", 1], ["SAVE"], ["FLUSHALL"]])
    assert open_data(copy_of(directory))("DBSIZE") == 0


def test_closing_during_a_save_leaves_the_last_file(open_data, directory):
    with open_data() as client:
        client.pipeline([["SET", "a", 1], ["SAVE"]])
        before = files_in(directory)
        client.pipeline([["CONFIG", "SET", "rdb-key-save-delay", AN_HOUR], ["BGSAVE"]])
    assert files_in(directory) == before
    assert os.listdir(directory) == ["dump.rdb"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("rules", "words", "is_saved"),
    [("900 1", [], True), ("900 1", ["NOSAVE"], False), ("", [], False), ("", ["SAVE"], True)],
)
def test_shutdown_saves_as_it_is_told(open_data, directory, rules, words, is_saved):
    client = open_data(save=rules)
    client("SET", "a", 1)
    client.send("SHUTDOWN", *words)
    assert open_data(copy_of(directory))("EXISTS", "a") == is_saved


def test_reload_can_add_the_file_to_the_data(open_data):
    client = open_data()
    client.pipeline([["MSET", "a", "saved", "b", "saved"], ["SAVE"], ["MSET", "a", 1, "c", 1]])
    assert isinstance(client("DEBUG", "RELOAD", "NOSAVE", "NOFLUSH"), Error)
    assert client("DEBUG", "RELOAD", "NOSAVE", "NOFLUSH", "MERGE") == OK
    assert client("MGET", "a", "b", "c") == [b"saved", b"saved", b"1"]


def test_an_engine_with_no_directory_refuses_to_save(engine):
    client = EngineClient(engine)
    for request in (["SAVE"], ["BGSAVE"], ["BGREWRITEAOF"], ["CONFIG", "SET", "appendonly", "yes"]):
        assert "in memory only" in client(*request).text


@pytest.mark.parametrize(
    ("command", "last"), [("BGSAVE", "rdb_last_cow_size"), ("BGREWRITEAOF", "aof_last_cow_size")]
)
def test_info_shows_what_writes_copy_for_a_save(open_data, monkeypatch, command, last):
    client, may_write, attempt = open_data(), threading.Event(), Job._attempt
    monkeypatch.setattr(Job, "_attempt", lambda job: may_write.wait(60) and attempt(job))
    client.pipeline([["SETRANGE", "large", 8_000_000, "end"], [command]])
    assert client.info("current_cow_size") == "0"
    client.pipeline([["SETBIT", "large", bit, 1] for bit in (0, 1, 8 * 4_000_000)])
    copied = client.info("current_cow_size")
    may_write.set()
    assert 2 * 65_536 < int(copied) < 3 * 65_536
    eventually(lambda: client.info(last) == copied)
    assert client.info("current_cow_size") == client.info("current_cow_peak") == "0"
