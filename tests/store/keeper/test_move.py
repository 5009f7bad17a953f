"""The data moves from this process to a keeper, and no client notices."""

import asyncio
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

import russet
from tests.support.keepers import kill, serving_keeper
from tests.support.waiting import eventually

NO_RETRY = redis.retry.Retry(redis.backoff.NoBackoff(), 0)


@pytest.fixture
def store(data):
    with russet.Store(data) as store:
        yield store


@pytest.fixture
def admin(store):
    return russet.Redis(store=store)


@pytest.fixture
def each_kind(store):
    """Makes a client in this process, one on the socket and one on a port."""

    def connect(**options):
        options["retry"] = NO_RETRY
        remote = (redis.Redis.from_url(url, **options) for url in (store.url, store.serve()))
        return [russet.Redis(store=store, **options), *remote]

    return connect


def connection_of(client):
    return client.connection_pool.get_connection()


def test_a_connection_keeps_all_that_it_has_set_up(admin, each_kind, move):
    admin.execute_command("ACL SETUSER reader on >secret ~public:* +@all")
    clients = each_kind(username="reader", password="secret", protocol=3, client_name="mine")
    for client in clients:
        client.select(5), client.client_no_touch("on")
    fields = ("id", "addr", "name", "db", "user", "resp", "lib-name", "flags")
    before = [[client.client_info()[name] for name in fields] for client in clients]
    run_id = admin.info()["run_id"]
    keeper = move(admin)
    assert [[client.client_info()[name] for name in fields] for client in clients] == before
    assert admin.info()["run_id"] == run_id
    kill(keeper)
    assert clients[0].acl_whoami() in ("reader", b"reader")
    assert clients[0].client_info()["db"] == 5
    with pytest.raises(redis.exceptions.NoPermissionError):
        clients[0].get("private")


def test_a_client_that_has_not_signed_in_still_has_to(data, move):
    with (
        russet.Store(data, requirepass="secret") as store,
        socket.socket(socket.AF_UNIX) as stranger,
    ):
        stranger.connect(store.socket_path)
        move(russet.Redis(store=store, password="secret"))
        stranger.sendall(b"GET k\r\n")
        assert stranger.recv(99).startswith(b"-NOAUTH")


def test_blocked_clients_keep_their_order_and_their_time_outs(admin, each_kind, move):
    connections = [connection_of(client) for client in each_kind()][::-1]
    for count, connection in enumerate(connections, 1):
        connection.send_packed_command(connection.pack_commands([("BLPOP", "q", 0), ("PING",)]))
        eventually(lambda count=count: admin.info()["blocked_clients"] == count)
    reader, timed = connection_of(admin), connection_of(admin)
    reader.send_command("XREAD", "BLOCK", 0, "STREAMS", "s", "$")
    timed.send_command("BLPOP", "nothing", 3)
    move(admin)
    admin.rpush("q", "a", "b", "c"), admin.xadd("s", {"f": 1}, id="1-1")
    assert [each.read_response()[1] for each in connections] == [b"a", b"b", b"c"]
    assert [each.read_response() for each in connections] == [b"PONG"] * 3
    assert b"1-1" in repr(reader.read_response()).encode()
    assert timed.read_response() is None


def test_transactions_and_watches_go_on(admin, each_kind, move):
    def begin(*requests):
        connections = [connection_of(client) for client in each_kind()]
        for connection in connections:
            for request in requests:
                connection.send_command(*request.split())
        return connections

    def finish(connection, earlier):
        connection.send_command("EXEC")
        for _ in range(earlier):
            try:
                connection.read_response()
            except redis.ResponseError:
                assert earlier == 4
        return connection.read_response()

    intact = begin("WATCH a", "MULTI", "INCR n")
    spoilt, later = begin("WATCH b", "MULTI", "INCR n"), begin("WATCH c", "MULTI", "INCR n")
    doomed = begin("PING", "MULTI", "INCR n", "NOSUCH")
    eventually(lambda: sum(int(each["multi"]) > 0 for each in admin.client_list()) == 12)
    admin.set("b", 1)
    move(admin)
    admin.set("c", 1)
    assert [finish(connection, 3) for connection in intact] == [[1], [2], [3]]
    assert [finish(connection, 3) for connection in spoilt + later] == [None] * 6
    for connection in doomed:
        with pytest.raises(redis.exceptions.ExecAbortError):
            finish(connection, 4)


@pytest.mark.parametrize("settings", [{}, {"appendonly": False}, {"appendfsync": "always"}])
def test_no_write_or_message_is_lost_or_repeated(data, move, settings):
    with russet.Store(data, **settings) as store, ThreadPoolExecutor(4) as threads:
        clients = [russet.Redis(store=store), redis.Redis.from_url(store.url, retry=NO_RETRY)]
        listeners, is_done = [client.pubsub() for client in clients], threading.Event()
        for listener in listeners:
            listener.subscribe("news")
            assert listener.get_message(timeout=30)

        def write(client, name):
            count = 0
            while not is_done.wait(0.0005):
                count += 1
                assert client.incr(name) == count
                assert client.pipeline().get(name).publish("news", name).execute()[1] == 2
            return count

        writers = [threads.submit(write, client, f"n{n}") for n, client in enumerate(clients * 2)]
        try:
            move(clients[0])
            eventually(lambda: clients[0].info("stats")["total_commands_processed"] > 500)
        finally:
            is_done.set()
        total = sum(writer.result() for writer in writers)
        for listener in listeners:
            assert all(listener.get_message(timeout=30) for _ in range(total))
            assert not listener.get_message()


def test_unread_replies_and_half_a_request_go_with_it(admin, each_kind, move):
    admin.set("long", long := os.urandom(3_000_000))
    connections = [connection_of(client) for client in each_kind()]
    for connection in connections:
        connection.send_command("GET", "long")
    for connection in connections[1:]:
        connection._sock.sendall(b"*2\r\n$4\r\nEC")
    move(admin)
    assert [connection.read_response() for connection in connections] == [long] * 3
    for connection in connections[1:]:
        connection._sock.sendall(b"HO\r\n$2\r\nhi\r\n")
        assert connection.read_response() == b"hi"


def test_a_tracking_client_is_told_to_forget_and_goes_on_tracking(store, admin, move):
    cached = redis.Redis.from_url(store.url, protocol=3, cache_config=redis.cache.CacheConfig())
    admin.set("k", 1)
    assert cached.get("k") == b"1"
    move(admin)
    for value in (b"2", b"3"):
        admin.set("k", value)
        eventually(lambda value=value: cached.get("k") == value)


def test_scripts_functions_settings_and_every_database_go_with_it(admin, move):
    sha = admin.script_load("return 1")
    admin.function_load("#!lua name=l\nredis.register_function('f', function() return 2 end)")
    admin.config_set("maxmemory-policy", "allkeys-lru")
    admin.set("k", "v", ex=1000), admin.move("k", 9)
    move(admin)
    assert (admin.evalsha(sha, 0), admin.fcall("f", 0)) == (1, 2)
    assert admin.config_get("maxmemory-policy") == {"maxmemory-policy": "allkeys-lru"}
    assert 0 < russet.Redis(store=admin.store, db=9).ttl("k") <= 1000


def test_an_asyncio_client_goes_on(store, admin, move):
    async def main():
        client = russet.asyncio.Redis(store=store)
        popped = asyncio.create_task(client.blpop("q"))
        moved, count = asyncio.create_task(asyncio.to_thread(move, admin)), 0
        while not moved.done():
            count += 1
            assert await client.incr("n") == count
        await client.rpush("q", "job")
        assert await popped == (b"q", b"job")

    asyncio.run(main())


def test_it_succeeds_between_rewrites(data, admin, start_owner):
    start_owner(data)
    for count in range(1, 30):
        assert admin.incr("n") == count
        admin.bgrewriteaof()
        eventually(lambda: not admin.info()["aof_rewrite_in_progress"])
        admin.blpop("nothing", 0.03)
    kill(serving_keeper(data, admin))
    assert admin.incr("n") == 30


def test_a_store_that_follows_a_master_goes_on_following(data, move):
    with russet.Store() as master:
        port = master.serve().rpartition(":")[2]
        with russet.Redis(data, replicaof=f"127.0.0.1 {port}") as replica:
            replica.store.wait_for_sync(60)
            move(replica)
            (writer := russet.Redis(store=master)).set("k", "v")
            replica.store.wait_for_sync(60)
            assert replica.get("k") == b"v"
            assert writer.info()["sync_full"] == 1


def test_scans_that_span_it_miss_nothing(admin, move):
    names = [b"%d" % (n * 7919 % 3001) for n in range(3001)]
    admin.mset(dict.fromkeys(names, 1)), admin.hset("h", mapping=dict.fromkeys(names, 1))
    admin.sadd("s", *names), admin.zadd("z", {name: int(name) for name in names})
    admin.bgrewriteaof()
    scans = [
        admin.scan_iter("[0-9]*"),
        (field for field, _ in admin.hscan_iter("h")),
        admin.sscan_iter("s"),
        (member for member, _ in admin.zscan_iter("z")),
    ]
    seen = [{next(scan) for _ in range(1000)} for scan in scans]
    keeper = move(admin)
    seen = [
        found | {next(scan) for _ in range(1000)} for found, scan in zip(seen, scans, strict=True)
    ]
    kill(keeper)
    assert [found | set(scan) for found, scan in zip(seen, scans, strict=True)] == [set(names)] * 4
    assert admin.scan(0, count=1)[0] < 2**53


@pytest.mark.parametrize("appendonly", [True, False])
def test_keys_that_expire_during_a_move_are_all_announced(data, move, appendonly):
    with russet.Store(data, appendonly=appendonly, notify_keyspace_events="Ex") as store:
        admin = russet.Redis(store=store)
        with redis.Redis.from_url(store.url, retry=NO_RETRY).pubsub() as listener:
            listener.subscribe("__keyevent@0__:expired")
            assert listener.get_message(timeout=30)
            run_id, keys = admin.info()["run_id"], {b"%d" % number for number in range(3000)}
            for key in keys:
                admin.set(key, "v", px=200 + int(key))
            move(admin)
            assert admin.info()["run_id"] == run_id
            assert {listener.get_message(timeout=30)["data"] for _ in keys} == keys


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_writes_that_a_script_keeps_from_the_log_move_too(data, move, appendonly):
    source = """
        for _, target in ipairs{'NONE', 'REPLICA', 'AOF'} do
            redis.set_repl(redis['REPL_' .. target]) redis.call('incr', target)
        end"""
    with russet.Store(data, appendonly=appendonly) as store, ThreadPoolExecutor(1) as pool:
        client, has_moved = russet.Redis(store=store), threading.Event()
        client.eval(source, 0)

        def keep_writing():
            count = 1
            while count < 100_000 and not has_moved.wait(0.001):
                client.eval(source, 0)
                count += 1
            return count

        writing = pool.submit(keep_writing)
        try:
            keeper = move(client)
        finally:
            has_moved.set()
        count = b"%d" % writing.result()
        assert client.mget("NONE", "REPLICA", "AOF") == [count] * 3
        if appendonly == "yes":
            kill(keeper)
            assert client.mget("NONE", "REPLICA", "AOF") == [None, None, count]


def test_a_client_that_has_asked_for_the_debugger_is_closed(store, admin, move):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(store.socket_path)
        client.sendall(b"SCRIPT DEBUG YES\r\n")
        assert client.recv(99) == b"+OK\r\n"
        move(admin)
        assert client.recv(99) == b""


def test_a_full_store_keeps_its_subscribers_through_a_move_and_a_kill(admin, each_kind, move):
    subscribers = [client.pubsub(ignore_subscribe_messages=True) for client in each_kind()]
    for subscriber in subscribers:
        subscriber.subscribe("news"), subscriber.psubscribe("other*")
    eventually(lambda: admin.publish("others", "") == 3)
    admin.config_set("maxmemory", 1)
    keeper = move(admin)
    assert (admin.publish("news", "moved"), admin.publish("others", "")) == (3, 3)
    kill(keeper)
    eventually(lambda: admin.publish("news", "killed") == admin.publish("others", "") == 1)
    with pytest.raises(redis.exceptions.OutOfMemoryError):
        admin.execute_command("SUBSCRIBE", "new")
