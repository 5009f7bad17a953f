import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import russet
from tests.support.servers import ServerProcess

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def module_servers(tmp_path_factory):
    with (
        ServerProcess("russet", tmp_path_factory.mktemp("russet")) as ours,
        ServerProcess("redis", tmp_path_factory.mktemp("redis")) as theirs,
    ):
        yield {"russet": ours, "redis": theirs}


@pytest.fixture(params=["russet", "redis"])
def either(request, module_servers):
    """An empty server of each kind. Redis shows that a test asks for the right thing."""
    server = module_servers[request.param]
    with server.client() as client:
        client("FLUSHALL")
    return server


@pytest.fixture(params=["network", "embedded"])
def url(request, start_server, tmp_path):
    """The URL of an empty server, or of a durable store in this process."""
    if request.param == "network":
        yield f"redis://127.0.0.1:{start_server().port}"
    else:
        with russet.Store(tmp_path / "data") as store:
            yield store.url


@pytest.fixture
def start_module():
    """Runs `python -m ...` until the test ends, and then kills it and its children."""
    with contextlib.ExitStack() as ending:

        def start(*arguments):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = ending.enter_context(subprocess.Popen(command, cwd=ROOT, process_group=0))
            ending.callback(os.killpg, process.pid, signal.SIGKILL)
            return process

        yield start
