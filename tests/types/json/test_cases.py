"""What Redis 8.8 replied."""

from pathlib import Path

from tests.support.cases import check_case, for_each_case

HERE = Path(__file__).parent


@for_each_case(HERE / "cases.jsonl")
def test_the_replies_are_those_of_redis(client, case):
    check_case(client, case)
