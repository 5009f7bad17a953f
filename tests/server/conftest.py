import contextlib

import pytest

from tests.support.threaded import ThreadedServer


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:

        def start(**settings):
            server = servers.enter_context(contextlib.closing(ThreadedServer(settings)))
            server.start()
            return server

        yield start


@pytest.fixture
def server(serve):
    return serve()
