"""What Redis 8.8 replied and saved."""

from pathlib import Path

from tests.support.cases import check_case, check_queries, for_each_case

HERE = Path(__file__).parent
SNAPSHOT = HERE / "redis-8.8.0-json.rdb"


@for_each_case(HERE / "cases.jsonl")
def test_the_replies_are_those_of_redis(client, case):
    check_case(client, case)


def test_a_snapshot_from_redis_answers_its_queries(tmp_path):
    check_queries(SNAPSHOT, tmp_path)
