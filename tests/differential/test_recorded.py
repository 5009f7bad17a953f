"""What `--record` kept of the families that need one of Redis's modules."""

from dataclasses import replace

import pytest

from tests.differential.recording import RECORDINGS, record
from tests.differential.rounds import draw_round
from tests.support.cases import check_case, read_cases


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.xz")), ids=lambda path: path.name)
def test_the_replies_are_those_that_redis_gave(connect, path):
    for case in read_cases(path):
        with connect() as client:
            client("FLUSHALL")
            check_case(client, case)


def test_a_round_is_replayed_as_it_was_recorded(shared_redis, client):
    case = record(shared_redis, replace(draw_round(1, ["lists"]), limits="default"), "lists")
    assert sum("match" not in step for step in case["steps"]) > 30
    check_case(client, case)
