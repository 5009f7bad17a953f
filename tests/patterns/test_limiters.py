import time

import pytest

from russet.patterns import Decision, FixedWindow, SlidingWindow, TokenBucket
from tests.patterns import workers
from tests.patterns.targets import count_commands

each_limiter = pytest.mark.parametrize("limiter_type", [FixedWindow, SlidingWindow, TokenBucket])


@each_limiter
def test_counts_are_exact_across_processes(target, r, name, race, limiter_type):
    race(workers.hit_often, target, name, limiter_type, 60)
    assert sorted(map(int, r.lrange(f"{name}:remaining", 0, -1))) == list(range(60))


@each_limiter
def test_costs_are_counted_by_subject_and_refusals_are_free(r, name, limiter_type):
    limiter = limiter_type(r, name, 10, 36000)
    assert limiter.hit("ann", cost=7) == Decision(allowed=True, remaining=3, retry_after=0)
    sent = count_commands(r)
    refusal = limiter.hit("ann", cost=4)
    assert sent == ["EVALSHA"]
    assert (bool(refusal), refusal.remaining) == (False, 3)
    assert 3000 < refusal.retry_after <= 36000
    assert limiter.hit("ann", cost=3).remaining == 0
    assert limiter.hit("bob").remaining == 9
    limiter.reset("ann")
    assert limiter.hit("ann").remaining == 9


@each_limiter
def test_hit_is_allowed_after_the_stated_wait(r, name, limiter_type):
    limiter = limiter_type(r, name, 2, 0.05)
    refusal = next(decision for _ in range(10_000) if not (decision := limiter.hit()))
    time.sleep(refusal.retry_after + 0.002)
    assert limiter.hit()


def test_names_and_subjects_never_run_together(r, name):
    assert FixedWindow(r, f"{name}/a", 1, 600).hit("b")
    assert FixedWindow(r, name, 1, 600).hit("a/b")


@each_limiter
def test_senseless_numbers_are_refused(limiter_type):
    with pytest.raises(ValueError, match="limit must be"):
        limiter_type(None, "a", 0, 1)
    with pytest.raises(ValueError, match="period must be"):
        limiter_type(None, "a", 1, 0)
    for cost in 0, -1, 1.5, 6:
        with pytest.raises(ValueError, match="cost must be a whole number from 1 to 5"):
            limiter_type(None, "a", 5, 1).hit(cost=cost)
