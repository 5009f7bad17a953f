"""Effects rebuild the same data in russet, in Redis and in Valkey."""

import pytest

from tests.differential.checking import DifferenceError
from tests.differential.copies import Copies, DisturbedRound, disturbed
from tests.differential.families import FAMILIES
from tests.differential.rounds import Exchange, draw_round

FIVE = "; ".join(f"XADD s {number} f v" for number in range(1, 6))
READ = f"{FIVE}; XGROUP CREATE s g 0; XREADGROUP GROUP g c STREAMS s >"


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    with Copies(tmp_path_factory.mktemp("copies")) as copies:
        yield copies


def round_of(requests, is_ahead=True):
    steps = [[Exchange(request.split())] for request in requests.split("; ")]
    return DisturbedRound(2, "small", steps, is_ahead)


@pytest.mark.parametrize("family", [*FAMILIES, "mixed"])
def test_generated_rounds_are_rebuilt(copies, family):
    for seed in range(20 if family == "streams" else 7):
        copies.check(disturbed(draw_round(seed, None if family == "mixed" else [family]), seed))


@pytest.mark.parametrize("is_ahead", [True, False])
@pytest.mark.parametrize(
    "requests",
    [
        f"{READ}; XACK s g 2 3; XTRIM s MAXLEN 0 ACKED",
        f"{READ}; XACK s g 2 3 4 5; XTRIM s MAXLEN 0 ACKED; XSETID s 1; XADD s 2 f v",
        f"{READ}; XACK s g 2 4; XADD s ACKED MINID 5 6 f v",
        f"{READ}; XDEL s 2; XACK s g 4; XTRIM s MAXLEN 0 ACKED",
        f"{FIVE}; XDEL s 3; XTRIM s MINID 3; XTRIM s MINID ~ 4",
        f"{FIVE}; XDEL s 5; XTRIM s MINID 5; XSETID s 1",
        f"{FIVE}; XGROUP CREATE s g 0 ENTRIESREAD 5; XREADGROUP GROUP g c COUNT 2 STREAMS s >",
        f"{READ}; XCLAIM s g d 0 1 RETRYCOUNT {2**63 - 1}; XREADGROUP GROUP g d STREAMS s 0",
    ],
)
def test_rare_states_of_a_stream_are_rebuilt(copies, requests, is_ahead):
    copies.check(round_of(requests, is_ahead))


def test_a_change_that_is_not_recorded_is_found(copies):
    with pytest.raises(DifferenceError, match="key:0"):
        copies.check(round_of("SET a 1; DEBUG POPULATE 1"))
