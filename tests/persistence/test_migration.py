import socket

import pytest

from tests.persistence.contents import contents, fill
from tests.support.effects import Effects
from tests.support.wire import OK, info_fields


@pytest.fixture
def clock():
    """The target goes by the real one."""


@pytest.fixture
def migrate(client, shared_redis, reference):
    def run(key, *options, db=0):
        return client("MIGRATE", "127.0.0.1", shared_redis.port, key, db, 30_000, *options)

    return run


def test_keys_of_every_type_move_to_redis(client, migrate, reference):
    fill(client)
    client("PERSIST", "expiring")
    written = contents(client)["databases"]["0"]
    assert migrate("", "KEYS", "missing", *client("KEYS", "*")) == OK
    assert (client("DBSIZE"), contents(reference)["databases"]["0"]) == (0, written)


def test_a_copy_keeps_its_deadline_and_the_link_is_kept(client, migrate, reference):
    client("SET", "a", 1, "EX", 9000)
    assert (migrate("a", "COPY", db=2), migrate("b")) == (OK, "NOKEY")
    assert 8000 < reference.pipeline([["SELECT", 2], ["TTL", "a"]])[1] <= 9000
    assert (client("GET", "a"), info_fields(client)["migrate_cached_sockets"]) == (b"1", "1")


def test_only_what_the_target_took_is_removed(engine, client, migrate, reference):
    client("MSET", "a", 1, "b", 1)
    reference("SET", "a", "theirs")
    effects = Effects(engine)
    assert "DB index is out of range" in migrate("b", db=99).text
    assert "BUSYKEY" in migrate("", "KEYS", "a", "b").text
    assert (client("KEYS", "*"), effects.take()) == ([b"a"], ["DEL b"])
    assert (migrate("a", "REPLACE"), reference("GET", "a")) == (OK, b"1")


def test_a_link_that_the_target_has_closed_is_opened_again(client, start_server):
    target = start_server("redis", requirepass="secret")
    request = ["MIGRATE", "127.0.0.1", target.port, "a", 0, 30_000, "COPY", "REPLACE"]
    client("SET", "a", 1)
    assert "NOAUTH" in client(*request).text
    assert client(*request, "AUTH", "secret") == OK
    target.kill()
    target.start()
    assert client(*request, "AUTH2", "default", "secret") == OK


def test_a_silent_or_absent_target_leaves_the_key(client):
    client("SET", "a", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        for target in (silent, absent):
            assert client("MIGRATE", *target.getsockname(), "a", 0, 50).text.startswith("IOERR")
    assert client("GET", "a") == b"1"
