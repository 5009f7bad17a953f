"""A real Redis listens at the address that each client is given, and must see nothing."""

import asyncio
import gc
import importlib
import importlib.util
import inspect
import os
import socket
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import redis
import redis.asyncio

import russet
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("only_numeric_loopback")

LIBRARIES = ["redis", *(["valkey"] if importlib.util.find_spec("valkey") else [])]


@pytest.fixture(params=LIBRARIES)
def library(request):
    importlib.import_module(f"{request.param}.asyncio")
    return importlib.import_module(request.param)


@pytest.fixture(params=["sync", "asyncio"])
def module(request, library):
    return library if request.param == "sync" else library.asyncio


@pytest.fixture
def done():
    """Gives the result of a sync or an asyncio call."""
    with asyncio.Runner() as runner:

        async def awaited(call):
            return await call

        yield lambda call: runner.run(awaited(call)) if inspect.isawaitable(call) else call


@pytest.fixture
def at(shared_redis, reference):
    reference("SET", "whose", "server")
    yield {"host": "127.0.0.1", "port": shared_redis.port}
    assert reference("KEYS", "*") == [b"whose"]


def url(at, scheme="redis", rest=""):
    return f"{scheme}://user:secret@{at['host']}:{at['port']}{rest}"


@pytest.mark.parametrize(
    "build",
    [
        lambda m, at: m.Redis(**at, password="secret"),
        lambda m, at: m.Redis(**at, username="shop", password="secret", protocol=3),
        lambda m, at: m.Redis(**at, ssl=True, ssl_ca_certs="missing.pem"),
        lambda m, at: m.Redis(**at, single_connection_client=True),
        lambda m, at: m.Redis(unix_socket_path="missing.sock"),
        lambda m, at: m.from_url(url(at, "rediss")),
        lambda m, at: m.Redis(connection_pool=m.BlockingConnectionPool(**at)),
        lambda m, at: m.Sentinel([tuple(at.values())]).master_for("shop", password="secret"),
        lambda m, at: m.Sentinel([tuple(at.values())]).slave_for("shop"),
    ],
)
def test_every_kind_of_client_reaches_the_store(module, at, done, build):
    with russet.patch() as store:
        assert done(build(module, at).incr("n")) == 1
        assert russet.Redis(store=store).get("n") == b"1"


def test_a_bare_connection_reaches_the_store(module, at, done):
    with russet.patch():
        connection = module.Connection(**at)
        done(connection.send_command("GET", "whose"))
        assert done(connection.read_response()) is None


def test_a_client_keeps_its_settings(module, at, done):
    with russet.patch() as store:
        client = module.from_url(url(at, rest="/3"), decode_responses=True)
        done(client.set("k", "v"))
        assert done(client.get("k")) == "v"
        assert russet.Redis(store=store, db=3).exists("k")
        settings = client.connection_pool.connection_kwargs
        assert (settings["host"], settings["password"]) == ("127.0.0.1", "secret")


def test_a_subclass_that_opens_its_own_socket_is_redirected(library, at, done):
    class Own(library.Connection):
        def _connect(self):
            return socket.create_connection((self.host, self.port))

    class AsyncOwn(library.asyncio.Connection):
        async def _connect(self):
            self._reader, self._writer = await asyncio.open_connection(self.host, self.port)

    with russet.patch():
        for count, (module, kind) in enumerate([(library, Own), (library.asyncio, AsyncOwn)], 1):
            pool = module.ConnectionPool(connection_class=kind, **at)
            assert done(module.Redis(connection_pool=pool).incr("n")) == count


def test_a_subclass_that_builds_on_the_librarys_socket_runs(library, at):
    opened = []

    class Tuned(library.Connection):
        def _connect(self):
            opened.append(super()._connect())
            opened[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return opened[-1]

    with russet.patch():
        pool = library.ConnectionPool(connection_class=Tuned, **at)
        assert library.Redis(connection_pool=pool).incr("n") == len(opened) == 1


def test_a_tests_own_mock_of_the_transport_counts(at, monkeypatch):
    def refuse(connection):
        raise OSError("mocked")

    with russet.patch(), monkeypatch.context() as mocks:
        mocks.setattr(redis.Connection, "_connect", refuse)
        with pytest.raises(redis.ConnectionError, match="mocked"):
            redis.Connection(**at).connect()


@pytest.mark.parametrize("is_single", [False, True])
def test_an_open_client_follows_each_patch_and_returns(module, at, done, is_single):
    client = module.Redis(**at, single_connection_client=is_single)
    assert done(client.get("whose")) == b"server"
    with russet.patch():
        assert done(client.set("whose", "outer", get=True)) is None
        with russet.patch():
            assert done(client.set("whose", "inner", get=True)) is None
        assert done(client.get("whose")) == b"outer"
    assert done(client.get("whose")) == b"server"
    done(client.connection_pool.disconnect())


def test_an_open_subscriber_moves_to_the_store(module, at, done):
    subscriber = module.Redis(**at).pubsub()
    done(subscriber.subscribe("news"))
    assert done(subscriber.get_message(timeout=30))["type"] == "subscribe"
    with russet.patch() as store:
        assert done(subscriber.get_message(timeout=30))["type"] == "subscribe"
        assert russet.Redis(store=store).publish("news", "x") == 1


def test_a_message_is_there_as_soon_as_it_is_published(module, at, done):
    with russet.patch() as store:
        subscriber, publisher = module.Redis(**at).pubsub(), russet.Redis(store=store)
        for channel in map(str, range(30)):
            done(subscriber.subscribe(channel))
            assert publisher.publish(channel, "x") == 1
            kinds = [done(subscriber.get_message())["type"] for _ in range(2)]
            assert kinds == ["subscribe", "message"]


def test_a_call_that_outlasts_its_patch_is_not_sent_to_the_server(at):
    retry = redis.retry.Retry(redis.backoff.NoBackoff(), 3)
    client = redis.Redis(**at, retry=retry, retry_on_error=[redis.ConnectionError])
    with ThreadPoolExecutor(1) as threads:
        with russet.patch():
            waiting = threads.submit(client.blpop, "whose", 60)
            eventually(lambda: client.info()["blocked_clients"])
        with pytest.raises(redis.ConnectionError):  # The server would say WRONGTYPE.
            waiting.result()


def test_patches_may_end_in_any_order(at):
    first, second, client = russet.patch(), russet.patch(), redis.Redis(**at)
    first.start(), second.start()
    client.set("whose", "second")
    first.stop()
    assert client.get("whose") == b"second"
    second.stop()
    assert client.get("whose") == b"server"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_shares_the_store(at):
    with russet.patch():
        client, async_client = redis.Redis(**at), redis.asyncio.Redis(**at)
        client.incr("n"), asyncio.run(async_client.incr("n"))
        if (child := os.fork()) == 0:
            try:
                client.incr("n"), asyncio.run(async_client.incr("n"))
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert (client.incr("n"), asyncio.run(async_client.incr("n"))) == (5, 6)


def test_an_asyncio_client_serves_many_loops_and_needs_no_closing(library, at):
    gc.collect()
    with russet.patch(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        client, large = library.asyncio.Redis(**at), os.urandom(300_000)
        asyncio.run(client.set("k", large))
        assert asyncio.run(client.get("k")) == large
        del client
        gc.collect()
    assert not caught


def test_an_asyncio_call_waits_for_another_task(library, at):
    async def main(client):
        waiting = asyncio.create_task(client.blpop("q", 60))
        for _ in range(1000):
            if (await client.info())["blocked_clients"]:
                await client.rpush("q", "job")
                return await waiting
        return None

    with russet.patch():
        assert asyncio.run(main(library.asyncio.Redis(**at))) == (b"q", b"job")


def test_a_cluster_client_is_refused(library, module, at, done):
    kind = getattr(module, f"{library.__name__.title()}Cluster")
    with russet.patch(), pytest.raises(Exception, match="a store is not a cluster"):
        done(kind(**at).incr("n"))


def test_a_stores_own_addresses_still_reach_it(module, done, russet_store, russet_url):
    with russet.patch() as store:
        for count, own in enumerate([russet_store.url, russet_url], 1):
            client = module.from_url(own)
            assert done(client.incr("n")) == count
            done(client.connection_pool.disconnect())
        assert russet.Redis(store=russet_store).get("n") == b"2"
        assert russet.Redis(store=store).dbsize() == russet.Redis().dbsize() == 0


def test_a_directorys_url_reaches_it_while_any_store_has_it_open(tmp_path):
    with russet.Store(tmp_path) as first, russet.patch():
        own = first.url
        with russet.Store(tmp_path) as second:
            assert second.url == own
        redis.from_url(own).set("k", 1)
        assert russet.Redis(store=first).get("k") == b"1"


def test_valkeys_client_side_cache_follows_writes(at):
    valkey = pytest.importorskip("valkey")
    with russet.patch() as store:
        cached = valkey.Valkey(**at, protocol=3, cache_enabled=True)
        for value in (b"%d" % number for number in range(30)):
            russet.Redis(store=store).set("whose", value)
            assert cached.get("whose") == cached.get("whose") == value


def test_credentials_count_once_the_store_knows_them(module, library, at, done):
    with russet.patch() as store:
        russet.Redis(store=store).execute_command("ACL SETUSER shop on >pw +@all")
        assert done(module.Redis(**at, username="shop", password="pw").acl_whoami()) == "shop"
    with russet.Store(requirepass="pw") as store, russet.patch(store):
        assert done(module.Redis(**at, password="pw").ping())
        with pytest.raises(library.AuthenticationError):
            done(module.from_url(url(at)).ping())


def test_an_outage_is_not_retried(module, library, at, done):
    backoff = mock.Mock(**{"compute.side_effect": AssertionError("it would sleep")})
    backoff.__deepcopy__ = lambda memo: backoff
    retry = module.retry.Retry(backoff, 5)
    with russet.patch() as store:
        for is_single in (False, True):
            options = {"retry_on_error": [library.ConnectionError], "retry": retry}
            client = module.Redis(**at, **options, single_connection_client=is_single)
            done(client.set("k", 1))
            with store.offline():
                for call in (client.ping, client.pipeline().ping().execute):
                    with pytest.raises(library.ConnectionError, match="offline"):
                        done(call())
            assert done(client.get("k")) == b"1"


def test_a_client_side_cache_follows_writes_and_patches(at):
    cache = pytest.importorskip("redis.cache", reason="redis-py 5.0 has no client-side cache")
    cached = redis.Redis(**at, protocol=3, cache_config=cache.CacheConfig())
    assert cached.get("whose") == b"server"
    with russet.patch() as store:
        writer = russet.Redis(store=store)
        for value in (b"%d" % number for number in range(30)):
            writer.set("whose", value)
            assert cached.get("whose") == cached.get("whose") == value
    assert cached.get("whose") == b"server"
