import gc
import stat
import threading
import weakref
from datetime import timedelta
from pathlib import Path

import freezegun
import psutil
import pytest
import redis
import time_machine
from redis.backoff import NoBackoff
from redis.retry import Retry

import russet
from tests.support.waiting import eventually


@pytest.fixture(params=["memory", "directory"])
def path(request, tmp_path):
    return tmp_path if request.param == "directory" else None


def outsider(url):
    return redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0))


def test_keywords_are_settings():
    with russet.Store(maxmemory="1gb", maxmemory_policy="allkeys-lfu", hz=50) as store:
        assert russet.Redis(store=store).config_get("maxmemory", "maxmemory-policy", "hz") == {
            "maxmemory": str(2**30),
            "maxmemory-policy": "allkeys-lfu",
            "hz": "50",
        }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"appendfsnyc": "always"}, "did you mean 'appendfsync'"),
        ({"maxmemory": "lots"}, "maxmemory"),
        ({"dir": "data"}, "first argument"),
        ({"daemonize": True}, "for russet-server"),
        ({"appendonly": True}, "give it a directory"),
    ],
)
def test_a_bad_setting_is_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        russet.Store(**settings)


def test_a_store_in_memory_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with russet.Redis() as client:
        client.set("k", 1)
        for command in ("SAVE", "BGSAVE", "BGREWRITEAOF", "CONFIG SET appendonly yes"):
            with pytest.raises(redis.ResponseError):
                client.execute_command(*command.split())
    assert not list(tmp_path.iterdir())


def test_any_client_reaches_its_socket_and_its_port(path):
    with russet.Store(path) as store:
        russet.Redis(store=store).set("k", 1)
        assert stat.S_IMODE(Path(store.socket_path).stat().st_mode) == 0o600
        url = store.serve(port=0)
        assert url.startswith("redis://127.0.0.1:")
        assert outsider(url).get("k") == outsider(store.url).get("k") == b"1"
    with pytest.raises(redis.ConnectionError):
        outsider(url).ping()


@pytest.mark.parametrize("name", ["data", "with space?and#marks", "long" * 40])
def test_a_directory_has_the_same_url_at_every_start(tmp_path, name):
    urls = set()
    for expected in (1, 2):
        with russet.Store(tmp_path / name) as store:
            urls.add(store.url)
            assert outsider(store.url).incr("n") == expected
    assert len(urls) == 1


def test_offline_refuses_every_client_and_keeps_the_data(path):
    with russet.Store(path) as store:
        clients = [russet.Redis(store=store), outsider(store.url), outsider(store.serve())]
        assert [client.incr("n") for client in clients] == [1, 2, 3]
        with store.offline():
            for client in (*clients, russet.Redis(store=store)):
                with pytest.raises(redis.ConnectionError):
                    client.incr("n")
        assert [client.incr("n") for client in clients] == [4, 5, 6]


def test_the_clients_of_a_closed_store_are_refused(path):
    with russet.Store(path) as store:
        client = russet.Redis(store=store)
        client.set("k", 1)
    store.close()
    with pytest.raises(redis.ConnectionError, match="closed"):
        client.get("k")


def test_shutdown_closes_it(path):
    with russet.Store(path) as store:
        client = russet.Redis(store=store)
        client.shutdown()
        with pytest.raises(redis.ConnectionError):
            eventually(lambda: not client.ping())


@pytest.mark.parametrize("ending", ["close", "collect"])
def test_it_leaves_no_thread_or_descriptor(path, ending):
    def use():
        store = russet.Store(path)
        russet.Redis(store=store).eval("return redis.call('set', 'k', 1)", 0)
        russet.Redis(store=store).flushall(asynchronous=True)
        if ending == "close":
            with outsider(store.serve()) as client:
                client.ping()
            store.close()
        return store if ending == "close" else None

    def held():
        gc.collect()
        return set(threading.enumerate()), psutil.Process().num_fds()

    use()  # libuv keeps two descriptors a process for ever.
    threads, descriptors = held()
    _kept = use()
    eventually(lambda: (now := held())[0] <= threads and now[1] <= descriptors)


def test_keys_expire_unread_by_the_given_clock(clock):
    client = russet.Redis(clock=clock)
    client.set("k", 1, ex=60)
    assert (client.ttl("k"), client.time()[0]) == (60, clock.seconds)
    clock.advance(61)
    eventually(lambda: client.info()["expired_keys"] == 1)


@pytest.mark.parametrize("is_served", [False, True])
def test_freezegun_moves_expiry(is_served):
    store = russet.Store()
    client = outsider(store.url) if is_served else russet.Redis(store=store)
    with freezegun.freeze_time("2001-02-03") as frozen:
        client.set("k", 1, ex=60)
        assert client.blpop("q", 0.3) is None  # Background work runs meanwhile.
        assert (client.pttl("k"), client.expiretime("k")) == (60_000, 981_158_460)
        frozen.tick(timedelta(seconds=61))
        assert client.get("k") is None


def test_time_machine_moves_expiry():
    client = russet.Redis()
    with time_machine.travel(1_000_000_000, tick=False) as traveller:
        client.set("k", 1, ex=60)
        assert client.blpop("q", 0.3) is None
        assert client.pttl("k") == 60_000
        traveller.shift(61)
        assert client.get("k") is None


def test_a_store_whose_url_is_out_lives_until_it_is_closed(path):
    store = russet.Store(path)
    url, store = store.url, weakref.ref(store)
    gc.collect()
    with outsider(url) as client:
        assert client.ping()
    store().close()
    gc.collect()
    assert store() is None


def test_a_port_in_use_is_an_os_error(russet_url):
    with russet.Store() as other, pytest.raises(OSError, match="already in use"):
        other.serve(int(russet_url.rpartition(":")[2]))
