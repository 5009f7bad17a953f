import pytest

from tests.support.keepers import keepers_of, serving_keeper
from tests.support.waiting import eventually


@pytest.fixture
def data(tmp_path):
    yield tmp_path / "data"
    eventually(lambda: not keepers_of(tmp_path / "data"))


@pytest.fixture
def move(data, start_owner):
    """Has a second program open the store, and gives the keeper once that has the data."""

    def start(client):
        start_owner(data)
        return serving_keeper(data, client)

    return start
