import pytest

from tests.store.hostile.rounds import ENDINGS, Trial


def test_memory_the_log_and_a_replica_agree_with_the_model(tmp_path):
    with Trial(tmp_path) as trial:
        for seed, ending in enumerate(ENDINGS * 2):
            trial.run_round(seed, ending)
    assert trial.model.acknowledged("main") > 0


def test_a_write_that_is_answered_and_not_logged_is_caught(tmp_path):
    with Trial(tmp_path) as trial, pytest.raises(AssertionError, match=r"the log has .* incr"):
        trial.run_round(0, "killed at rest", last_order="lose a write")
