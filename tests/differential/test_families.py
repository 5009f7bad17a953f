"""A short run of what `make differential` does at length."""

import pytest

from tests.differential.checking import DifferenceError
from tests.differential.families import FAMILIES, NEEDS
from tests.differential.pair import Pair
from tests.differential.rounds import Exchange, Round, draw_round
from tests.support.modules import module_path, why_absent


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Pair(tmp_path_factory.mktemp("pair")) as pair:
        yield pair


@pytest.mark.parametrize("family", [*FAMILIES, "mixed"])
def test_replies_events_and_contents_equal_those_of_redis(pair, family):
    if family in NEEDS and not module_path(NEEDS[family]):
        pytest.skip(why_absent(NEEDS[family]))
    for seed in range(12):
        pair.check(draw_round(seed, None if family == "mixed" else [family]))


@pytest.mark.parametrize(
    ("odd_request", "subject"),
    [
        (["INFO", "server"], "the reply to"),
        (["EVAL", "redis.call('PUBLISH', 'c', redis.call('INFO', 'server'))", 0], "an event"),
        (["EVAL", "redis.call('SET', 'k', redis.call('INFO', 'server'))", 0], "contents"),
        (["EVAL", "redis.set_repl(redis.REPL_NONE) redis.call('SET', 'k', 1)", 0], "log: None"),
    ],
)
def test_a_difference_is_reported_with_the_request_that_causes_it(pair, odd_request, subject):
    steps = [[Exchange(request)] for request in (["PING"], ["PING"], odd_request, ["PING"])]
    with pytest.raises(DifferenceError, match=subject) as caught:
        pair.check(Round(2, "default", steps))
    assert caught.value.__notes__[0].splitlines()[1:] == [f"  {odd_request}"]
