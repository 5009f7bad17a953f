"""`Store.backup`."""

import contextlib
import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import russet
from russet.store import backups
from tests.persistence.contents import contents, fill
from tests.persistence.opened import Opened, files_in
from tests.support.servers import free_port
from tests.support.waiting import eventually
from tests.support.wire import SocketClient


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "copies").mkdir()
    return tmp_path / "copies/dump.rdb"


@pytest.fixture(params=["memory", "owner", "guest", "keeper"])
def store(request, data, start_owner):
    if request.param == "guest":
        start_owner(data, keeper=False)
    keeper = request.param == "keeper"
    with russet.Store(None if request.param == "memory" else data, keeper=keeper) as store:
        yield store


def values_in(file, *keys):
    with Opened(file.parent) as client:
        return client("MGET", *keys)


def test_redis_loads_every_type_database_and_function(file, start_server):
    with russet.Store() as store:
        with SocketClient(int(store.serve().rpartition(":")[2])) as client:
            fill(client)
            expected = contents(client)
        store.backup(file)
    with start_server("redis", directory=file.parent).client() as client:
        assert contents(client) == expected


def test_it_is_one_instant_while_others_write(store, file):
    client, is_over = russet.Redis(store=store), threading.Event()
    client.mset({f"filler:{number}": "x" * 100 for number in range(20_000)})

    def write():
        for _ in range(1_000_000):
            client.pipeline().incr("first").incr("filler:last").execute()
            if is_over.is_set():
                return

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(write)
        try:
            eventually(lambda: client.exists("first"))
            store.backup(file)
        finally:
            is_over.set()
        writing.result()
    first, last = values_in(file, "first", "filler:last")
    assert first == last is not None


def test_the_file_is_private_and_alone(store, file):
    file.write_bytes(b"older")
    file.chmod(0o644)
    store.backup(str(file))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(file.parent.iterdir()) == [file]


def test_it_is_no_replica_and_leaves_no_backlog(store, file):
    client, seen = russet.Redis(store=store), []
    client.mset({number: str(number) * 50 for number in range(2000)})
    client.config_set("rdb-key-save-delay", 50)

    def look(done, total):
        info = client.info("replication")
        seen.append((info["connected_slaves"], info["repl_backlog_active"], client.wait(0, 1)))

    backups.back_up(store._open_backend, file, look)
    look(0, 0)
    assert set(seen) == {(0, 0, 0)}


@pytest.mark.parametrize("is_guest", [False, True])
def test_it_needs_no_password_and_no_rights(data, file, start_owner, is_guest):
    if is_guest:
        start_owner(data)
    with russet.Store(data) as store:
        client = russet.Redis(store=store)
        client.set("a", 1)
        client.execute_command("ACL SETUSER admin on >secret ~* +@all")
        client.execute_command("ACL SETUSER default off -@all")
        store.backup(file)
        admin = russet.Redis(store=store, username="admin", password="secret")
        admin.set("a", 2)
        store.restore(file)
        assert admin.get("a") == b"1"


@pytest.mark.parametrize("key", ["", "0" * 32, "../dump.rdb", "x" * 5000])
def test_a_client_with_no_key_is_not_admitted(data, key):
    with russet.Store(data, requirepass="secret") as store:
        for url in (store.url, store.serve()):
            with contextlib.closing(redis.Redis.from_url(url, password="secret")) as client:
                for words in (("ADMIT", key), ("UPLOAD", "REDIS"), ("RESTORE",)):
                    with pytest.raises(redis.ResponseError, match=r"have opened|only Store"):
                        client.execute_command("CLIENT", *words)


def test_a_forked_child_backs_up_its_parents_memory(file, start_program):
    source = """
        import warnings; warnings.simplefilter("ignore")
        store = russet.Store(requirepass="secret")
        russet.Redis(store=store, password="secret").set("a", 1)
        if not (child := os.fork()):
            store.backup(sys.argv[1]); os._exit(0)
        print(os.waitpid(child, 0)[1])
    """
    assert start_program(source, file).finish() == ["0"]
    assert values_in(file, "a") == [b"1"]


def test_it_starts_again_when_the_owner_is_killed(data, file, start_owner):
    owner = start_owner(data, rdbcompression=False, keeper=False)
    with russet.Store(data) as store:
        client = russet.Redis(store=store)
        client.mset(dict.fromkeys(range(100), "x" * 100_000))

        def kill_once(done, total):
            if owner.poll() is None:
                client.set("late", 1)
                owner.crash()

        backups.back_up(store._open_backend, file, kill_once)
    assert values_in(file, "late", 99) == [b"1", b"x" * 100_000]


def test_it_starts_again_when_the_data_moves_to_a_keeper(data, file, start_owner):
    with russet.Store(data, rdbcompression=False) as store:
        client = russet.Redis(store=store)
        client.mset(dict.fromkeys(range(100), "x" * 100_000))

        def share_once(done, total):
            if client.set("late", 1, nx=True):
                start_owner(data)
                eventually(lambda: client.info()["process_id"] != os.getpid())

        backups.back_up(store._open_backend, file, share_once)
    assert values_in(file, "late", 99) == [b"1", b"x" * 100_000]


def test_a_failure_keeps_the_older_file(store, file):
    file.write_bytes(b"older")

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backups.back_up(store._open_backend, file, interrupt)
    with store.offline(), pytest.raises(ConnectionError, match="offline"):
        store.backup(file)
    assert files_in(file.parent) == {"dump.rdb": b"older"}


def test_a_replica_is_backed_up_while_its_master_is_away(data, file):
    with russet.Redis(data) as client:
        client.set("a", 1)
    with russet.Store(data, replicaof=f"127.0.0.1 {free_port()}") as store:
        store.backup(file)
    assert values_in(file, "a") == [b"1"]


def test_the_owner_backs_up_a_store_whose_directory_is_gone(data, file):
    with russet.Store(data) as store:
        russet.Redis(store=store).set("a", 1)
        shutil.rmtree(data)
        store.backup(file)
    assert values_in(file, "a") == [b"1"]


def test_the_stores_own_files_are_refused(data, tmp_path):
    with russet.Store(data, dbfilename="own.rdb") as store:
        russet.Redis(store=store).set("a", 1)
        (tmp_path / "link").symlink_to(data / "appendonlydir/appendonly.aof.1.base.rdb")
        own = [path for path in data.rglob("*") if not path.is_dir()]
        more = ("own.rdb", "dump.rdb", "appendonly.aof", "appendonlydir/appendonly.aof.9.incr.aof")
        before = files_in(data)
        for path in (*own, *(data / name for name in more), tmp_path / "link"):
            with pytest.raises(OSError, match="keeps its own data there"):
                store.backup(path)
        assert files_in(data) == before
        store.backup(data / "today.rdb")


def test_a_bad_name_is_explained(russet_store, tmp_path):
    with pytest.raises(OSError, match="not a regular file"):
        russet_store.backup(tmp_path)
    with pytest.raises(OSError, match=r"cannot write .*missing/a.rdb: No such file"):
        russet_store.backup(tmp_path / "missing/a.rdb")
