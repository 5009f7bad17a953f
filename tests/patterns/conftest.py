import contextlib
import multiprocessing
import secrets
import threading

import pytest

import russet
from russet.patterns._caller import BlockingCaller
from tests.patterns.targets import Target
from tests.support.clusters import form_cluster, start_node
from tests.support.servers import ServerProcess

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["pytest", "tests.patterns.targets", "tests.patterns.workers"])


@contextlib.contextmanager
def _cluster(directory):
    with contextlib.ExitStack() as stack:

        def start(kind, **settings):
            return stack.enter_context(ServerProcess(kind, directory / kind, **settings))

        nodes = [start_node(start, kind) for kind in ("russet", "redis")]
        form_cluster(nodes)
        yield nodes[0]


@pytest.fixture(scope="session", params=["embedded", "russet", "redis", "cluster"])
def target(request, tmp_path_factory):
    kind = request.param
    directory = tmp_path_factory.mktemp(kind)
    if kind == "embedded":
        with russet.Store(directory):  # This process owns it, so that the others may be killed.
            yield Target(kind, str(directory))
    else:
        with _cluster(directory) if kind == "cluster" else ServerProcess(kind, directory) as server:
            yield Target(kind, server.port)


@pytest.fixture
def r(target):
    with target.connect() as client:
        yield client


@pytest.fixture
def name():
    """A name that no other test has used on the shared servers."""
    return secrets.token_hex(6)


@pytest.fixture
def spawn():
    """Runs a function of workers.py in a process that ends with the test."""
    started = []

    def start(function, *arguments):
        started.append(processes.Process(target=function, args=arguments, daemon=True))
        started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.join()


@pytest.fixture
def race(spawn):
    """Runs a function in four processes that start together, and waits for them."""

    def run(function, *arguments):
        barrier = processes.Barrier(4)
        for process in [spawn(function, barrier, *arguments) for _ in range(4)]:
            process.join(120)
            assert process.exitcode == 0

    return run


@pytest.fixture
def keep_running():
    """Runs the `run` method of a worker in a thread until the test ends."""
    stop, threads = threading.Event(), []

    def start(worker):
        threads.append(threading.Thread(target=worker.run, args=[stop], daemon=True))
        threads[-1].start()

    yield start
    stop.set()
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()


@pytest.fixture
def watchdog_periods(monkeypatch):
    """Has watchdogs act without pause, and lists the periods that they were given."""
    periods, repeat = [], BlockingCaller.repeat

    def hurry(caller, step, seconds):
        periods.append(seconds)
        return repeat(caller, step, 0.005)

    monkeypatch.setattr(BlockingCaller, "repeat", hurry)
    return periods


@pytest.fixture
def clocked(clock):
    """A client whose server's time is `clock`."""
    with russet.Store(clock=clock) as store:
        yield russet.Redis(store=store)
