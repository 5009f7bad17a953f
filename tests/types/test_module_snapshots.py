"""Snapshots that Redis 8.8.0 saved with each of its modules."""

import shutil
from pathlib import Path

import pytest

from tests.persistence.opened import Opened
from tests.support.cases import check_case, check_queries, queries_of
from tests.support.modules import loading
from tests.support.wire import OK

MODULES = {"json": "rejson", "sketches": "redisbloom", "timeseries": "redistimeseries"}


@pytest.fixture(params=MODULES)
def snapshot(request):
    return Path(__file__).parent / request.param / f"redis-8.8.0-{request.param}.rdb"


@pytest.fixture
def saved_again(snapshot, tmp_path):
    shutil.copyfile(snapshot, tmp_path / "dump.rdb")
    with Opened(tmp_path) as client:
        assert client("SAVE") == OK
    assert b"russet-ver" in (tmp_path / "dump.rdb").read_bytes()
    return tmp_path


def test_it_answers_its_queries(snapshot, tmp_path):
    check_queries(snapshot, tmp_path)


def test_it_still_does_once_russet_has_saved_it(snapshot, saved_again):
    with Opened(saved_again) as client:
        check_case(client, queries_of(snapshot))


def test_redis_answers_them_from_what_russet_saved(snapshot, saved_again, start_server):
    arguments = loading(MODULES[snapshot.parent.name])
    with start_server("redis", *arguments, directory=saved_again).client() as client:
        check_case(client, queries_of(snapshot))
