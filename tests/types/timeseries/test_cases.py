"""Replies that Redis 8.8.0 gave, with RedisTimeSeries."""

from pathlib import Path

from tests.support.cases import check_case, for_each_case


@for_each_case(Path(__file__).with_name("cases.jsonl"))
def test_the_reply_is_that_of_redis(client, case):
    check_case(client, case)
