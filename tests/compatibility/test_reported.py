"""Replies that other implementations of Redis have been reported to get wrong, byte for byte."""

from pathlib import Path

from tests.support.cases import check_case, for_each_case


@for_each_case(Path(__file__).with_name("reported.jsonl"))
def test_the_reply_is_that_of_redis(client, case):
    check_case(client, case)
