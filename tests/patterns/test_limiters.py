import math
import random
import time
from fractions import Fraction

import pytest

import russet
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


@each_limiter
@pytest.mark.parametrize("long_first", [False, True])
def test_limits_of_one_name_each_hold(clocked, clock, limiter_type, long_first):
    limits = [limiter_type(clocked, "a", 5, 1), limiter_type(clocked, "a", 20, 3600)]
    allowed = 0
    for _ in range(100):
        clock.advance(0.25)
        allowed += all(limit.hit("kim") for limit in (limits[::-1] if long_first else limits))
    assert allowed == 20


@each_limiter
def test_limits_of_one_name_and_period_count_apart(r, name, limiter_type):
    low, high = limiter_type(r, name, 3, 10**6), limiter_type(r, name, 5, 10**6)
    assert [(low.hit().remaining, high.hit().remaining) for _ in range(2)] == [(2, 4), (1, 3)]
    low.reset()
    assert (low.hit().remaining, high.hit().remaining) == (2, 2)


def test_buckets_that_differ_in_burst_count_apart(r, name):
    small, large = (TokenBucket(r, name, 1, 10**6, burst=burst) for burst in (2, 9))
    assert (small.hit().remaining, large.hit().remaining) == (1, 8)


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


LIMIT, PERIOD, BURST = 7, 1000, 10


def left_in_fixed_window(hits, now):
    opened, used = -math.inf, 0
    for at, cost in [*hits, (now, 0)]:
        opened, used = (at, cost) if at >= opened + PERIOD else (opened, used + cost)
    return LIMIT - used


def left_in_sliding_window(hits, now):
    return LIMIT - sum(cost for at, cost in hits if at > now - PERIOD)


def left_in_bucket(hits, now):
    tokens, last = BURST, 0
    for at, cost in [*hits, (now, 0)]:
        tokens, last = min(BURST, tokens + Fraction((at - last) * LIMIT, PERIOD)) - cost, at
    return math.floor(tokens)


@pytest.mark.parametrize(
    ("limiter_type", "options", "left"),
    [
        (FixedWindow, {}, left_in_fixed_window),
        (SlidingWindow, {}, left_in_sliding_window),
        (TokenBucket, {"burst": BURST}, left_in_bucket),
    ],
)
def test_decisions_match_a_model_on_the_clock_of_the_server(limiter_type, options, left):
    generator, hits, now = random.Random(1), [], 1_900_000_000_000
    with russet.Store(clock=lambda: (now + 0.5) / 1000) as store:
        limiter = limiter_type(russet.Redis(store=store), "a", LIMIT, PERIOD / 1000, **options)
        for _ in range(300):
            now += generator.choice([0, 0, 1, 50, 100, 250, 999, 1000])
            cost, before = generator.choice([1, 1, 2, 5, 7]), left(hits, now)
            decision = limiter.hit(cost=cost)
            if cost <= before:
                assert decision == Decision(allowed=True, remaining=before - cost, retry_after=0)
                hits.append((now, cost))
            else:
                retry_at = now + round(decision.retry_after * 1000)
                assert (decision.allowed, decision.remaining) == (False, before)
                assert left(hits, retry_at - 1) < cost <= left(hits, retry_at)


@each_limiter
def test_clock_that_steps_back_grants_nothing_and_idle_keys_expire(clocked, clock, limiter_type):
    limiter = limiter_type(clocked, "a", 2, 10)
    assert limiter.hit()
    clock.advance(-60)
    assert [bool(limiter.hit()), bool(limiter.hit())] == [True, False]
    clock.advance(71)
    assert clocked.keys() == []
