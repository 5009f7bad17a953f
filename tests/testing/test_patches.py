import asyncio
import contextlib
import subprocess
import sys
import unittest

import fakeredis
import pytest
import redis

import russet

pytestmark = pytest.mark.usefixtures("only_numeric_loopback")


def visit(host="cache.invalid", **options):
    return redis.Redis(host, **options).incr("visits")


def test_addresses_share_the_store_unless_told_otherwise(russet_store, russet_redis):
    with russet.patch(addresses={"redis://Queue.invalid/4": russet_store}):
        assert [visit("a.invalid"), visit("b.invalid"), visit("queue.invalid")] == [1, 2, 1]
    assert russet_redis.get("visits") == b"1"


def test_each_address_can_have_its_own_data():
    with russet.patch(per_address=True) as store:
        assert [visit(), visit(port=7000), visit("b.invalid"), visit()] == [1, 1, 1, 2]
        assert [visit("localhost"), russet.Redis(store=store).incr("visits")] == [1, 2]


def test_nothing_listens_at_the_address_of_a_closed_store():
    with russet.Store() as closed:
        pass
    with russet.patch(addresses={"down.invalid": closed}):
        with pytest.raises(redis.ConnectionError, match="closed"):
            visit("down.invalid")
        assert visit() == 1


def test_it_closes_only_a_store_that_it_made(russet_store):
    with russet.patch() as made, russet.patch(russet_store) as given:
        visit()
    assert russet.Redis(store=given).get("visits") == b"1"
    with pytest.raises(redis.ConnectionError, match="closed"):
        russet.Redis(store=made).ping()


def test_mistakes_are_explained():
    with pytest.raises(TypeError, match=r"write @russet\.patch\(\)"):
        russet.patch(visit)
    with pytest.raises(ValueError, match="host:port"):
        russet.patch(addresses={"cache:port": russet.Store()})
    with pytest.raises(TypeError, match="below other decorators"):
        russet.patch()(pytest.fixture(visit))


def test_fakeredis_is_left_alone(russet_patch, russet_redis):
    assert fakeredis.FakeRedis().incr("n") == 1
    assert russet_redis.dbsize() == 0


def test_a_decorated_function_gets_an_empty_store_for_each_call():
    @russet.patch()
    def plain():
        return visit(), visit()

    @russet.patch()
    async def awaiting():
        await asyncio.sleep(0)
        return visit(), visit()

    @russet.patch()
    def generating():
        yield visit()
        yield visit()

    @contextlib.asynccontextmanager
    @russet.patch()
    async def preparing():
        with contextlib.suppress(KeyError):
            yield visit()

    async def prepared():
        async with preparing() as first:
            found = first, visit()
            raise KeyError
        return found

    for _ in range(2):
        assert plain() == asyncio.run(awaiting()) == tuple(generating()) == (1, 2)
        assert asyncio.run(prepared()) == (1, 2)


@pytest.mark.parametrize("base", [unittest.TestCase, unittest.IsolatedAsyncioTestCase])
def test_each_unittest_starts_from_its_classs_set_up(base):
    seen = []

    @russet.patch()
    class Parent(base):
        def setUp(self):
            visit()
            self.addCleanup(lambda: seen.append(visit()))

        def test_one(self):
            visit()

    class Child(Parent):
        @classmethod
        def setUpClass(cls):
            visit()
            super().setUpClass()

        @classmethod
        def tearDownClass(cls):
            seen.append(visit())

        def test_two(self):
            visit()

    load, result = unittest.defaultTestLoader.loadTestsFromTestCase, unittest.TestResult()
    unittest.TestSuite([load(Parent), load(Child)]).run(result)
    Parent("test_one").run(result)
    assert (result.errors, seen) == ([], [3, 4, 4, 5, 3])


@russet.patch()
class TestADecoratedClass:
    @classmethod
    def setup_class(cls):
        visit()

    @pytest.fixture
    def visited(self):
        visit()

    @pytest.mark.parametrize("turn", range(2))
    def test_it_shares_a_store_with_its_set_up(self, visited, russet_redis, turn):
        assert (visit(), russet_redis.get("visits")) == (3, b"3")


@russet.patch()
class TestADecoratedTestCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        visit()

    def test_it_starts_from_the_set_up(self):
        assert visit() == 2

    test_it_does_so_again = test_it_starts_from_the_set_up


IMPORTED_LATER = """
import sys, russet

with russet.patch():
    assert "valkey" not in sys.modules
    import asyncio, valkey.asyncio

    url = f"valkey://127.0.0.1:{sys.argv[1]}"
    assert valkey.from_url(url).incr("n") == 1
    assert asyncio.run(valkey.asyncio.from_url(url).incr("n")) == 2
"""
DJANGO = """
import sys, django, russet
from django.conf import settings

backend = "django.core.cache.backends.redis.RedisCache"
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    CACHES={"default": {"BACKEND": backend, "LOCATION": f"redis://127.0.0.1:{sys.argv[1]}"}},
)
django.setup()
from django.core.cache import cache
from django.test import TestCase
from django.test.runner import DiscoverRunner

@russet.patch()
class Visits(TestCase):
    @classmethod
    def setUpTestData(cls):
        cache.set("visits", 10)

    def test_one(self):
        self.assertEqual(cache.incr("visits"), 11)

    test_two = test_one

class Runner(DiscoverRunner):
    def suite_result(self, suite, result):
        return result.testsRun != 2 or not result.wasSuccessful()

sys.exit(Runner().run_tests(["__main__"]))
"""
CELERY = """
import sys, celery, russet
from celery.contrib.testing.worker import start_worker

url = f"redis://:secret@127.0.0.1:{sys.argv[1]}/0"
app = celery.Celery(broker=url, backend=url)
app.conf.broker_transport_options = {"polling_interval": 0.1}

@app.task
def add(a, b):
    return a + b

with russet.patch(), start_worker(app, perform_ping_check=False):
    assert add.delay(2, 3).get(timeout=60) == 5
"""


@pytest.mark.parametrize(
    "program", [IMPORTED_LATER, DJANGO, CELERY], ids=["later", "django", "celery"]
)
def test_a_program_runs_under_it(program, shared_redis, reference, tmp_path):
    command = [sys.executable, "-c", program, str(shared_redis.port)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert reference("DBSIZE") == 0


def test_mixins_on_either_side_of_a_decorated_class_are_patched():
    seen = []

    class Seeding:
        @classmethod
        def setUpClass(cls):
            visit()
            super().setUpClass()

    class SeedingCase(Seeding, unittest.TestCase):
        pass

    class Visiting:
        def test(self):
            seen.append(visit())

    @russet.patch()
    class Case(unittest.TestCase):
        pass

    @russet.patch()
    class Mixin(Visiting):
        def setUp(self):
            visit()

    class ByName(Visiting, Case):
        @classmethod
        def setUpClass(cls):
            Case.setUpClass()
            visit()

    bases = [(Seeding, Visiting, Case), (Visiting, Case, SeedingCase), (Mixin, unittest.TestCase)]
    kinds = [ByName, *(type("Mixed", each, {}) for each in bases)]
    result = unittest.TestResult()
    unittest.TestSuite(kind("test") for kind in kinds).run(result)
    kinds[-1]("test").run(result)
    assert (result.errors, seen) == ([], [2] * 5)


def test_a_subclass_of_a_plain_class_is_patched_for_any_caller():
    @russet.patch()
    class Parent:
        def test(self):
            return visit()

    class Child(Parent):
        def test(self):
            return visit(), super().test()

    assert Child().test() == Child().test() == (1, 2)


@pytest.mark.parametrize("is_given", [False, True])
def test_its_store_connects_to_no_server(is_given, russet_store, shared_redis, reference):
    port = shared_redis.port
    with russet.patch(russet_store if is_given else None):
        client = redis.Redis("cache.invalid")
        client.set("k", 1)
        for attempt in (
            lambda: client.migrate("127.0.0.1", port, ["k"], 0, 1000),
            lambda: client.replicaof("127.0.0.1", port),
            lambda: client.eval(f"redis.call('MIGRATE', '127.0.0.1', {port}, 'k', 0, 1000)", 0),
        ):
            with pytest.raises(redis.ResponseError, match="connects to no real one"):
                attempt()
        assert (client.get("k"), client.role()[0]) == (b"1", b"master")
    assert reference("DBSIZE") == 0


def test_its_store_connects_to_another_store(russet_redis, russet_url):
    with russet.patch():
        visit()
        port = int(russet_url.rpartition(":")[2])
        redis.Redis("cache.invalid").migrate("127.0.0.1", port, ["visits"], 0, 10_000)
    assert russet_redis.get("visits") == b"1"


def test_a_given_store_is_free_again_afterwards(
    russet_store, russet_redis, shared_redis, reference
):
    with russet.patch(russet_store):
        visit()
    russet_redis.migrate("127.0.0.1", shared_redis.port, ["visits"], 0, 10_000)
    assert reference("DBSIZE") == 1


def test_a_first_argument_is_a_host_if_it_looks_like_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "made.before").mkdir()
    with russet.patch():
        hosts = ["cache.invalid", "localhost", "127.0.0.1"]
        assert [russet.Redis(host).incr("n") for host in hosts] == [1, 2, 3]
        for directory in ("data", "app.db", "./a.b", "made.before"):
            with russet.Redis(directory) as client:
                assert client.incr("n") == 1
    assert {each.name for each in tmp_path.iterdir()} == {"data", "app.db", "a.b", "made.before"}


MOCKED = """
import asyncio, contextlib, redis.asyncio
from unittest import mock

with contextlib.ExitStack() as stack:
    for package in ("redis", "redis.asyncio"):
        for name in ("ConnectionPool", "UnixDomainSocketConnection"):
            stack.enter_context(mock.patch(f"{package}.{name}"))
            stack.enter_context(mock.patch(f"{package}.connection.{name}"))
        for name in ("Redis", "client.Redis", "client.Pipeline"):
            stack.enter_context(mock.patch(f"{package}.{name}"))
    import russet, russet.asyncio

    assert russet.Redis().incr("n") == 1
    assert asyncio.run(russet.asyncio.Redis().incr("n")) == 1
    with russet.patch():
        assert russet.Redis.from_url("redis://cache.invalid").incr("n") == 1
"""


def test_russet_can_be_first_used_while_redis_pys_classes_are_mocked():
    run = subprocess.run([sys.executable, "-c", MOCKED], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
