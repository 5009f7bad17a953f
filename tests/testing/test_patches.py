import asyncio
import contextlib
import subprocess
import sys
import unittest

import fakeredis
import pytest
import redis

import russet
from tests.support.no_network import only_numeric_loopback  # noqa: F401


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
