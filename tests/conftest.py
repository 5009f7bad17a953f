import contextlib
import itertools
import logging
import socket

import pytest
from hypothesis import HealthCheck, settings

from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.kernel.engine import Engine
from tests.support.disk import Disk, compile_library
from tests.support.left_out import summary
from tests.support.programs import Program
from tests.support.servers import ServerProcess
from tests.support.wire import EngineClient

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", ()) if reporter else ()
    if line := summary(str(each.longrepr) for each in skipped):
        reporter.write_line(line)


class Clock:
    def __init__(self):
        self.seconds = 1_800_000_000.0

    def __call__(self):
        return self.seconds

    def advance(self, seconds):
        self.seconds += seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def engine(clock, caplog):
    """An engine in this process, whose clock stands still."""
    engine = Engine(Settings(), standard_catalog(), clock=clock, seed=7)
    yield engine
    engine.close()
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR and r.exc_info]


@pytest.fixture
def connect(engine):
    return lambda: EngineClient(engine)


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def start_server(tmp_path):
    """Starts servers that end with the test: `start_server("redis", appendonly="yes")`."""
    numbers = itertools.count()
    with contextlib.ExitStack() as servers:

        def start(kind="russet", *arguments, directory=None, **settings):
            directory = directory or tmp_path / f"{kind}{next(numbers)}"
            return servers.enter_context(ServerProcess(kind, directory, *arguments, **settings))

        yield start


@pytest.fixture
def start_program():
    """Starts Python programs that end with the test."""
    with contextlib.ExitStack() as programs:
        yield lambda *arguments, **popen: programs.enter_context(Program(*arguments, **popen))


@pytest.fixture
def start_owner(start_program):
    """Starts a process that opens a directory as a store, and holds it until its input ends."""

    def start(directory, **settings):
        source = f"store = russet.Store(sys.argv[1], **{settings}); print('open'); sys.stdin.read()"
        owner = start_program(source, directory)
        assert owner.line() == "open"
        return owner

    return start


@pytest.fixture(scope="session")
def disk_library(tmp_path_factory):
    return compile_library(tmp_path_factory.mktemp("disk"))


@pytest.fixture
def disk(disk_library, tmp_path):
    """Stands between `tmp_path / "data"` and programs that get `env=disk.environment`."""
    with Disk(disk_library, tmp_path / "data") as disk:
        yield disk


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with ServerProcess("redis", tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def reference(shared_redis):
    """A connection to an empty Redis. A test that changes a setting starts a server of its own."""
    with shared_redis.client() as client:
        client("FLUSHALL")
        yield client


@pytest.fixture
def only_numeric_loopback(monkeypatch):
    """For tests of patches: if one leaked, it would fail before it reached a host by name."""
    resolve, looked_up = socket.getaddrinfo, []

    def guarded(host, *args, **options):
        if host != "127.0.0.1":
            looked_up.append(host)
            raise socket.gaierror(f"{host} was looked up")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not looked_up
