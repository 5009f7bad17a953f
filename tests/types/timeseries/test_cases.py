"""Replies and a snapshot that Redis 8.8.0 gave, with RedisTimeSeries."""

import shutil
from pathlib import Path

from tests.persistence.opened import Opened
from tests.support.cases import check_case, check_queries, for_each_case, queries_of
from tests.support.modules import loading
from tests.support.wire import OK

SNAPSHOT = Path(__file__).with_name("redis-8.8.0-timeseries.rdb")


def save_again(directory):
    shutil.copyfile(SNAPSHOT, directory / "dump.rdb")
    with Opened(directory) as client:
        assert client("SAVE") == OK
    assert b"russet-ver" in (directory / "dump.rdb").read_bytes()


@for_each_case(Path(__file__).with_name("cases.jsonl"))
def test_the_reply_is_that_of_redis(client, case):
    check_case(client, case)


def test_a_snapshot_of_redis_answers_its_queries(tmp_path):
    check_queries(SNAPSHOT, tmp_path)


def test_it_still_does_once_russet_has_saved_it(tmp_path):
    save_again(tmp_path)
    with Opened(tmp_path) as client:
        check_case(client, queries_of(SNAPSHOT))


def test_redis_answers_them_from_what_russet_saved(tmp_path, start_server):
    arguments = loading("redistimeseries")
    save_again(tmp_path)
    with start_server("redis", *arguments, directory=tmp_path).client() as client:
        check_case(client, queries_of(SNAPSHOT))
