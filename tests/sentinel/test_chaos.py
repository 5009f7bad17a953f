import pytest

from russet.sentinel.election import Election
from russet.sentinel.group import Group
from tests.sentinel import chaos
from tests.sentinel.simulated import UnsafeError, World


@pytest.mark.parametrize("seed", range(25))
def test_faults_break_no_rule_and_all_agree_after_healing(seed):
    chaos.run(seed)


def may_vote_again(election, epoch):
    return epoch >= election.vote.epoch


BROKEN_RULES = {
    "two leaders": (Election, "may_vote_in", may_vote_again),
    "before it was on disk": (Election, "saved_vote", property(lambda e: e.vote, lambda *_: None)),
}


@pytest.mark.parametrize("symptom", BROKEN_RULES)
def test_broken_rule_is_caught(monkeypatch, symptom):
    def run_seeds():
        for seed in range(200):
            chaos.run(seed)

    monkeypatch.setattr(*BROKEN_RULES[symptom], raising=False)
    with pytest.raises(UnsafeError, match=symptom):
        run_seeds()


def test_promotion_by_a_minority_is_caught(monkeypatch):
    monkeypatch.setattr(Group, "majority", 1)
    world = World(quorum=1)
    world.isolate(world.watchers[0], world.servers[1])
    with pytest.raises(UnsafeError, match="minority promoted"):
        world.run_for(5000)
