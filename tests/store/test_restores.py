"""`Store.restore`."""

import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import russet
from russet.store import backups
from tests.persistence.contents import LIBRARY, contents, expected_contents
from tests.persistence.opened import Opened
from tests.persistence.test_released import RELEASED
from tests.support.servers import free_port
from tests.support.waiting import eventually

OLD, NEW = {b"old", b"both"}, {b"new", b"both", b"jobs"}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def file(tmp_path):
    with russet.Store() as store:
        client = russet.Redis(store=store)
        client.mset({"new": 1, "both": "new"}), client.rpush("jobs", "job")
        client.function_load(LIBRARY)
        store.backup(tmp_path / "backup.rdb")
    return tmp_path / "backup.rdb"


@pytest.fixture(params=["memory", "owner", "guest", "keeper", "no log"])
def store(request, data, start_owner):
    if request.param == "guest":
        start_owner(data, keeper=False)
    settings = {"no log": {"appendonly": False}, "keeper": {"keeper": True}}.get(request.param, {})
    with russet.Store(None if request.param == "memory" else data, **settings) as store:
        yield store


@pytest.fixture
def client(store):
    client = russet.Redis(store=store)
    client.mset({"old": 1, "both": "old"})
    return client


def keys_after_a_crash(directory, **settings):
    copy = directory.with_name("crashed")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(directory, copy, ignore=shutil.ignore_patterns("*.sock"))
    with russet.Redis(copy, **settings) as client:
        return set(client.keys())


def test_keys_and_functions_are_replaced(store, client, file):
    russet.Redis(store=store, db=3).set("elsewhere", 1)
    client.function_load(LIBRARY.replace("sample", "other").replace("answer", "question"))
    store.restore(file)
    assert (set(client.keys()), client.get("both"), client.fcall("answer", 0)) == (NEW, b"new", 42)
    assert (len(client.function_list()), list(client.info("keyspace"))) == (1, ["db0"])


def test_every_type_is_on_disk_when_it_returns(data):
    with russet.Store(data) as store:
        store.restore(RELEASED / "format-2/dump.rdb")
        shutil.copytree(data / "appendonlydir", data.with_name("copy") / "appendonlydir")
    with Opened(data.with_name("copy"), appendonly="yes") as client:
        assert contents(client) == expected_contents(RELEASED / "format-2.json")


@pytest.mark.parametrize("has_log", [True, False])
def test_it_lasts_beside_an_earlier_snapshot_and_log(data, file, has_log):
    with russet.Store(data) as store:
        client = russet.Redis(store=store)
        client.set("old", 1), client.save(), client.set("both", 1)
        client.config_set("appendonly", "yes" if has_log else "no")
        store.restore(file)
        assert keys_after_a_crash(data, appendonly=has_log) == NEW
        client.set("later", 1)
    assert keys_after_a_crash(data, appendonly=has_log) == NEW | {b"later"}


def test_watchers_trackers_and_blocked_clients_are_told(store, client, file):
    tracker = russet.Redis(store=store, protocol=3, single_connection_client=True)
    tracker.client_tracking_on(), tracker.get("both")
    with client.pipeline() as watcher, ThreadPoolExecutor() as threads:
        watcher.watch("both")
        popped = threads.submit(client.blpop, "jobs", 60)
        eventually(lambda: client.info()["blocked_clients"] == 1)
        store.restore(file)
        assert popped.result() == (b"jobs", b"job")
        watcher.multi(), watcher.set("both", "mine")
        with pytest.raises(redis.WatchError):
            watcher.execute()
    pushed = []
    tracker.connection._parser.set_invalidation_push_handler(pushed.append)
    tracker.ping()
    assert pushed == [[b"invalidate", None]]


def test_replicas_follow_and_refuse_a_restore_of_their_own(data, file):
    with russet.Store(data, port=(port := free_port()), bind="127.0.0.1") as master:
        russet.Redis(store=master).set("old", 1)
        with russet.Store(replicaof=f"127.0.0.1 {port}") as replica:
            replica.wait_for_sync(60)
            with pytest.raises(OSError, match="is a replica; restore its master"):
                replica.restore(file)
            assert russet.Redis(store=replica).keys() == [b"old"]
            master.restore(file)
            eventually(lambda: set(russet.Redis(store=replica).keys()) == NEW)


SPOILS = {
    "ends too soon": lambda whole: whole[:-20],
    "checksum is wrong": lambda whole: whole.replace(b"both", b"moth"),
    "does not support the RDB version": lambda whole: b"REDIS0099" + whole[9:],
    "cannot restore": lambda whole: b"",
    "part of an append-only log": lambda whole: whole + b"*1\r\n$4\r\nPING\r\n",
    "Error compiling": lambda whole: whole.replace(b"end)", b"en))")[:-8] + bytes(8),
}


def test_a_bad_file_changes_nothing(store, client, file, data):
    whole = file.read_bytes()
    for cause, spoil in SPOILS.items():
        file.write_bytes(spoil(whole))
        with pytest.raises(OSError, match=cause):
            store.restore(file)
        assert set(client.keys()) == OLD
    for name, cause in ((file.parent, "not a regular file"), ("missing.rdb", "No such file")):
        with pytest.raises(OSError, match=cause):
            store.restore(name)
    assert client.set("later", 1)
    assert not list(data.rglob("temp-*"))


def test_others_are_served_from_the_old_data_meanwhile(data, file):
    with russet.Store(data, rdb_key_save_delay=2**31 - 1) as store, ThreadPoolExecutor() as threads:
        client = russet.Redis(store=store)
        eventually(lambda: not client.info()["aof_rewrite_in_progress"])
        restoring = threads.submit(store.restore, file)
        eventually(lambda: client.info()["aof_rewrite_in_progress"])
        assert (client.set("old", 1), client.keys()) == (True, [b"old"])
        assert keys_after_a_crash(data) == {b"old"}
        client.config_set("rdb-key-save-delay", 0)
        client.config_set("appendonly", "no")  # This stops the job, so it begins again.
        restoring.result()
        assert set(client.keys()) == keys_after_a_crash(data, appendonly=False) == NEW


@pytest.mark.parametrize("appendfsync", ["always", "everysec"])
def test_memory_and_the_log_agree_while_others_write(data, file, appendfsync):
    with russet.Store(data, appendfsync=appendfsync) as store, ThreadPoolExecutor() as threads:
        client = russet.Redis(store=store)
        writers = [threads.submit(client.set, number, 1) for number in range(300)]
        for _ in range(5):
            store.restore(file)
        assert all(writer.result() for writer in writers)
        assert keys_after_a_crash(data) == set(client.keys()) >= NEW


def test_restores_at_once_take_turns(store, client, file):
    with ThreadPoolExecutor() as threads:
        list(threads.map(store.restore, [file] * 4))
    assert set(client.keys()) == NEW


def test_it_starts_again_when_the_owner_is_killed(data, file, start_owner):
    owner = start_owner(data, keeper=False)
    with russet.Store(data) as store:
        backups.restore(store._open_backend, file, lambda done, total: owner.crash())
        assert set(russet.Redis(store=store).keys()) == NEW


@pytest.mark.parametrize("appendonly", [True, False])
def test_none_is_lost_as_the_data_moves_to_a_keeper(data, file, start_owner, appendonly):
    with russet.Store(data, appendonly=appendonly) as store, ThreadPoolExecutor() as threads:
        client, guest = russet.Redis(store=store), threads.submit(start_owner, data)

        def restore_anew():
            client.set("old", 1)
            store.restore(file)
            has_moved = client.info()["process_id"] != os.getpid()
            assert set(client.keys()) == NEW
            return has_moved

        for _ in range(200):
            if guest.done():
                break
            restore_anew()
        eventually(lambda: client.info()["process_id"] != os.getpid())
        assert set(client.keys()) == NEW
        assert restore_anew()


RESTORE = """
    with russet.Store(sys.argv[1], appendonly=sys.argv[3]) as store:
        client = russet.Redis(store=store)
        client.flushdb(), client.mset({"old": 1, "both": 1}), client.save()
        print("ready")
        for _ in sys.stdin:
            try:
                store.restore(sys.argv[2])
                outcome = "restored"
            except OSError as error:
                outcome = "unchanged" if "unchanged" in str(error) else "restored"
            print(outcome, client.exists("new"))
"""


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_a_crash_at_any_step_leaves_the_old_or_the_new(disk, file, start_program, appendonly):
    seen = []

    def before(step):
        copy = disk.root.with_name(f"step-{len(seen)}")
        seen.append(shutil.copytree(disk.root, copy, ignore=shutil.ignore_patterns("*.sock")))

    program = start_program(RESTORE, disk.root, file, appendonly, env=disk.environment)
    program.line()
    disk.before = before
    program.tell()
    assert program.line() == "restored 1"
    disk.before = lambda step: None
    program.crash()
    states = [keys_after_a_crash(copy, appendonly=appendonly) for copy in (*seen, disk.root)]
    assert [state for state, _ in itertools.groupby(states)] == [OLD, NEW]


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_a_full_disk_at_any_step_leaves_what_the_caller_is_told(
    disk, file, start_program, appendonly
):
    program = start_program(RESTORE, disk.root, file, appendonly, env=disk.environment)
    program.line()
    outcomes = []
    for failing in range(40):
        steps = itertools.count()

        def before(step, steps=steps, failing=failing):
            if not step.path.name.endswith(".incr.aof") and next(steps) == failing:
                raise OSError(errno.ENOSPC, "")

        disk.before = before
        program.tell()
        outcomes.append(program.line())
        disk.before = lambda step: None
        expected = {"unchanged 0": OLD, "restored 1": NEW}[outcomes[-1]]
        eventually(lambda: not list(disk.root.rglob("temp-*.base")))
        assert keys_after_a_crash(disk.root, appendonly=appendonly) == expected
        if expected == NEW:
            break
    assert (outcomes[0], outcomes[-1]) == ("unchanged 0", "restored 1")
