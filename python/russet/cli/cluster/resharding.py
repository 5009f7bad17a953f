"""`reshard`, `rebalance` and `check`."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from russet.cli.cluster.console import ClusterError, Consent, say
from russet.cli.cluster.migration import carry_out, prepare
from russet.cli.cluster.planning import Move, plan_balance, plan_growth, plan_handover
from russet.cli.cluster.slots import describe_slots
from russet.cli.cluster.survey import Survey


def reshard(
    survey: Survey, consent: Consent, to: str, sources: Sequence[str], goal: set[int] | int
) -> None:
    """`goal` is the slots that the target should have, or how many."""
    target_id, source_ids = survey.find_master(to).id, {survey.find(name).id for name in sources}
    prepare(survey, consent)
    target = survey.find_master(target_id)
    others = [master for master in survey.masters if master.id != target_id]
    givers = [master for master in others if master.id in source_ids or not source_ids]
    if isinstance(goal, int):
        moves = plan_growth(target, givers, goal)
    elif missing := goal.difference(target.slots, *(giver.slots for giver in givers)):
        raise ClusterError(f"no source owns {describe_slots(missing)}")
    else:
        moves = plan_handover(target, givers, goal)
    _move(survey, consent, moves)


def rebalance(survey: Survey, consent: Consent, weights: Iterable[tuple[str, Fraction]]) -> None:
    # A master that has been emptied turns into a replica, and a second run must accept that.
    by_id = {(survey.find_master if w else survey.find)(name).id: w for name, w in weights}
    prepare(survey, consent)
    _move(survey, consent, plan_balance(survey.masters, by_id))


def check(survey: Survey, consent: Consent, fix: bool) -> None:
    if fix:
        prepare(survey, consent)
    survey.show()
    problems = list(survey.problems())
    for problem in problems:
        say(f"Problem: {problem}")
    if problems:
        raise ClusterError(f"found {len(problems)} problem{'s' * (len(problems) > 1)}")
    say("All nodes agree, and every slot is served.")


def _move(survey: Survey, consent: Consent, moves: Sequence[Move]) -> None:
    if moves:
        consent.obtain([str(move) for move in moves])
        carry_out(survey, moves)
    else:
        say("No slot needs to move.")
    survey.show()
