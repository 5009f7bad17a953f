import contextlib
import itertools

import pytest

from tests.support.sentinels import SentinelProcess


@pytest.fixture
def start_sentinel(tmp_path):
    """Starts Sentinels that end with the test: `start_sentinel("redis", "sentinel monitor …")`."""
    numbers = itertools.count()
    with contextlib.ExitStack() as sentinels:

        def start(kind, *lines):
            directory = tmp_path / f"sentinel{next(numbers)}"
            return sentinels.enter_context(SentinelProcess(kind, directory, *lines))

        yield start
