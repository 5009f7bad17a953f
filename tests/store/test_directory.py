"""One path, many processes."""

import contextlib
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import russet
from russet.store.shared_directory import SharedDirectory
from russet.store.timeouts import what_remains
from tests.support.keepers import keepers_of, kill
from tests.support.waiting import eventually


class Keeper:
    """Stands for the owner's program."""

    def __init__(self, directory):
        [self._process] = keepers_of(directory)
        self.pid = self._process.pid

    def crash(self):
        kill(self._process)

    finish = crash


@pytest.fixture(params=["this process", "another guest", "a new keeper"])
def successor(request):
    return request.param


@pytest.fixture
def owner(tmp_path, start_owner, successor):
    program = start_owner(tmp_path, keeper=successor == "a new keeper")
    return Keeper(tmp_path) if successor == "a new keeper" else program


@pytest.fixture
def guest(tmp_path, owner, start_owner, monkeypatch, successor):
    if successor == "another guest":
        start_owner(tmp_path)
        monkeypatch.setattr(SharedDirectory, "take_ownership", lambda self: False)
    with russet.Redis(tmp_path, protocol=3) as client:
        assert client.info()["process_id"] == owner.pid
        yield client


def test_a_path_opened_twice_in_a_process_is_one_store(tmp_path):
    (tmp_path / "link").symlink_to("data")
    with russet.Redis(tmp_path / "data") as first:
        with russet.Redis(tmp_path / "link") as second:
            assert second.incr("n") == 1
            assert first.info()["run_id"] == second.info()["run_id"]
        assert first.incr("n") == 2


@pytest.mark.parametrize("keeper", [True, False])
def test_settings_follow_the_newest_opener_who_names_them(tmp_path, start_owner, keeper):
    owner = start_owner(tmp_path, keeper=keeper, maxmemory="1gb", requirepass="old", hz=20)
    store = russet.Store(tmp_path, maxmemory="2gb", appendfsync="always", requirepass="new")
    expected = {"maxmemory": str(2 << 30), "appendfsync": "always", "hz": "20"}
    with store, russet.Redis(store=store, password="new") as client:
        assert client.config_get(*expected) == expected
        (Keeper(tmp_path) if keeper else owner).crash()
        assert client.config_get(*expected) == expected


def test_a_client_that_connects_again_leaves_newer_settings_alone(tmp_path):
    with russet.Redis(tmp_path, maxmemory="1gb") as older, russet.Store(tmp_path, maxmemory="2gb"):
        older.close()
        assert older.config_get("maxmemory") == {"maxmemory": str(2 << 30)}


def test_settings_that_cannot_change_are_refused_and_change_nothing(tmp_path, start_owner, clock):
    start_owner(tmp_path, databases=4)
    with pytest.raises(ValueError, match=r"databases is '4'.*dbfilename is 'dump.rdb'"):
        russet.Store(tmp_path, databases=8, dbfilename="other.rdb", maxmemory="1gb")
    with pytest.raises(ValueError, match="clock"):
        russet.Store(tmp_path, clock=clock)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ValueError, match="port"):
        russet.Store(tmp_path, maxmemory="1gb", port=taken.getsockname()[1])
    with russet.Redis(tmp_path, databases=4) as client:
        assert client.config_get("maxmemory") == {"maxmemory": "0"}


def test_a_client_of_the_socket_alone_is_no_opener(tmp_path):
    with russet.Store(tmp_path) as store, redis.Redis.from_url(store.url) as client:
        for words in (["CONFIGURE", "", "requirepass", "mine"], ["SERVE", "0", "127.0.0.1", 0]):
            with pytest.raises(redis.ResponseError, match="have opened an embedded store"):
                client.execute_command("CLIENT", *words)


def test_a_guest_serves_a_port_that_outlasts_the_owner(owner, guest):
    url = guest.store.serve()
    assert guest.store.serve() == guest.store.serve(int(url.rpartition(":")[2])) == url
    owner.crash()
    guest.set("k", "v")

    def read():
        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
            return client.get("k")

    assert eventually(read) == b"v"


def test_settings_are_forgotten_once_every_process_has_gone(tmp_path, start_owner):
    start_owner(tmp_path, maxmemory="1gb").crash()
    with russet.Redis(tmp_path) as client:
        assert client.config_get("maxmemory") == {"maxmemory": "0"}


@pytest.mark.parametrize("ending", ["crash", "finish"])
def test_callers_go_on_when_the_owner_ends(owner, guest, ending):
    guest.select(2)
    guest.client_setname("mine")
    assert guest.incr("n") == 1
    getattr(owner, ending)()
    assert guest.incr("n") == 2
    assert guest.client_getname() in ("mine", b"mine")


def test_an_idle_guest_takes_over_for_those_who_only_know_the_url(tmp_path, start_owner):
    owner = start_owner(tmp_path, keeper=False)
    with russet.Store(tmp_path) as store, redis.Redis.from_url(store.url) as client:
        owner.crash()

        def is_served_here():
            try:
                return client.info()["process_id"] == os.getpid()
            except redis.ConnectionError:
                return False

        eventually(is_served_here)


def test_scripts_settings_and_users_are_restored(owner, guest):
    loaded = guest.script_load("return 1")
    guest.config_set("maxmemory-policy", "allkeys-lru")
    guest.execute_command("ACL SETUSER reader on >secret ~public:* +get")
    users = guest.acl_list()
    owner.crash()
    assert guest.evalsha(loaded, 0) == 1
    assert guest.config_get("maxmemory-policy") == {"maxmemory-policy": "allkeys-lru"}
    assert guest.acl_list() == users


def test_a_subscription_resumes(owner, guest):
    with guest.pubsub() as listener:
        listener.subscribe("a", "b"), listener.psubscribe("c*"), listener.unsubscribe("b")
        assert all(listener.get_message(timeout=30) for _ in range(4))
        owner.crash()
        assert [guest.publish(channel, channel) for channel in ("cat", "b", "a")] == [1, 0, 1]
        assert [listener.get_message(timeout=30)["data"] for _ in range(2)] == [b"cat", b"a"]


def test_an_idle_subscriber_misses_nothing_that_was_sent_to_it(tmp_path, owner, guest):
    def publish(message):
        with contextlib.suppress(redis.ConnectionError):
            return redis.Redis(unix_socket_path=str(tmp_path / "russet.sock")).publish("a", message)

    with guest.pubsub() as listener:
        listener.subscribe("a")
        assert listener.get_message(timeout=30)
        assert publish("before") == publish("before") == 1
        guest.ping()
        owner.crash()
        eventually(lambda: publish("after"))
        received = [listener.get_message(timeout=30)["data"] for _ in range(3)]
        assert received == [b"before", b"before", b"after"]


def test_a_blocked_read_resumes(owner, guest):
    with ThreadPoolExecutor(1) as threads:
        popped = threads.submit(guest.blpop, "q", 60)
        eventually(lambda: guest.info()["blocked_clients"])
        owner.crash()
        guest.rpush("q", "job")
        assert list(popped.result()) == [b"q", b"job"]


def test_a_read_of_new_entries_misses_none_from_during_the_takeover(owner, guest):
    guest.xadd("old", {"f": 1}, id="1-1")
    reader = guest.connection_pool.get_connection()
    reader.send_command("XREAD", "BLOCK", 30_000, "STREAMS", "old", "new", "$", "$")
    eventually(lambda: guest.info()["blocked_clients"])
    assert not reader.can_read()
    owner.crash()
    guest.xadd("old", {"f": 2}, id="2-1"), guest.xadd("new", {"f": 3}, id="1-1")
    assert reader.read_response() == {
        b"old": [[b"2-1", [b"f", b"2"]]],
        b"new": [[b"1-1", [b"f", b"3"]]],
    }


def test_a_watch_from_before_aborts_its_exec(owner, guest):
    with guest.pipeline() as pipe:
        pipe.watch("k")
        owner.crash()
        pipe.multi()
        with pytest.raises(redis.WatchError):
            pipe.set("k", 1).execute()
    assert guest.get("k") is None


COUNTER = """
    import select
    from russet import Redis
    print("loaded")
    sys.stdin.readline()
    r = Redis(sys.argv[1], keeper=False, auto_aof_rewrite_min_size="20kb")
    name, count = str(os.getpid()), 0
    print("counting")
    while not select.select([sys.stdin], [], [], 0)[0]:
        count += 1
        if count % 2:
            mine = r.incr(name)
        else:
            mine, _ = r.pipeline(count % 4 == 0).incr(name).get(name).execute()
        assert mine == count, (mine, count)
        print(count, file=open(sys.argv[2] + name, "a"))
"""


def test_counts_are_exact_while_owners_are_killed(tmp_path, start_program):
    waiting = [start_program(COUNTER, tmp_path / "data", tmp_path / "counts") for _ in range(11)]
    assert all(program.line() == "loaded" for program in waiting)

    def start():
        program = waiting.pop()
        program.tell()
        assert program.line() == "counting"
        return program

    def acknowledged(pid):
        path = tmp_path / f"counts{pid}"
        return path.read_text().count("\n") if path.exists() else 0

    def find_owner():
        try:
            with redis.Redis(unix_socket_path=str(tmp_path / "data/russet.sock")) as client:
                return running.get(client.info()["process_id"])
        except redis.ConnectionError:
            return None

    chance, killed = random.Random(7), []
    running = {program.pid: program for program in (start() for _ in range(3))}
    while waiting:
        goals = {pid: acknowledged(pid) + chance.randrange(1, 100) for pid in running}
        eventually(lambda goals=goals: all(acknowledged(pid) >= n for pid, n in goals.items()))
        victim = eventually(find_owner)
        victim.crash()
        assert victim.returncode == -signal.SIGKILL
        killed.append(running.pop(victim.pid).pid)
        program = start()
        running[program.pid] = program
    for program in running.values():
        program.finish()
    with russet.Redis(tmp_path / "data") as client:
        for pid in (*running, *killed):
            in_flight = int(client.get(pid) or 0) - acknowledged(pid)
            assert in_flight in ((0, 1) if pid in killed else (0,))


def test_a_blocked_read_keeps_its_deadline(owner, guest, monkeypatch):
    with ThreadPoolExecutor(1) as threads:
        popped = threads.submit(guest.blpop, "q", 40)
        eventually(lambda: guest.info()["blocked_clients"])
        monkeypatch.setattr(
            "russet.store.resuming_link.what_remains",
            lambda argv, waited: what_remains(argv, waited + 40),
        )
        owner.crash()
        assert popped.result(30) is None
