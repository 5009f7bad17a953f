"""Whatever hooks into redis-py sees every command, whenever it was installed."""

import asyncio
from unittest import mock

import pytest
import redis
import redis.asyncio

import russet
import russet.asyncio

NAMES = ["SET", "GET", "HSET", "ZADD", "LPUSH", "INCRBY"]


@pytest.fixture(params=["owner", "guest"])
def store(request, tmp_path, start_owner):
    if request.param == "guest":
        start_owner(tmp_path, keeper=False)
    with russet.Store(tmp_path) as store:
        yield store


def use(r):
    calls = r.set("k", 1), r.get("k"), r.hset("h", "f", 1), r.zadd("z", {"m": 1}), r.lpush("l", 1)
    return [*calls, r.incr("k")]


def spy(target, method):
    return mock.patch.object(target, method, autospec=True, side_effect=getattr(target, method))


def names_seen_by(hook):
    return [next(word for word in call.args if isinstance(word, str)) for call in hook.mock_calls]


def takes_a_connection(client):
    client.get("k")
    with spy(client.connection_pool, "get_connection") as get_connection:
        client.get("k"), client.incr("k"), client.pipeline().get("k").execute()
    return get_connection.called


@pytest.mark.parametrize("method", ["execute_command", "parse_response"])
@pytest.mark.parametrize("place", ["redis-py's class", "our class", "a subclass", "the instance"])
def test_a_wrapper_sees_every_command_for_as_long_as_it_is_there(store, method, place):
    client = type("Subclass", (russet.Redis,), {})(store=store)
    assert not takes_a_connection(client)
    targets = redis.Redis, russet.Redis, type(client), client
    target = targets[["redis-py's class", "our class", "a subclass", "the instance"].index(place)]
    with spy(target, method) as hook:
        assert use(client) == [True, b"1", 1, 1, 1, 2]
    assert names_seen_by(hook) == NAMES
    assert not takes_a_connection(client)


@pytest.mark.parametrize("comes_first", [True, False])
def test_a_mixin_applies_on_either_side(store, comes_first):
    class Prefixed(redis.Redis):
        def execute_command(self, name, key, *words, **options):
            return super().execute_command(name, f"tenant:{key}", *words, **options)

    bases = (Prefixed, russet.Redis) if comes_first else (russet.Redis, Prefixed)
    use(type("Client", bases, {})(store=store))
    keys = russet.Redis(store=store).keys()
    assert sorted(keys) == [b"tenant:h", b"tenant:k", b"tenant:l", b"tenant:z"]


def test_a_mock_of_one_of_redis_py_s_commands_applies(store):
    client = russet.Redis(store=store)
    client.get("k")
    with mock.patch.object(redis.Redis, "get", return_value="mocked"):
        assert client.get("k") == "mocked"


@pytest.mark.parametrize(
    "method", ["execute_command", "pipeline_execute_command", "parse_response"]
)
@pytest.mark.parametrize("is_on_instance", [True, False])
def test_a_pipeline_s_hooks_see_its_commands(store, method, is_on_instance):
    client = russet.Redis(store=store)
    assert not takes_a_connection(client)
    pipeline = client.pipeline(transaction=False)
    with spy(pipeline if is_on_instance else redis.client.Pipeline, method) as hook:
        use(pipeline)[0].execute()
    assert names_seen_by(hook) == NAMES


@pytest.mark.parametrize("method", ["execute_command", "parse_response"])
@pytest.mark.parametrize("is_on_instance", [True, False])
def test_an_asyncio_client_s_hooks_see_every_command(store, method, is_on_instance):
    async def main():
        client = russet.asyncio.Redis(store=store)
        await client.ping()
        with spy(client if is_on_instance else redis.asyncio.Redis, method) as hook:
            assert [await call for call in use(client)] == [True, b"1", 1, 1, 1, 2]
        return names_seen_by(hook)

    assert asyncio.run(main()) == NAMES


def test_each_class_is_judged_once():
    judged = []

    class Counted(russet.Redis):
        @classmethod
        def _allowed_fast_paths(cls):
            judged.append(cls)
            return super()._allowed_fast_paths()

    with russet.Store() as store:
        clients = [type("Client", (Counted,), {})(store=store) for _ in range(40)]
        for client in clients * 2:
            client.get("k")
        judged.clear()
        for client in clients * 3:
            client.get("k")
    assert not judged
