import contextlib

import pytest

from tests.persistence.opened import Opened


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def open_data(directory, clock):
    """Opens the test's directory, or another, in this process: `open_data(appendonly="yes")`."""
    with contextlib.ExitStack() as stack:
        yield lambda path=directory, **settings: stack.enter_context(
            Opened(path, clock, **settings)
        )
