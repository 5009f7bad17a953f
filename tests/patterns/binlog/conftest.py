import contextlib

import pytest

import russet
from tests.patterns.binlog.shop import Shop
from tests.patterns.databases import running_database


@pytest.fixture(scope="session")
def databases():
    """Gives the server of a kind, which is started when it is first asked for."""
    with contextlib.ExitStack() as stack:
        running = {}

        def database(kind):
            if kind not in running:
                running[kind] = stack.enter_context(running_database(kind))
            return running[kind]

        yield database


@pytest.fixture(params=["mariadb", "mysql"])
def sql(request, databases):
    return databases(request.param)


@pytest.fixture
def shop(sql, name):
    with russet.Store() as store:
        yield Shop(sql, name, russet.Redis(store=store))


@pytest.fixture
def set_global(sql):
    """Changes a setting of the server until the test ends."""
    with contextlib.ExitStack() as stack:

        def change(setting, value):
            [[before]] = sql(f"SELECT @@global.{setting}")
            stack.callback(sql, f"SET GLOBAL {setting} = {before!r}")
            sql(f"SET GLOBAL {setting} = {value!r}")

        yield change
